"""The interface of a source of samples, decoders of arrays and of joined files, and a limit."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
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
    tracks: tuple[int, ...]
    """The file's audio tracks that can be decoded, from 0, with a player's choice first."""
    codec: str
    """The coding of the samples and the file's format, in words; empty for an array."""

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        """Yield float32 blocks, shaped (frames, channels), up to `stop` or the end of the audio.

        Successive calls must move forward through the audio.
        """

    def close(self) -> None: ...


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Handle a Ctrl+C only when the block ends.

    A decoder's C code calls back into Python for bytes. A `KeyboardInterrupt` there would be lost,
    and the decoder would take the failed read for the end of the file.
    """
    handler, frames = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda _, frame: frames.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if frames:
            handler(signal.SIGINT, frames[0])


def check_track(track: int | None, count: int, name: str) -> None:
    if track is not None and not 0 <= track < count:
        raise InputError(f"{name}: no audio track {track + 1}; the file has {count}")


def is_bytes(samples: object) -> bool:
    is_byte_view = isinstance(samples, memoryview) and samples.format in "Bbc"
    return is_byte_view or isinstance(samples, bytes | bytearray)


class ArrayDecoder:
    """Samples from the Python API. Of two axes, the shorter one holds the channels."""

    frames: int | None
    tracks: tuple[int, ...] = (0,)
    codec = ""

    def __init__(self, samples: ArrayLike, rate: float, name: str) -> None:
        if is_bytes(samples):
            raise InputError(
                f"{name}: bytes do not say how their samples are coded. For 16-bit PCM, pass "
                "(numpy.frombuffer(data, '<i2'), rate); for a file's bytes, pass them with no rate"
            )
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

    def close(self) -> None:
        pass


class JoinedDecoder:
    """Files that were joined end to end, as one recording. One is open at a time."""

    frames: int | None

    def __init__(self, openers: Sequence[Callable[[], Decoder]], name: str) -> None:
        lengths, codecs = [], []
        self._current = first = openers[0]()
        self.rate, self.channels, self.tracks = layout = first.rate, first.channels, first.tracks
        self.expected_frames = 0
        for number, opener in enumerate(openers, 1):
            with closing(opener()) as part:
                if (part.rate, part.channels, part.tracks) != layout:
                    raise InputError(
                        f"{name}: joined from {len(openers)} files, and more audio follows in part "
                        f"{number} with another rate or other channels; use the originals"
                    )
                lengths.append(part.frames)
                codecs.append(part.codec)
                self.expected_frames += part.expected_frames
        self.frames = None if None in lengths else self.expected_frames
        self.codec = f"{' and '.join(dict.fromkeys(codecs))}, joined from {len(codecs)} files"
        self._later, self._offset = list(openers[:0:-1]), 0

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        while self._offset < stop:
            yield from self._current.blocks(max(start - self._offset, 0), stop - self._offset)
            if self._current.frames is None or self._offset + self._current.frames > stop:
                return
            if not self._later:
                self.frames = self._offset + self._current.frames
                return
            self._offset += self._current.frames
            self._current.close()
            self._current = self._later.pop()()

    def close(self) -> None:
        self._current.close()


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
        self.tracks, self.codec = decoder.tracks, decoder.codec
        self._most = int(max_seconds * min(self.rate, _SAMPLES_PER_SECOND / self.channels))
        self.expected_frames = min(decoder.expected_frames, self._most)
        self._check(self.frames or 0)

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        for block in self._decoder.blocks(start, min(stop, self._most + 1)):
            self._check(start := start + len(block))
            yield block
        self.frames = self._decoder.frames

    def close(self) -> None:
        self._decoder.close()

    def _check(self, frames: int) -> None:
        if frames > self._most:
            limit = f"{self._most / self.rate:.4g} s"
            if self.rate * self.channels > _SAMPLES_PER_SECOND:
                limit += f" for {self.channels} channels at {self.rate} Hz"
            raise TooLongError(f"{self._name}: longer than the limit of {limit}")
