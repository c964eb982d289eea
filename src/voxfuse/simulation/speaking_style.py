"""Simulated changes of speaking style: from subdued to agitated, and whisper.

An aroused speaker has a higher and wider-ranging pitch, a flatter spectrum and slightly higher
formants (Scherer, "Vocal communication of emotion: a review of research paradigms"). The pitch is
moved by pitch-synchronous overlap-add (Moulines and Charpentier, "Pitch-synchronous waveform
processing techniques for text-to-speech synthesis using diphones").
"""

import numpy as np
import soxr
from scipy import fft

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.pulses import Pulses
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.simulation import channels
from voxfuse.types import Floats

_PULSES = Pulses(pitch=Pitch(floor_hz=63, step_s=0.01))
_UNVOICED_STEP = ANALYSIS_RATE // 200
_WHISPER_FRAME = 512


def with_pitch(
    samples: Floats, *, factor: float, spread: float = 1.0, formant_factor: float = 1.0
) -> Floats:
    """Multiply the median F0 by `factor`, and the distances from it in semitones by `spread`.

    The formants of voiced sounds are multiplied by `formant_factor`. The length stays as it is.
    """
    pulses = Sample(Recording("speech", (Audio(samples, ANALYSIS_RATE),))).derive(_PULSES)
    known = ~np.isnan(pulses.periods)
    if not known.any():
        return samples
    places, periods = pulses.times[known] * ANALYSIS_RATE, pulses.periods[known] * ANALYSIS_RATE
    steps = periods / factor * (periods / np.median(periods)).clip(0.6, 1.6) ** (spread - 1)
    margin = int(periods.max()) + _UNVOICED_STEP
    unvoiced = np.pad(samples, margin)
    voiced = np.pad(soxr.resample(samples, ANALYSIS_RATE * formant_factor, ANALYSIS_RATE), margin)
    moved, position, borders = np.zeros_like(unvoiced), 0.0, (places[1:] + places[:-1]) / 2
    while (target := round(position)) < len(samples):
        pulse = np.searchsorted(borders, position)
        if abs(places[pulse] - position) <= periods[pulse]:
            source, origin = voiced, round(places[pulse] / formant_factor)
            reach, step = int(periods[pulse] / formant_factor), steps[pulse]
        else:
            source, origin, reach, step = unvoiced, target, _UNVOICED_STEP, _UNVOICED_STEP
        offsets = np.arange(margin - reach, margin + reach + 1)
        moved[target + offsets] += source[origin + offsets] * np.hanning(len(offsets))
        position += step
    return moved[margin:-margin]


def random_whisper(samples: Floats, random: channels.Random) -> Floats:
    """Return the speech with noise in place of its glottal source.

    Each frame's linear prediction envelope shapes the noise. A whisper also has little energy in
    the lowest few hundred hertz, a flatter spectrum, and slightly higher formants.
    """
    size, hop = _WHISPER_FRAME, _WHISPER_FRAME // 4
    window = np.hanning(size).astype(np.float32)

    def spectra(signal: Floats) -> Floats:
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, size), size)[::hop]
        return fft.rfft(frames * window)

    hertz = fft.rfftfreq(size, 1 / ANALYSIS_RATE)
    tilt = (1 + (hertz / 300) ** 2) ** random.uniform(0.3, 1)
    powers = np.abs(spectra(samples)) ** 2
    lags = fft.irfft(powers * tilt)[:, : random.integers(15, 23)]
    lags[:, 0] = 1.0001 * lags[:, 0] + 1e-12
    orders = np.arange(lags.shape[1])
    unit = np.eye(len(orders), 1)
    predictors = np.linalg.solve(lags[:, np.abs(orders[:, None] - orders)], unit)[..., 0]
    turns = np.outer(orders, hertz / random.uniform(1, 1.06)) / ANALYSIS_RATE
    envelopes = np.sqrt(predictors[:, :1]) / np.abs(predictors @ np.exp(-2j * np.pi * turns))
    envelopes /= np.sqrt(1 + (random.uniform(150, 500) / (hertz + 1)) ** 4)
    # The new slope weakens the vowels. This gives back some or all of their level.
    lost = powers.sum(axis=1, keepdims=True) / np.square(envelopes).sum(axis=1, keepdims=True)
    envelopes *= lost ** random.uniform(0.3, 0.5)
    noise = spectra(random.standard_normal(len(samples), np.float32))
    frames = fft.irfft(noise * envelopes.astype(np.float32)) * window
    joined = sum(
        np.pad(frames[first::4].ravel(), (first * hop, size))[size : size + len(samples)]
        for first in range(4)
    )
    return joined * (samples.std() / (np.std(joined) + 1e-12))


def random_style(samples: Floats, random: channels.Random) -> Floats:
    """Return the speech as its speaker might have said it in another mood."""
    arousal = random.uniform(-0.3, 1)
    octaves, formant_rise, tilt_db = arousal * random.uniform([0.4, 0, 0], [1, 0.1, 14])
    moved = with_pitch(
        samples, factor=2**octaves, spread=2 ** (0.7 * arousal), formant_factor=1 + formant_rise
    )
    gains = 10 ** (tilt_db * np.array([-0.5, 0, 1, 0.5]) / 20)
    return channels.filtered(moved, lambda hertz: np.interp(hertz, [150, 500, 2000, 6000], gains))
