"""Reduction of a pitch contour to the few points that shape it, and its measures."""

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
def stylise(times: Floats, f0: Floats, semitones: float) -> Bools:
    """Which points of a voiced contour remain, both ends among them.

    The point closest to the straight line (in hertz) between its neighbours is removed, again and
    again, until every point is more than `semitones` away from its line.
    """
    count = len(f0)
    kept = np.ones(count, np.bool_)
    left, right = np.arange(-1, count - 1), np.arange(1, count + 1)
    ratios = np.zeros(count)
    for point in range(1, count - 1):
        ratios[point] = _ratio_to_line(times, f0, point - 1, point, point + 1)
    queue = [(ratios[point], point) for point in range(1, count - 1)]
    heapq.heapify(queue)
    limit = 2.0 ** (semitones / 12.0)
    while len(queue) and queue[0][0] <= limit:
        ratio, point = heapq.heappop(queue)
        if not kept[point] or ratio != ratios[point]:
            continue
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
    """Mean, maximum, minimum, slope and stylised slope of each range of voiced frames."""
    measures = np.full((len(first), 5), np.nan)
    for unit in range(len(first)):
        when, own, row = (
            times[first[unit] : after[unit]],
            f0[first[unit] : after[unit]],
            measures[unit],
        )
        if len(own) == 0:
            continue
        row[0], row[1], row[2] = 0.0, own[0], own[0]
        for value in own:
            row[0], row[1], row[2] = row[0] + value, max(row[1], value), min(row[2], value)
        row[0] /= len(own)
        if len(own) == 1:
            continue
        row[3] = (own[-1] - own[0]) / (when[-1] - when[0])
        kept, last, total, count = stylise(when, own, semitones), 0, 0.0, 0
        for point in range(1, len(own)):
            if kept[point]:
                slope = (own[point] - own[last]) / (when[point] - when[last])
                last, total, count = point, total + (slope if signed else abs(slope)), count + 1
        row[4] = total / count
    return measures
