"""Count the samples that are stuck at the limits of a waveform."""

from dataclasses import dataclass

import numpy as np

from voxfuse.types import Floats

_QUIETEST_LIMIT = 0.01
_MIN_FLAT_PAIRS = 3


@dataclass
class _Limit:
    level: float = _QUIETEST_LIMIT
    samples: int = 0
    flat_pairs: int = 0

    def add(self, block: Floats) -> None:
        peak = float(block.max())
        level = 1.0 if 1 < peak < 2 else peak  # Lossy codecs overshoot a clipped wave.
        if level > self.level:
            self.level, self.samples, self.flat_pairs = level, 0, 0
        if level == self.level:
            stuck = block >= level
            self.samples += int(np.count_nonzero(stuck))
            self.flat_pairs += int(np.count_nonzero(stuck[1:] & stuck[:-1]))


class ClippingMeter:
    """The limits are the waveform's own extremes, so audio clipped and then turned down counts.

    An extreme is a limit only if the wave stays on it; every recording touches its own peak.
    """

    def __init__(self) -> None:
        self._upper, self._lower = _Limit(), _Limit()
        self._samples = 0

    def add(self, block: Floats) -> None:
        self._upper.add(block)
        self._lower.add(-block)
        self._samples += len(block)

    @property
    def fraction(self) -> float:
        limits = (self._upper, self._lower)
        stuck = sum(limit.samples for limit in limits if limit.flat_pairs >= _MIN_FLAT_PAIRS)
        return stuck / max(self._samples, 1)
