"""The stylised F0 contour of each unit, and the measures that are taken from it."""

import heapq

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.types import Bools, Floats, Ints


@kernel
def _ratio_to_line(times: Floats, f0: Floats, left: int, point: int, right: int) -> float:
    share = (times[point] - times[left]) / (times[right] - times[left])
    line = f0[left] + share * (f0[right] - f0[left])
    return max(f0[point] / line, line / f0[point])


@kernel
def stylise(times: Floats, f0: Floats, limit: float) -> Bools:
    """Return which points of a voiced contour remain. Both ends do.

    The point closest to the straight line (in hertz) between its neighbours is removed, again and
    again, until every point is more than the factor `limit` away from its line.
    """
    count = len(f0)
    left, right = np.arange(-1, count - 1), np.arange(1, count + 1)
    kept, ratios = np.full(count, True), np.full(count, np.inf)
    for point in range(1, count - 1):
        ratios[point] = _ratio_to_line(times, f0, point - 1, point, point + 1)
    queue = [(ratios[point], point) for point in range(1, count - 1)]
    heapq.heapify(queue)
    while queue and queue[0][0] <= limit:
        ratio, point = heapq.heappop(queue)
        if kept[point] and ratio == ratios[point]:  # Or else the entry is outdated.
            kept[point] = False
            right[left[point]], left[right[point]] = right[point], left[point]
            for near in (left[point], right[point]):
                if 0 < near < count - 1:
                    ratios[near] = _ratio_to_line(times, f0, left[near], near, right[near])
                    heapq.heappush(queue, (ratios[near], near))
    return kept


@kernel
def contour_measures(
    times: Floats, f0: Floats, first: Ints, after: Ints, semitones: float, signed: bool
) -> Floats:
    """Return the mean, maximum, minimum, slope and stylised slope of each range of frames."""
    measures, limit = np.full((len(first), 5), np.nan), 2.0 ** (semitones / 12.0)
    for unit in range(len(first)):
        seconds, hertz = times[first[unit] : after[unit]], f0[first[unit] : after[unit]]
        row = measures[unit]
        if len(hertz) == 0:
            continue
        row[0], row[1], row[2] = hertz.mean(), hertz.max(), hertz.min()
        if len(hertz) == 1:
            continue
        row[3] = (hertz[-1] - hertz[0]) / (seconds[-1] - seconds[0])
        kept = stylise(seconds, hertz, limit)
        last, total, count = 0, 0.0, 0
        for point in range(1, len(hertz)):
            if kept[point]:
                slope = (hertz[point] - hertz[last]) / (seconds[point] - seconds[last])
                last, total, count = point, total + (slope if signed else abs(slope)), count + 1
        row[4] = total / count
    return measures
