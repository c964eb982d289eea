"""The stylised F0 contour of each unit, and the measures that are taken from it."""

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.types import Bools, Floats, Ints


def contour_measures(
    times: Floats, f0: Floats, first: Ints, after: Ints, semitones: float, signed: bool
) -> Floats:
    """Return the mean, maximum, minimum, slope and stylised slope of each range of frames."""
    measures, longest = np.full((len(first), 5), np.nan), (after - first).max(initial=0)
    scratch = *_scratch(longest), np.empty(longest, bool)
    _measure(times, f0, first, after, 2.0 ** (semitones / 12.0), signed, *scratch, measures)
    return measures


def _scratch(points: int) -> tuple[Ints, Floats]:
    return np.empty((3, 2 * points), np.int64), np.empty(points)


@kernel
def _ratio_to_line(times: Floats, f0: Floats, left: int, point: int, right: int) -> float:
    share = (times[point] - times[left]) / (times[right] - times[left])
    line = f0[left] + share * (f0[right] - f0[left])
    return max(f0[point] / line, line / f0[point])


@kernel
def _play(winners: Ints, ratios: Floats, node: int) -> None:
    """In a tournament tree, give a node the child of lower ratio, or the earlier one in a tie."""
    one, other = winners[2 * node], winners[2 * node + 1]
    winners[node] = one if (ratios[one], one) < (ratios[other], other) else other


@kernel
def _stylise(
    times: Floats, f0: Floats, limit: float, links: Ints, ratios: Floats, kept: Bools
) -> None:
    """Mark in `kept` the points of a voiced contour that remain, both ends among them.

    The point closest to the straight line (in hertz) between its neighbours is removed, again and
    again, until every point is more than the factor `limit` away from its line.
    """
    count, left, right, winners = len(f0), links[0], links[1], links[2]
    for point in range(count):
        left[point], right[point], winners[count + point] = point - 1, point + 1, point
        kept[point], ratios[point] = True, np.inf
    for point in range(1, count - 1):
        ratios[point] = _ratio_to_line(times, f0, point - 1, point, point + 1)
    for node in range(count - 1, 0, -1):
        _play(winners, ratios, node)
    while count > 2 and ratios[winners[1]] <= limit:
        point = winners[1]
        kept[point], ratios[point] = False, np.inf
        right[left[point]], left[right[point]] = right[point], left[point]
        for side in range(3):  # A loop over a tuple can raise, in numba 0.61.
            changed = links[side - 1, point] if side else point
            if kept[changed] and 0 < changed < count - 1:
                ratios[changed] = _ratio_to_line(times, f0, left[changed], changed, right[changed])
            node = count + changed
            while node := node // 2:
                _play(winners, ratios, node)


@kernel
def _measure(
    times: Floats,
    f0: Floats,
    first: Ints,
    after: Ints,
    limit: float,
    signed: bool,
    links: Ints,
    ratios: Floats,
    kept: Bools,
    measures: Floats,
) -> None:
    for unit in range(len(first)):
        seconds, hertz = times[first[unit] : after[unit]], f0[first[unit] : after[unit]]
        row = measures[unit]
        if len(hertz) == 0:
            continue
        row[0], row[1], row[2] = 0.0, hertz[0], hertz[0]
        for value in hertz:
            row[0], row[1], row[2] = row[0] + value, max(row[1], value), min(row[2], value)
        row[0] /= len(hertz)
        if len(hertz) == 1:
            continue
        row[3] = (hertz[-1] - hertz[0]) / (seconds[-1] - seconds[0])
        _stylise(seconds, hertz, limit, links, ratios, kept)
        last, total, count = 0, 0.0, 0
        for point in range(1, len(hertz)):
            if kept[point]:
                slope = (hertz[point] - hertz[last]) / (seconds[point] - seconds[last])
                last, total, count = point, total + (slope if signed else abs(slope)), count + 1
        row[4] = total / count
