"""Recognising the same audio again, after a change of codec, level, bandwidth or length."""

import numpy as np

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.settings import Settings
from voxfuse.types import Floats, Ints

_BANDS = slice(10, 42)
"""400 to 3,000 Hz, which every channel carries."""
_TRACKS = 4
_STEP = 2
_CHANCE_DEVIATIONS, _LEAST_AGREEMENT = 11.0, 0.5


class Signature(Settings):
    """(frames, 4) of -1, 0 or 1: whether each of 4 broad bands rises or falls, every 20 ms.

    That is 200 bits a second, without level, pitch or formants: too little to rebuild speech from.
    """

    def compute(self, sample: Sample) -> Ints:
        speech, signs = sample.derive(SpeechDetection()), [np.empty((0, _TRACKS))]
        for part in sample.derive(Filterbank()):
            if len(part.values) > 4:
                bands = np.exp(part.values[:, _BANDS]).reshape(len(part.values), _TRACKS, -1)
                energies = bands.sum(axis=2)
                smooth = energies[1:] + energies[:-1]
                rising = np.sign(smooth[2:] - smooth[:-2]) * speech.covers(part.times[2:-1, None])
                signs.append(rising[::_STEP])
        return np.concatenate(signs).astype(np.int8)


def same_audio(first: Ints, second: Ints) -> bool:
    """Whether, at some shift, two signatures agree far more than two performances would."""
    agreement, shared = _correlation(first, second), _correlation(abs(first), abs(second))
    shared = np.maximum(shared, 1)
    needed = np.maximum(_LEAST_AGREEMENT * shared, _CHANCE_DEVIATIONS * np.sqrt(shared))
    return bool((agreement > needed).any())


def _correlation(first: Ints, second: Ints) -> Floats:
    size = 1 << (len(first) + len(second)).bit_length()
    spectra = (np.fft.rfft(one.astype(np.float32), size, axis=0) for one in (first, second[::-1]))
    return np.fft.irfft(np.multiply(*spectra).sum(axis=1), size)
