"""The interface of a source of samples, a decoder of arrays, and a limit on the length."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from voxfuse.errors import InputError
from voxfuse.types import Floats, Seconds

BLOCK_FRAMES = 1 << 16


class Decoder(Protocol):
    """A source of samples."""

    rate: int
    channels: int
    frames: int | None
    """The exact length, or None until the end has been reached if no header gives it."""
    expected_frames: int
    """The length as known before decoding, which may be an estimate; 0 if there is none."""

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        """Yield float32 blocks, shaped (frames, channels), up to `stop` or the end of the audio.

        Successive calls must move forward through the audio.
        """


class ArrayDecoder:
    """Samples from the Python API. Of two axes, the shorter one holds the channels."""

    frames: int | None

    def __init__(self, samples: ArrayLike, rate: float, name: str) -> None:
        try:
            array = np.asarray(samples)
            self.rate = int(rate)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{name}: expected a pair (samples, rate in Hz)") from None
        if self.rate != rate:
            raise InputError(f"{name}: the rate must be a whole number of Hz, not {rate!r}")
        if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
            raise InputError(
                f"{name}: expected integers or floats on one or two axes, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if array.ndim == 1 or not array.size:
            array = array.reshape(array.size, 1)
        self._array = array.T if 0 < array.shape[0] < array.shape[1] else array
        self.expected_frames, self.channels = self._array.shape
        self.frames = self.expected_frames

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        wanted = self._array[start:stop]
        kind, half_range = wanted.dtype.kind, 2.0 ** (8 * wanted.itemsize - 1)
        for first in range(0, len(wanted), BLOCK_FRAMES):
            with np.errstate(over="ignore"):
                block = wanted[first : first + BLOCK_FRAMES].astype(np.float32)
            if kind == "u":
                block -= half_range
            # A wider type says nothing of the scale: a list of 16-bit values arrives as int64.
            yield block / half_range if kind != "f" and wanted.itemsize <= 2 else block


_SAMPLES_PER_SECOND = 2 * 96_000
"""Audio with more than this, in all its channels, must be shorter in proportion."""


class TooLongError(InputError):
    """A recording is longer than its reader allows."""


class LimitedDecoder:
    """Limits the length decoded, since a small file can hold hours."""

    frames: int | None

    def __init__(self, decoder: Decoder, name: str, max_seconds: Seconds) -> None:
        self._decoder, self._name = decoder, name
        self.rate, self.channels, self.frames = decoder.rate, decoder.channels, decoder.frames
        self._most = int(max_seconds * min(self.rate, _SAMPLES_PER_SECOND / self.channels))
        self.expected_frames = min(decoder.expected_frames, self._most)
        self._check(self.frames or 0)

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        for block in self._decoder.blocks(start, min(stop, self._most + 1)):
            self._check(start := start + len(block))
            yield block

    def _check(self, frames: int) -> None:
        if frames > self._most:
            limit = f"{self._most / self.rate:.4g} s"
            if self.rate * self.channels > _SAMPLES_PER_SECOND:
                limit += f" for {self.channels} channels at {self.rate} Hz"
            raise TooLongError(f"{self._name}: longer than the limit of {limit}")
