"""Closed-set identification: how often a probe's own speaker is among its best candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.io.scores.table import Names, number_names
from voxfuse.types import Bools, Floats


@dataclass(frozen=True)
class Identification:
    probes: int
    """Those tried against both their own speaker and another."""
    mean_candidates: float
    error: float
    rank: dict[int, float]
    """The share of probes whose speaker is among the best k."""


def identification(
    scores: Floats, is_target: Bools, probes: Names, *, ranks: Sequence[int] = (1, 5, 10)
) -> Identification | None:
    """Rank each probe's best target among its nontargets. A tie counts as a random order."""
    (probe,), names = number_names(probes)
    best = np.full(len(names), -np.inf)
    np.maximum.at(best, probe[is_target], scores[is_target])
    to_beat = best[probe]

    def count(rows: Bools) -> Floats:
        return np.bincount(probe[rows & ~is_target], minlength=len(names)).astype(float)

    rivals, better, tied = count(~is_target), count(scores > to_beat), count(scores == to_beat)
    closed = np.isfinite(best) & (rivals > 0)
    if not closed.any():
        return None

    def within(k: int) -> float:
        return float(np.clip((k - better) / (tied + 1), 0, 1)[closed].mean())

    return Identification(
        probes=int(closed.sum()),
        mean_candidates=float(rivals[closed].mean() + 1),
        error=1 - within(1),
        rank={k: within(k) for k in sorted(ranks)},
    )
