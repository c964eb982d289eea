"""Ranges of an array, which may overlap, be empty or reach past its end."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.types import Bools, Floats, Ints


def runs(mask: Bools, *, max_gap: int = 0) -> Ints:
    """The ranges in which `mask` holds, as rows of first index and first index after.

    Ranges that lie at most `max_gap` apart become one.
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    bridged = 1 + 2 * np.flatnonzero(edges[2::2] - edges[1:-1:2] <= max_gap)
    return np.delete(edges, np.concatenate([bridged, bridged + 1])).reshape(-1, 2)


def consecutive(sizes: Iterable[int]) -> tuple[slice, ...]:
    """The slices of these sizes that follow each other from index 0."""
    return tuple(slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)))


@kernel
def range_means(values: Floats, first: Ints, after: Ints) -> Floats:
    """The mean of each `values[first:after]` without its NaNs; NaN where nothing is left."""
    means = np.empty(len(first))
    for row in range(len(first)):
        total, count = 0.0, 0
        for index in range(first[row], min(after[row], len(values))):
            if not np.isnan(values[index]):
                total, count = total + values[index], count + 1
        means[row] = total / count if count else np.nan
    return means


def range_counts(flags: Bools, first: Ints, after: Ints) -> Ints:
    """How many of each `flags[first:after]` are set."""
    places = np.flatnonzero(flags)
    return np.maximum(np.searchsorted(places, after) - np.searchsorted(places, first), 0)
