"""Score normalisers of Farrús, "Fusing prosodic and acoustic information for speaker recognition".

Equation numbers are the thesis's. Statistics come from the development scores of both classes.
"""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from voxfuse.fusion.stage import Normaliser, input_curves, nonzero
from voxfuse.io.scores import Names, ScoreTable
from voxfuse.types import Arrays, Floats


class _Affine(Normaliser):
    @abstractmethod
    def centre_and_spread(self, scores: Floats) -> tuple[Floats, Floats]: ...

    def learn(self, development: ScoreTable) -> Arrays:
        centre, spread = self.centre_and_spread(development.matrix())
        return {"centre": centre, "spread": nonzero(spread)}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        return (scores - learned["centre"]) / learned["spread"]


class Unchanged(_Affine):
    """For inputs that already share a scale, such as log likelihood ratios."""

    kind: Literal["none"] = "none"

    def centre_and_spread(self, scores: Floats) -> tuple[Floats, Floats]:
        return np.zeros(scores.shape[1]), np.ones(scores.shape[1])


class MinMax(_Affine):
    """Eq. 2.19. Scores beyond the development range are not clipped."""

    kind: Literal["min-max"] = "min-max"
    bounded: ClassVar[bool] = True

    def centre_and_spread(self, scores: Floats) -> tuple[Floats, Floats]:
        lowest = np.nanmin(scores, axis=0)
        return lowest, np.nanmax(scores, axis=0) - lowest


class ZScore(_Affine):
    """Eq. 2.20: subtracts the mean and divides by the standard deviation."""

    kind: Literal["z-score"] = "z-score"

    def centre_and_spread(self, scores: Floats) -> tuple[Floats, Floats]:
        return np.nanmean(scores, axis=0), np.nanstd(scores, axis=0)


class DecimalScaling(_Affine):
    """Eq. 2.21: divides by the smallest power of ten that brings every score within ±1."""

    kind: Literal["decimal"] = "decimal"

    def centre_and_spread(self, scores: Floats) -> tuple[Floats, Floats]:
        largest = nonzero(np.nanmax(np.abs(scores), axis=0))
        return np.zeros(scores.shape[1]), 10 ** np.ceil(np.log10(largest))


class MedianMad(_Affine):
    """Eq. 2.22. Where the median absolute deviation is 0, the mean one takes its place."""

    kind: Literal["median-mad"] = "median-mad"

    def centre_and_spread(self, scores: Floats) -> tuple[Floats, Floats]:
        median = np.nanmedian(scores, axis=0)
        deviations = np.abs(scores - median)
        mad = np.nanmedian(deviations, axis=0)
        return median, np.where(mad > 0, mad, np.nanmean(deviations, axis=0))


class DoubleSigmoid(Normaliser):
    """Eq. 2.23, centred on the EER threshold and nearly linear where the classes overlap."""

    kind: Literal["double-sigmoid"] = "double-sigmoid"
    bounded: ClassVar[bool] = True

    def learn(self, development: ScoreTable) -> Arrays:
        scores, is_target = development.matrix(), development.is_target
        centre = np.array([curve.eer_threshold for curve in input_curves(development)])
        floor = 0.1 * nonzero(np.nanstd(scores, axis=0))  # For classes that do not overlap.
        return {
            "centre": centre,
            "below": np.maximum(centre - np.nanmin(scores[is_target], axis=0), floor),
            "above": np.maximum(np.nanmax(scores[~is_target], axis=0) - centre, floor),
        }

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        offset = scores - learned["centre"]
        return (1 + np.tanh(offset / np.where(offset < 0, learned["below"], learned["above"]))) / 2


class Tanh(Normaliser):
    """Eq. 2.24, with Hampel estimates of the mean and standard deviation of the target scores."""

    kind: Literal["tanh"] = "tanh"
    slope: float = Field(default=0.01, gt=0)
    bounded: ClassVar[bool] = True

    def learn(self, development: ScoreTable) -> Arrays:
        targets = development.matrix()[development.is_target].T
        centre, spread = np.transpose([_hampel(scores[~np.isnan(scores)]) for scores in targets])
        overall = nonzero(np.nanstd(development.matrix(), axis=0))
        return {"centre": centre, "spread": np.where(spread > 1e-9 * overall, spread, overall)}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        return (1 + np.tanh(self.slope * (scores - learned["centre"]) / learned["spread"])) / 2


def _hampel(scores: Floats) -> tuple[float, float]:
    """The weighted mean and standard deviation under Hampel's influence function.

    Its knots are the 70th, 85th and 95th percentiles of the distance from the median: influence
    grows up to the first, is level up to the second and falls to nothing at the third.
    """
    centre = float(np.median(scores))
    a, b, c = np.percentile(np.abs(scores - centre), [70, 85, 95])
    if a == 0:
        return centre, 0.0
    for _ in range(20):
        distance = np.abs(scores - centre)
        fading = np.clip((c - distance) / (c - b), 0, 1) if c > b else distance <= c * (1 + 1e-9)
        weights = a / np.maximum(distance, a) * fading
        centre = float(np.average(scores, weights=weights))
    return centre, float(np.sqrt(np.average((scores - centre) ** 2, weights=weights)))


class HistogramEqualisation(Normaliser):
    """Eq. 4.6 to 4.9: gives every input the distribution of the one with the lowest EER.

    Cumulative histograms are interpolated linearly, and scores beyond the development range are
    clamped to it. By default there are 1,000 bins, or 100 for fewer than 1,000 trials.
    """

    kind: Literal["histogram"] = "histogram"
    bins: int | None = Field(default=None, ge=2, le=100_000)

    def learn(self, development: ScoreTable) -> Arrays:
        bins = self.bins or (1000 if len(development) >= 1000 else 100)
        histograms = [np.histogram(x[~np.isnan(x)], bins) for x in development.columns.values()]
        edges = np.array([bounds for _, bounds in histograms])
        shares = np.array([np.r_[0, np.cumsum(counts)] / counts.sum() for counts, _ in histograms])
        best = np.argmin([curve.eer for curve in input_curves(development)])
        return {"edges": edges, "shares": shares, "reference": np.array([best])}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        edges, shares, (best,) = learned["edges"], learned["shares"], learned["reference"]
        ranks = map(np.interp, scores.T, edges, shares)
        equalised = np.column_stack([np.interp(rank, shares[best], edges[best]) for rank in ranks])
        # Mapping the reference input onto itself would flatten its empty bins, so only clip it.
        equalised[:, best] = np.clip(scores[:, best], edges[best, 0], edges[best, -1])
        return equalised
