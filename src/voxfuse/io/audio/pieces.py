"""Cutting a stream of samples, at its pauses, into pieces that fit in memory."""

from collections.abc import Iterator

import numpy as np

from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.types import Floats, Seconds

PIECE_S = 600.0
_SEARCH = 10 * ANALYSIS_RATE
"""How far past a piece's length its end is sought. As much again is left for the next piece."""
_PAUSE = ANALYSIS_RATE // 10


class HeldAudio:
    """The samples of successive parts, until they make a piece."""

    def __init__(self, piece_s: Seconds) -> None:
        self._piece = piece_s * ANALYSIS_RATE
        # A bytearray grows in place, whereas joining a list of blocks would hold the audio twice.
        self._parts: list[tuple[Seconds, bytearray]] = []
        self._count = 0

    def begin_part(self, start: Seconds) -> None:
        self._parts.append((start, bytearray()))

    def add(self, block: Floats) -> Iterator[list[Audio]]:
        """Extend the last part, and yield any piece that this completes."""
        self._parts[-1][1].extend(block.data)
        self._count += len(block)
        while self._count > self._piece + 2 * _SEARCH:
            yield self._take_piece()

    def parts(self) -> list[Audio]:
        return [Audio(np.frombuffer(x, np.float32), ANALYSIS_RATE, at) for at, x in self._parts]

    def _take_piece(self) -> list[Audio]:
        parts = self.parts()
        ends = np.cumsum([len(part.samples) for part in parts])
        index = int(np.searchsorted(ends, self._piece))
        last = parts[index]
        cut = _cut(last.samples, len(last.samples) - int(ends[index] - self._piece))
        rest = (last.start + cut / ANALYSIS_RATE, bytearray(last.samples[cut:].data))
        self._parts = [rest, *self._parts[index + 1 :]]
        self._count -= int(ends[index]) - len(last.samples) + cut
        return [*parts[:index], Audio(last.samples[:cut], ANALYSIS_RATE, last.start)]


def _cut(samples: Floats, earliest: int) -> int:
    """The end of the part if that is near, or else the middle of the quietest moment."""
    if len(samples) <= earliest + _SEARCH:
        return len(samples)
    levels = samples[earliest : earliest + _SEARCH].reshape(-1, _PAUSE).var(axis=1)
    quietest = int(np.argmin(np.convolve(levels, np.ones(3), "valid"))) + 1
    return earliest + quietest * _PAUSE + _PAUSE // 2
