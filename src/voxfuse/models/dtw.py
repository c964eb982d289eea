"""Dynamic time warping with Sakoe and Chiba's symmetric steps."""

from dataclasses import dataclass

import numpy as np

from voxfuse.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Warp:
    """Pairs of rows, from both first rows to both last rows."""

    first: Ints
    second: Ints
    distance: float
    """The mean along the path, on which a diagonal step counts twice."""


def warp(first: Floats, second: Floats) -> Warp:
    """Align two sequences of vectors by Euclidean distance. Memory grows with both lengths."""
    distances = first @ (-2 * second.T)
    distances += np.vecdot(first, first)[:, None]
    distances += np.vecdot(second, second)
    np.sqrt(distances.clip(0, out=distances), out=distances)

    from_left, from_corner = np.zeros((2, *distances.shape), bool)
    costs = np.append(0, np.full(len(second), np.inf))
    for at, row in enumerate(distances):
        corner, above = costs[:-1] + 2 * row, costs[1:] + row
        from_corner[at] = corner <= above
        # Less the row's running sum, moving along it is free: a running minimum does the row.
        walked = row.cumsum(dtype=float)
        entering = np.minimum(corner, above) - walked
        best = np.minimum.accumulate(entering)
        from_left[at] = best < entering
        costs[0], costs[1:] = np.inf, best + walked

    path, i, j = [], len(first) - 1, len(second) - 1
    while i >= 0:
        path.append((i, j))
        i, j = (i, j - 1) if from_left[i, j] else (i - 1, j - int(from_corner[i, j]))
    rows, columns = np.array(path[::-1]).T
    return Warp(rows, columns, float(costs[-1] / sum(distances.shape)))
