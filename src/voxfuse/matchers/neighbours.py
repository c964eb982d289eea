"""The k-nearest-neighbour cohort matcher of Farrús, section 3.2.2, with one column per feature."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from voxfuse.features.sample import Sample
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference, Scores
from voxfuse.matchers.measures import (
    AVERAGED,
    PAUSE_RATES,
    MeasureSettings,
    mean_and_deviation,
    moments,
    unit_values,
)
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.types import Arrays, Floats, Ints

Distance: TypeAlias = Literal[
    "euclidean", "mahalanobis", "kullback-leibler", "kullback-leibler-printed"
]

_FLOOR = 0.01
"""The floor on deviations and distances, as a share of their median."""
_PROBES_PER_BLOCK = 200
_TRIALS_PER_BLOCK = 2000


class NeighbourSettings(MeasureSettings):
    kind: Literal["neighbours"] = "neighbours"
    distance: Distance = "kullback-leibler"
    k: int = Field(default=3, ge=1)
    cohort_speakers: int = Field(default=100, ge=1)
    cohort_recordings: int = Field(default=8, ge=1)
    """At most this many of each cohort speaker."""


class NeighbourMatcher(Matcher[NeighbourSettings]):
    """A recording is one point per feature, and a model keeps a point for each recording.

    With D the mean distance from the probe to a speaker's k nearest points, the score is the log
    of the cohort speakers' mean D less the log of the claimed speaker's D. Where the model has
    fewer than k points, the cohort speakers are judged by as few.
    """

    scoring_settings = ("distance", "k", "cohort_speakers", "cohort_recordings")

    def probe(self, sample: Sample) -> Arrays:
        values = unit_values(sample, self.settings.analysis)
        return {"moments": moments([values[name] for name in AVERAGED[self.settings.family]])[None]}

    def pool(self, references: Sequence[Reference]) -> Arrays:
        return {"moments": np.concatenate(list(map(_recordings, references)))}

    def _learn_backend(self, background: Background, random: np.random.Generator) -> Arrays:
        speakers, counts = np.unique(background.speakers, return_counts=True)
        richest = speakers[np.lexsort((random.random(len(speakers)), -counts))]
        cohort = []
        for speaker in richest[: self.settings.cohort_speakers]:
            own = background.take(np.flatnonzero(background.speakers == speaker))
            rows = spread_over_speakers(own.sessions, self.settings.cohort_recordings, random)
            cohort.append(self.pool(own.take(rows).references)["moments"])
        return {"cohort": _padded(cohort)}

    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores:
        claimed = self._points(_padded(list(map(_recordings, models))))
        tested = self._points(np.stack([probe.arrays["moments"].sum(axis=0) for probe in probes]))
        columns = {
            name: self._column(claimed[name], tested[name], cohort, pairs)
            for name, cohort in self._points(self.backend_params["cohort"]).items()
        }
        return Scores(columns, dict.fromkeys(columns, "too few units or pauses show this feature"))

    def _points(self, sums: Floats) -> dict[str, Floats]:
        """Each feature's points, with (mean, deviation) or (rate,) on the last axis."""
        pairs = np.stack(mean_and_deviation(sums), axis=-1)
        points = dict(zip(AVERAGED[self.settings.family], np.moveaxis(pairs, -2, 0), strict=True))
        if self.settings.family == "prosody":
            counts = sums[..., -len(PAUSE_RATES) :, :1]
            total = counts.sum(axis=-2, keepdims=True)
            rates = np.where(total > 0, (counts + 0.5) / (total + 1.5), np.nan)
            points.update(zip(PAUSE_RATES, np.moveaxis(rates, -2, 0), strict=True))
        return points

    def _column(self, models: Floats, probes: Floats, cohort: Floats, pairs: Pairs) -> Floats:
        """Score one feature. The cohort's `known` points set its floors and its covariance."""
        known = cohort[~np.isnan(cohort[..., 0])]
        scores = np.full(len(pairs), np.nan)
        if len(known) < 3:
            return scores
        floor = _floor(self._distance(known, known[::-1], known))
        available = (~np.isnan(models[..., 0])).sum(axis=1)[pairs.model]
        for k in np.unique(np.minimum(available[available > 0], self.settings.k)):
            trials = np.flatnonzero(np.minimum(available, self.settings.k) == k)
            used, place = np.unique(pairs.probe[trials], return_inverse=True)
            typical, claimed = np.empty(len(used)), np.empty(len(pairs))
            for rows in _blocks(np.arange(len(used)), _PROBES_PER_BLOCK):
                by_speaker = self._nearest(probes[used[rows], None], cohort[None], known, k)
                typical[rows] = np.ma.masked_invalid(by_speaker).mean(axis=1).filled(np.nan)
            for rows in _blocks(trials, _TRIALS_PER_BLOCK):
                sides = probes[pairs.probe[rows]], models[pairs.model[rows]]
                claimed[rows] = self._nearest(*sides, known, k)
            scores[trials] = np.log(typical[place].clip(floor) / claimed[trials].clip(floor))
        return scores

    def _nearest(self, probes: Floats, speakers: Floats, known: Floats, k: int) -> Floats:
        """The mean of the k least distances; NaN for a speaker with fewer points."""
        found = self._distance(probes[..., None, :], speakers, known)
        return np.sort(found, axis=-1)[..., :k].mean(axis=-1)

    def _distance(self, first: Floats, second: Floats, known: Floats) -> Floats:
        if self.settings.distance == "euclidean":
            return euclidean(first, second)
        if self.settings.distance == "mahalanobis":
            covariance = np.atleast_2d(np.cov(known.T))
            covariance += np.diag(1e-6 * np.diag(covariance) + 1e-24)
            return mahalanobis(first, second, covariance)
        if known.shape[1] == 2:
            least = [-np.inf, _floor(known[:, 1])]
            first, second = np.maximum(first, least), np.maximum(second, least)
        printed = self.settings.distance == "kullback-leibler-printed"
        return kullback_leibler(first, second, as_printed=printed)


def _floor(typical: Floats) -> float:
    return max(_FLOOR * float(np.median(typical)), 1e-12)


def _recordings(model: Reference) -> Floats:
    """Return a model's moments by recording. Stretches that were joined count as one."""
    sums = model.arrays["moments"]
    return sums if model.condition.files > 1 else sums.sum(axis=0, keepdims=True)


def _padded(speakers: Sequence[Floats]) -> Floats:
    """Stack each speaker's (recordings, measures, 3), with empty recordings to fill up."""
    stacked = np.zeros((len(speakers), max(map(len, speakers)), *speakers[0].shape[1:]))
    for row, recordings in zip(stacked, speakers, strict=True):
        row[: len(recordings)] = recordings
    return stacked


def _blocks(rows: Ints, size: int) -> list[Ints]:
    return np.array_split(rows, 1 + len(rows) // size)


# The last axis of these arguments holds (mean, deviation), or one rate. The others broadcast.


def euclidean(first: Floats, second: Floats) -> Floats:
    return np.sqrt(((first - second) ** 2).sum(axis=-1))


def mahalanobis(first: Floats, second: Floats, covariance: Floats) -> Floats:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return euclidean(first @ whitening, second @ whitening)


def kullback_leibler(first: Floats, second: Floats, *, as_printed: bool = False) -> Floats:
    """The symmetrised divergence of two Gaussians (Eq. 3.3) or of two rates (Eq. 3.4).

    The thesis prints Eq. 3.3 with the half on the first term only; `as_printed` follows it.
    """
    if first.shape[-1] == 1:
        return ((first - second) * np.log(first / second))[..., 0]
    one, other = first[..., 1] ** 2, second[..., 1] ** 2
    means = (first[..., 0] - second[..., 0]) ** 2 * (1 / one + 1 / other)
    spreads = (one - other) ** 2 / (one * other)
    return means / 2 + (spreads if as_printed else spreads / 2)
