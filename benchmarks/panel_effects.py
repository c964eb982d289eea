"""What the panel does to clean speech: a telephone line, a room, a whisper, a sound behind it.

These are kept apart from the simulations that voxfuse trains on, so that the panel does not test
a system on its own training conditions. All that is random is seeded by a name.
"""

import zlib

import numpy as np
import soxr
from panel_corpora import RATE
from scipy import linalg, signal

LINE_RATE = 8_000
LINE_SNR_DB = 15
HANDSET_HZ = (300, 800, 1600, 2500, 3400)
"""A handset has its own gain at each of these."""
HANDSET_SPREAD_DB = 6
HANDSET_TAPS = 129
BACKGROUND_SNR_DB = 10
ROOM_RT60_S = 0.45
ROOM_GAP_SAMPLES = 80
DIRECT_TO_REVERBERANT_DB = 3
WHISPER_FRAME_SAMPLES = 400
WHISPER_POLES = 18
WHISPER_LOWEST_HZ = 300


def at_half_scale(samples):
    return 0.5 * samples / np.abs(samples).max()


def rumble(length, random):
    """Gaussian noise that falls towards the high frequencies."""
    return signal.lfilter([1], [1, -0.9], random.standard_normal(length))


def with_noise(speech, noise, snr_db, *, least_noise_rms=0.0):
    return speech + noise * speech.std() / max(noise.std(), least_noise_rms) * _gain(-snr_db)


def telephone(samples, *, line, call):
    """Return speech at `LINE_RATE`, through the handset of `line` and with the noise of `call`."""
    gains_db = _seeded(line).uniform(-HANDSET_SPREAD_DB, HANDSET_SPREAD_DB, len(HANDSET_HZ))
    corners_hz = [0, 200, *HANDSET_HZ, 3700, LINE_RATE // 2]
    handset = signal.firwin2(HANDSET_TAPS, corners_hz, np.pad(_gain(gains_db), 2), fs=LINE_RATE)
    narrow = soxr.resample(samples, RATE, LINE_RATE)
    speech, noise = (
        signal.fftconvolve(sound, handset, "same")
        for sound in (narrow, rumble(len(narrow), _seeded(call)))
    )
    return at_half_scale(with_noise(speech, noise, LINE_SNR_DB))


def widened(samples):
    return soxr.resample(samples, LINE_RATE, RATE)


def speakerphone(samples, *, room):
    """Return speech that has passed the telephone band, and is then played into `room`."""
    passband = signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
    played = widened(soxr.resample(signal.sosfilt(passband, samples), RATE, LINE_RATE))
    taps = int(ROOM_RT60_S * RATE)
    response = _seeded(room).standard_normal(taps) * 10 ** (-3 * np.arange(taps) / taps)
    response[:ROOM_GAP_SAMPLES] = 0
    response *= _gain(-DIRECT_TO_REVERBERANT_DB) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(played, response)[: len(samples)]


def whisper(samples, *, clip):
    """Return noise that has the level and the all-pole envelope of each frame of the speech."""
    size = WHISPER_FRAME_SAMPLES
    taper = signal.get_window("hann", size)
    tilted = signal.lfilter([1, -0.95], [1], samples)
    breath = _seeded(clip).standard_normal(len(samples))
    whispered = np.zeros_like(samples)
    for first in range(0, len(samples) - size, size // 2):
        span = slice(first, first + size)
        voiced = taper * tilted[span]
        unvoiced = signal.lfilter([1], _inverse_filter(voiced), breath[span])
        whispered[span] += unvoiced * taper * voiced.std() / unvoiced.std()
    highpass = signal.butter(2, WHISPER_LOWEST_HZ, "highpass", fs=RATE, output="sos")
    return signal.sosfilt(highpass, whispered)


def over_sound(samples, sound, *, clip):
    """Return speech over an excerpt of `sound`, which has unit variance and plays in a loop."""
    excerpt = sound[(_seed(clip) + np.arange(len(samples))) % len(sound)]
    # A silent stretch between two barks or sneezes is not turned up to the full level.
    return with_noise(samples, excerpt, BACKGROUND_SNR_DB, least_noise_rms=0.1)


def _inverse_filter(frame):
    """Linear prediction by the autocorrelation method, with a noise floor 40 dB down."""
    correlation = signal.correlate(frame, frame)[len(frame) - 1 :][: WHISPER_POLES + 1]
    correlation[0] = 1.0001 * correlation[0] + 1e-12
    return np.append(1, -linalg.solve_toeplitz(correlation[:-1], correlation[1:]))


def _gain(decibels):
    return 10 ** (decibels / 20)


def _seed(name):
    return zlib.crc32(name.encode())


def _seeded(name):
    return np.random.default_rng(_seed(name))
