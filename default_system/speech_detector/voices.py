"""Turn ordinary speech into the voices that the sources lack, so that it keeps its labels."""

import numpy as np
import soxr
from scipy import signal
from synthesis import irregular_pulses, log_uniform, pulse_train, wander

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels, speaking_style

_STFT = {"nperseg": 512, "noverlap": 384}


def whispered(samples, random):
    """Use either of two simulations, so that the detector cannot learn the marks of one."""
    if random.random() < 0.5:
        return speaking_style.random_whisper(samples, random)
    corner = random.uniform(300, 1200)
    voice = _revoiced(samples, random.standard_normal(len(samples), np.float32))
    return channels.filtered(voice, lambda hertz: np.minimum(hertz / corner, 1) ** 2)


def raised(samples, random):
    """Raise the pitch, change its range and brighten the voice, as in shouting or excitement."""
    gains = [1, 1, random.uniform(1, 5), random.uniform(1, 5), 1]
    voice = _with_median_pitch(samples, random.uniform(170, 480), random)
    return channels.filtered(voice, lambda hz: np.interp(hz, [0, 400, 1000, 3500, 8000], gains))


def high(samples, random):
    """Raise the pitch by up to 1.7 octaves, with the formants or without them."""
    if random.random() < 0.5:
        return _transposed(samples, random.uniform(1.3, 2.5), random)
    factor, formants = random.uniform(1.5, 3.2), random.uniform(1, 1.3)
    return speaking_style.with_pitch(samples, factor=factor, formant_factor=formants)


def low(samples, random):
    """Lower the pitch, and mostly muffle the voice too."""
    if random.random() < 0.5:
        voice = _transposed(samples, random.uniform(0.5, 0.9), random)
    else:
        voice = _with_median_pitch(samples, random.uniform(55, 100), random)
    return muffled(voice, random) if random.random() < 0.75 else voice


def slackened(samples, random):
    """At times lower a voice that is slow already, as playing it at the wrong speed does."""
    return (
        _transposed(samples, random.uniform(0.5, 1), random) if random.random() < 0.3 else samples
    )


def creaky(samples, random):
    """Drive some or all of the voiced sounds with slow, irregular pulses."""
    track, count = _pitch(samples), len(samples)
    voicing = np.interp(np.arange(count) / RATE, track.times, track.voiced)
    voicing = np.maximum(voicing * random.uniform(0.85, 1), random.uniform(0, 0.8))
    pulses = irregular_pulses(count, log_uniform(random, 25, 90), random)
    creak = _revoiced(samples, voicing * pulses + (1 - voicing) * random.standard_normal(count))
    share = (10 * wander(count, random, knots=25) + random.uniform(0, 15)).clip(0, 1)
    return share * creak * samples.std() / (creak.std() + 1e-9) + (1 - share) * samples


def muffled(samples, random):
    corner, order = log_uniform(random, 300, 1500), random.uniform(1.5, 5)
    return channels.filtered(samples, lambda hertz: 1 / np.hypot(1, (hertz / corner) ** order))


def clipped(samples, random):
    """Overdrive by 15 to 55 dB."""
    driven = samples / (np.abs(samples).max() + 1e-9) * 10 ** random.uniform(0.75, 2.75)
    return driven.clip(-1, 1) if random.random() < 0.8 else np.tanh(driven)


def stretched(samples, factor, random):
    """Make the sound `factor` times as long at the same pitch, in either of two ways."""
    count = round(len(samples) * factor)
    stretch = _overlap_added if random.random() < 0.6 else _phase_vocoded
    return stretch(np.pad(samples, (0, RATE // 4)), factor)[:count]


def _overlap_added(samples, factor, hop=320, reach=160):
    """Join windows of the sound, each shifted to continue the last (Verhelst and Roelands 1993)."""
    starts = np.arange(0, len(samples) - 4 * hop, hop / factor).astype(int)
    result, window, last = np.zeros((len(starts) + 1) * hop, "f"), np.hanning(2 * hop), 0
    for index, start in enumerate(starts):
        first, sequel = max(start - reach, 0), samples[last + hop : last + 2 * hop]
        last = first + np.correlate(samples[first : start + reach + hop], sequel).argmax()
        result[index * hop : (index + 2) * hop] += window * samples[last : last + 2 * hop]
    return result


def _phase_vocoded(samples, factor):
    spectra = signal.stft(samples, **_STFT)[2]
    frames = np.arange(0, spectra.shape[1] - 1, 1 / factor).astype(int)
    phases = np.diff(np.angle(spectra))[:, frames].cumsum(axis=1)
    return signal.istft(np.abs(spectra)[:, frames] * np.exp(1j * phases), **_STFT)[1]


def _transposed(samples, factor, random):
    moved = soxr.resample(stretched(samples, factor, random), RATE * factor, RATE, "MQ")
    return np.pad(moved, (0, 2))[: len(samples)]


def _pitch(samples):
    return Sample(load_recording((samples, RATE))).derive(Pitch(step_s=0.01))


def _with_median_pitch(samples, median_hz, random):
    track = _pitch(samples)
    if track.voiced.sum() < 10:
        return samples
    times, f0 = np.arange(len(samples)) / RATE, track.f0[track.voiced]
    f0 = median_hz * (f0 / np.median(f0)) ** random.uniform(0.6, 1.8)
    f0 *= 1 + random.uniform(0, 0.02) * random.standard_normal(len(f0))
    pulses = pulse_train(np.interp(times, track.times[track.voiced], f0.clip(45, 700)))
    voicing = np.interp(times, track.times, track.voiced) * random.uniform(0.75, 0.97)
    return _revoiced(samples, voicing * pulses + (1 - voicing) * random.standard_normal(len(times)))


def _revoiced(samples, source):
    """Give the source the speech's spectral envelope."""
    cepstrum = np.fft.irfft(np.log(np.abs(signal.stft(samples, **_STFT)[2]) + 1e-7), axis=0)
    cepstrum[28:] = 0
    cepstrum[1:] *= 2  # minimum phase, so that each pulse rings and dies away as in a mouth
    spectra = signal.stft(source.astype("f"), **_STFT)[2] * np.exp(np.fft.rfft(cepstrum, axis=0))
    return signal.istft(spectra, **_STFT)[1][: len(samples)]
