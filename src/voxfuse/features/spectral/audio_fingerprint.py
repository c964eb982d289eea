"""Recognising the same audio again, after a change of codec, level, bandwidth or length.

After Haitsma and Kalker, "A highly robust audio fingerprinting system", with far fewer bands and
a second difference in time. That removes the rise and fall of syllables, which two performances
of one phrase share, and leaves the flutter that only a copy has.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.settings import Settings
from voxfuse.types import Floats, Ints

_BANDS = slice(10, 42)
"""400 to 3,000 Hz, which every channel carries."""
_TRACKS = 7
_CHANCE_DEVIATIONS = 7.0
_LEAST_AGREEMENT = 0.2
"""The mean product of the signs that two copies share."""
_SPEEDS = np.linspace(0.94, 1.06, 25)
_MOST_WINDOWS = 12
_WINDOW_FRAMES = 500
"""Over one window, the nearest of the speeds drifts by about half a frame each way."""
_SEARCH_DEVIATIONS = 7.5
"""Higher than for one speed, as chance has fifty times as many tries."""
_BLOCK_FRAMES = 2048
_BLOCKS_AT_ONCE = 32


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


def is_replay(known: Sequence[Ints], fingerprint: Ints) -> bool:
    """Whether a fingerprint repeats a known one, even reversed or up to 6% faster or slower.

    The known ones may be `thinned`.
    """
    if not known:
        return False
    if any(same_audio(each, fingerprint) for each in known):
        return True
    joined = np.concatenate([thinned(each) for each in known]).astype(np.float32)
    return any(_occurs(_retimed(window), joined) for window in _windows(fingerprint))


def _windows(fingerprint: Ints) -> Iterator[Floats]:
    """Cut a fingerprint into equal windows, and yield those with the most speech."""
    speech = np.flatnonzero(fingerprint.any(axis=1))
    if len(speech) > 1:
        spoken = fingerprint[speech[0] : speech[-1] + 1].astype(np.float32)
        windows = np.array_split(spoken, -(-len(spoken) // _WINDOW_FRAMES))
        yield from sorted(windows, key=np.count_nonzero, reverse=True)[:_MOST_WINDOWS]


def _retimed(window: Floats) -> Floats:
    """Return (versions, tracks, frames): the window at each speed, forwards and backwards."""
    frames = np.arange(len(window))
    times = np.outer(_SPEEDS, np.arange(int(len(window) / _SPEEDS[0]) + 1))
    tracks = [np.interp(times, frames, track, right=0) for track in window.T]
    forwards = np.stack(tracks, axis=1, dtype=np.float32)
    return np.concatenate([forwards, forwards[..., ::-1]])


def _occurs(versions: Floats, known: Floats) -> bool:
    """Whether any version, at any shift, agrees with the known frames far beyond chance."""
    length = versions.shape[-1]
    padded = np.pad(known, ((length, _BLOCK_FRAMES), (0, 0)))
    hop = _BLOCK_FRAMES - length
    blocks = np.lib.stride_tricks.sliding_window_view(padded, _BLOCK_FRAMES, axis=0)[::hop]
    signs = np.fft.rfft(versions, _BLOCK_FRAMES).conj().transpose(2, 0, 1)
    weights = np.fft.rfft(np.square(versions).sum(axis=1), _BLOCK_FRAMES).conj()[:, None]
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        some = blocks[start : start + _BLOCKS_AT_ONCE]
        agreement = np.fft.irfft((signs @ np.fft.rfft(some).T).transpose(1, 2, 0))[..., :hop]
        shared = np.fft.irfft(weights * np.fft.rfft(abs(some).max(axis=1)))[..., :hop]
        if (agreement > _SEARCH_DEVIATIONS * np.sqrt(np.maximum(shared, 1))).any():
            return True
    return False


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
