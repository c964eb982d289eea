"""From pairs of voiceprints to named score columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxfuse.features.speech.condition import as_rows, quality_measures
from voxfuse.fusion.calibration import trial_terms
from voxfuse.matchers.base import Matcher, Pairs, Roster, Scores
from voxfuse.matchers.cohort import Cohort
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Ints

RAW = "raw:"
"""Marks the columns of a matcher with a cohort as they were before normalisation."""
_TILE = 1500
"""How many models, and how many probes, are scored at a time."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """The matchers with their back ends and cohorts."""

    matchers: Mapping[str, Matcher[Any]]
    cohorts: Mapping[str, Cohort]

    def score(
        self, models: Sequence[Voiceprint], probes: Sequence[Voiceprint], pairs: Pairs
    ) -> Scores:
        """Return the columns of every matcher, each named `MATCHER.COLUMN`."""
        columns: dict[str, Floats] = {}
        reasons: dict[str, str] = {}
        for rows in tiles(pairs):
            left, model = np.unique(pairs.model[rows], return_inverse=True)
            right, probe = np.unique(pairs.probe[rows], return_inverse=True)
            tile = [models[at] for at in left], [probes[at] for at in right], Pairs(model, probe)
            for prefix, scores in self._score_tile(*tile):
                for name, values in scores.columns.items():
                    if prefix + name not in columns:
                        columns[prefix + name] = np.empty(len(pairs))
                    columns[prefix + name][rows] = values
                reasons |= {prefix + name: reason for name, reason in scores.reasons.items()}
        return Scores(columns, reasons)

    def outlier_scores(self, voiceprints: Sequence[Voiceprint]) -> dict[str, Floats]:
        """Return, by measure, how unlike ordinary, good speech each recording is."""
        _, bandwidth, snr, _ = as_rows([one.condition for one in voiceprints]).T
        found = {"bandwidth": -np.log(bandwidth), "noise": -snr}
        for name, matcher in self.matchers.items():
            own = matcher.outlier_scores([one.for_matcher(name) for one in voiceprints])
            found |= {measure.format(name): values for measure, values in own.items()}
        return found

    def _score_tile(
        self, models: list[Voiceprint], probes: list[Voiceprint], pairs: Pairs
    ) -> Iterator[tuple[str, Scores]]:
        for name, matcher in self.matchers.items():
            left, right = (Roster(v.for_matcher(name) for v in side) for side in (models, probes))
            scores = matcher.score(left, right, pairs)
            if name in self.cohorts:
                yield f"{RAW}{name}.", scores
                scores = self.cohorts[name].normalise(scores, matcher, left, right, pairs)
            yield f"{name}.", scores


def condition_terms(
    matchers: Mapping[str, Matcher[Any]],
    models: Sequence[Voiceprint],
    probes: Sequence[Voiceprint],
    pairs: Pairs,
) -> Floats:
    """Return the (trials, terms) on which the calibration depends: quality, and then style."""
    left, right = (quality_measures([one.condition for one in side]) for side in (models, probes))
    style = style_terms(matchers, models, probes, pairs)
    return np.column_stack([trial_terms(left[pairs.model], right[pairs.probe]), *style.values()])


def style_terms(
    matchers: Mapping[str, Matcher[Any]],
    models: Sequence[Voiceprint],
    probes: Sequence[Voiceprint],
    pairs: Pairs,
) -> dict[str, Floats]:
    """Return by name what the matchers tell of each pair's style. Most of them tell nothing."""
    terms: dict[str, Floats] = {}
    for name, matcher in matchers.items():
        known, questioned = ([one.for_matcher(name) for one in side] for side in (models, probes))
        terms |= matcher.terms(known, questioned, pairs)
    return terms


def tiles(pairs: Pairs) -> list[Ints]:
    """Group the rows so that each group names few enough models and probes to hold at once."""
    model, probe = (
        np.unique(side, return_inverse=True)[1] // _TILE for side in (pairs.model, pairs.probe)
    )
    keys = model * (probe.max() + 1) + probe
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
