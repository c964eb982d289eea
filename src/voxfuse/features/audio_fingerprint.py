"""Recognising the same audio again, after a change of codec, level, bandwidth or length.

After Haitsma and Kalker, "A highly robust audio fingerprinting system", with far fewer bands and
a second difference in time. That removes the rise and fall of syllables, which two performances
of one phrase share, and leaves the flutter that only a copy has.
"""

import numpy as np

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.settings import Settings
from voxfuse.types import Floats, Ints

_BANDS = slice(10, 42)
"""400 to 3,000 Hz, which every channel carries."""
_TRACKS = 7
_CHANCE_DEVIATIONS, _LEAST_AGREEMENT = 7.0, 0.2


class AudioFingerprint(Settings):
    """(frames, 7) signs of the second difference in time of the ratios of neighbouring bands.

    Frames are 10 ms apart, and those outside the speech are 0.
    """

    def compute(self, sample: Sample) -> Ints:
        speech, signs = sample.derive(SpeechDetection()), [np.empty((0, _TRACKS), np.int8)]
        for part in sample.derive(Filterbank()):
            if len(part.values) > 5:
                bands = np.exp(part.values[:, _BANDS]).reshape(len(part.values), _TRACKS + 1, -1)
                energies = bands.sum(axis=2)
                balance = np.diff(np.log(energies[1:] + energies[:-1]), axis=1)
                bend = balance[4:] - 2 * balance[2:-2] + balance[:-4]
                signs.append(np.sign(bend).astype(np.int8) * speech.covers(part.times[2:-3, None]))
        return np.concatenate(signs)


def thinned(fingerprint: Ints) -> Ints:
    """Blank every other frame: the form to store.

    That leaves 350 bits a second, without level, pitch or spectral shape to rebuild speech from.
    """
    kept = fingerprint.copy()
    kept[1::2] = 0
    return kept


def same_audio(first: Ints, second: Ints) -> bool:
    """Whether, at some shift, two fingerprints agree far more than two performances would.

    The first may be `thinned`.
    """
    first = thinned(first)
    shared = np.maximum(_correlation(abs(first), abs(second)), 1)
    needed = np.maximum(_LEAST_AGREEMENT * shared, _CHANCE_DEVIATIONS * np.sqrt(shared))
    return bool((_correlation(first, second) > needed).any())


def _correlation(first: Ints, second: Ints) -> Floats:
    """Return the cross-correlation, summed one track at a time to bound the memory."""
    length = len(first) + len(second) + 1
    size = min(odd << (length // odd).bit_length() for odd in (1, 3, 5))
    total = np.zeros(size // 2 + 1, np.complex64)
    for track, other in zip(first.T, second[::-1].T, strict=True):
        spectrum = np.fft.rfft(track.astype(np.float32), size)
        spectrum *= np.fft.rfft(other.astype(np.float32), size)
        total += spectrum
    return np.fft.irfft(total, size)
