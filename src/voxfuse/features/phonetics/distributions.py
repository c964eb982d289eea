"""The statistics of many ranges of a track at once, such as F0 within each word."""

import numpy as np

from voxfuse.types import Floats, Ints

_CENTILES = {"p5": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}
_BASELINE_CENTILE = 7.64
"""The alternative baseline of Lindh and Eriksson ("Robustness of long time measures of
fundamental frequency", 2007)."""
_MODE_OCTAVES = 1 / 12


class Distributions:
    """The values of each range `first:after`, without NaNs. Statistics of nothing are NaN.

    >>> found = Distributions(np.array([1, 2, np.nan, 6]), np.array([0, 2]), np.array([4, 3]))
    >>> found.means().tolist(), found.centiles(50).tolist()
    ([3.0, nan], [2.0, nan])
    """

    def __init__(self, values: Floats, first: Ints, after: Ints) -> None:
        known = np.flatnonzero(~np.isnan(values))
        values, ends = values[known], np.searchsorted(known, [first, after]).T.tolist()
        ranges = [np.sort(values[start:end]) for start, end in ends]
        self.counts = np.fromiter(map(len, ranges), int)
        self._owners = np.repeat(np.arange(len(ranges)), self.counts)
        self._starts = np.cumsum(self.counts) - self.counts
        self._sorted = np.concatenate([*ranges, np.empty(0)])

    @classmethod
    def of_all(cls, values: Floats) -> "Distributions":
        return cls(values, np.array([0]), np.array([len(values)]))

    def means(self) -> Floats:
        return self._sums(self._sorted) / np.where(self.counts, self.counts, np.nan)

    def standard_deviations(self) -> Floats:
        squares = self._sums((self._sorted - self.means()[self._owners]) ** 2)
        return np.sqrt(squares / np.where(self.counts > 1, self.counts - 1, np.nan))

    def centiles(self, percent: float | Floats) -> Floats:
        """Return one value per range, or a row of them for each of a column of percentages."""
        return self._at(self._starts + (self.counts - 1) * (percent / 100))

    def modes(self) -> Floats:
        """Return the median of the semitone that holds the most values, which are in hertz.

        The method is Chernoff's ("Estimation of the mode", 1964).
        """
        # The ranges lie so many octaves apart that no semitone reaches into the next.
        octaves = np.log2(self._sorted) + 100 * self._owners
        places = np.arange(len(octaves))
        held = np.searchsorted(octaves, octaves + _MODE_OCTAVES) - places
        middles = np.append((places + (held - 1) / 2)[np.lexsort((-held, self._owners))], 0)
        return self._at(middles[self._starts])

    def described(self, name: str) -> dict[str, Floats]:
        """Return the mean, the standard deviation and five centiles, as `mean_NAME` and so on."""
        centiles = self.centiles(np.array([*_CENTILES.values()])[:, None])
        return {
            f"mean_{name}": self.means(),
            f"sd_{name}": self.standard_deviations(),
            **{f"{kind}_{name}": row for kind, row in zip(_CENTILES, centiles, strict=True)},
        }

    def described_as_f0(self) -> dict[str, Floats]:
        """Like `described`, with the mode and the baseline."""
        return self.described("f0_hz") | {
            "mode_f0_hz": self.modes(),
            "baseline_f0_hz": self.centiles(_BASELINE_CENTILE),
        }

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self._owners, values, len(self.counts)).astype(float)

    def _at(self, places: Floats) -> Floats:
        found = np.interp(places, np.arange(len(self._sorted) + 1), np.append(self._sorted, 0))
        return np.where(self.counts, found, np.nan)
