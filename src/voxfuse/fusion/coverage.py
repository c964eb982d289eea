"""Weakening the ratio for recordings that lie beyond everything it was calibrated on."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from voxfuse.notices import Notice, notice
from voxfuse.settings import Settings
from voxfuse.types import Floats

_STEEPNESS = 3.0


class Coverage(Settings):
    """For each outlier score, its median and 99th percentile on held-out recordings."""

    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, outlier_scores: Mapping[str, Floats]) -> Self:
        return cls(
            ranges={
                name: np.percentile(one, [50, 99]).tolist() for name, one in outlier_scores.items()
            }
        )

    def widened(self, other: Self) -> Self:
        """Cover what either covers."""
        ranges = {
            name: max(own, other.ranges.get(name, own), key=lambda span: span[1])
            for name, own in self.ranges.items()
        }
        return type(self)(ranges=ranges)

    def excess(self, outlier_scores: Mapping[str, Floats]) -> dict[str, Floats]:
        """How far past the range each recording lies, in lengths of the range."""
        return {
            name: np.maximum(outlier_scores[name] - limit, 0) / max(limit - median, 0.1)
            for name, (median, limit) in self.ranges.items()
        }

    def shrinkage(self, outlier_scores: Mapping[str, Floats]) -> Floats:
        """The factor for log LR: 1 within every range, and falling towards 0 beyond."""
        return 1 / (1 + _STEEPNESS * np.sum(list(self.excess(outlier_scores).values()), axis=0))

    def notices(self, code: str, name: str, scores: Mapping[str, Floats]) -> list[Notice]:
        """Report one recording or photo if any of its measures is beyond what is covered."""
        if beyond := [measure for measure, excess in self.excess(scores).items() if excess[0] > 0]:
            shrinkage = float(self.shrinkage(scores)[0])
            return [notice(code, name=name, measures=beyond, shrinkage=shrinkage)]
        return []
