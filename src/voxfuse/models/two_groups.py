"""Whether unit vectors fall into two groups, and how far apart those lie."""

from dataclasses import dataclass

import numpy as np

from voxfuse.types import Bools, Floats

_STARTS, _PASSES = 2, 5
_LEAST_WITHIN = 0.02


@dataclass(frozen=True, eq=False)
class Split:
    second: Bools
    """Which vectors are not in the group of the first."""
    cosine: float
    """The mean cosine between the groups over that within them.

    It estimates the cosine of their centres, whatever the noise and the number of vectors.
    """


def best_split(vectors: Floats, *, least: int) -> Split | None:
    """Run 2-means from the first principal components. Each group needs `least` vectors, from 2."""
    if len(vectors) < 2 * least:
        return None
    centred = vectors - vectors.mean(axis=0)
    starts = np.linalg.svd(centred, full_matrices=False)[0].T[:_STARTS] > 0
    splits = [
        Split(side != side[0], _centre_cosine(vectors[side], vectors[~side]))
        for side in (_two_means(centred, start) for start in starts)
        if least <= side.sum() <= len(side) - least
    ]
    return min(splits, key=lambda split: split.cosine, default=None)


def _two_means(vectors: Floats, side: Bools) -> Bools:
    for _ in range(_PASSES):
        if side.all() or not side.any():
            break
        one, other = vectors[side].mean(axis=0), vectors[~side].mean(axis=0)
        side = (vectors - (one + other) / 2) @ (one - other) > 0
    return side


def _centre_cosine(first: Floats, second: Floats) -> float:
    def within(group: Floats) -> float:
        total, count = group.sum(axis=0), len(group)
        return max((total @ total - count) / (count * (count - 1)), _LEAST_WITHIN)

    return float(first.mean(axis=0) @ second.mean(axis=0) / np.sqrt(within(first) * within(second)))
