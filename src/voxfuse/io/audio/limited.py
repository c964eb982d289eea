"""A limit on how much is decoded, since a small file can hold hours of audio."""

from collections.abc import Iterator

from voxfuse.errors import InputError
from voxfuse.io.audio.decoder import Decoder
from voxfuse.types import Floats, Seconds

_SAMPLES_PER_SECOND = 2 * 96_000
"""Audio with more than this, in all its channels, must be shorter in proportion."""


class TooLongError(InputError):
    """A recording is longer than its reader allows."""


class LimitedDecoder:
    """Refuses by the header if that is exact, and else as soon as the limit is passed."""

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
