"""Back ends fitted fold by fold, so that every calibration score comes from unseen speakers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxfuse.evaluation.resampling import speaker_folds
from voxfuse.features.condition import quality_measures
from voxfuse.fusion.calibration import trial_terms
from voxfuse.io.scores import ScoreTable
from voxfuse.matchers.base import Background, Matcher, Pairs
from voxfuse.matchers.cohort import Cohort, CohortSettings
from voxfuse.matchers.packing import pack, unpack
from voxfuse.system.scorer import Scorer
from voxfuse.training.trials import TrialSide
from voxfuse.types import Floats, Ints, Progress

_GROUPS = 6


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Trials among `items`, with every matcher's columns."""

    items: Sequence[TrialSide]
    pairs: Pairs
    table: ScoreTable
    terms: Floats
    outlier_scores: dict[str, Floats]

    def sides(self, values: Sequence[Any]) -> tuple[Any, Any]:
        """Turn a value for each item into the model's and the probe's for each trial."""
        by_item = np.asarray(values)
        return by_item[self.pairs.model], by_item[self.pairs.probe]


def fit_scorer(
    matchers: Mapping[str, Matcher[Any]],
    cohorts: Mapping[str, CohortSettings],
    items: Sequence[TrialSide],
    *,
    seed: int,
) -> Scorer:
    fitted = {
        name: matcher.fit_backend(_background(name, items), seed=seed)
        for name, matcher in matchers.items()
    }
    chosen = {
        name: Cohort.choose(cohorts[name], matcher, _background(name, _whole(items)), seed=seed)
        for name, matcher in matchers.items()
        if name in cohorts
    }
    return Scorer(fitted, chosen)


def adapt_scorer(parent: Scorer, items: Sequence[TrialSide], *, seed: int) -> Scorer:
    """Move the back ends towards these speakers, and add their recordings to each cohort."""
    matchers = {
        name: matcher.adapt_backend(_background(name, items), seed=seed)
        for name, matcher in parent.matchers.items()
    }
    cohorts = {}
    for name, cohort in parent.cohorts.items():
        whole = _background(name, _whole(items))
        chosen = Cohort.choose(cohort.settings, matchers[name], whole, seed=seed)
        # The voices that a network comes with follow these, and the parent has them already.
        added = unpack(chosen.arrays)[: min(len(whole.references), cohort.settings.size)]
        cohorts[name] = Cohort(cohort.settings, pack([*added, *unpack(cohort.arrays)]))
    return replace(parent, matchers=matchers, cohorts=cohorts)


def _whole(items: Sequence[TrialSide]) -> list[TrialSide]:
    return [item for item in items if item.length == "whole"]


def _background(matcher: str, items: Sequence[TrialSide]) -> Background:
    speakers, sessions = np.array([(item.speaker, item.session) for item in items]).T
    return Background([item.voiceprint.for_matcher(matcher) for item in items], speakers, sessions)


def score_held_out(
    fit: Callable[[Sequence[TrialSide]], Scorer],
    background: Sequence[TrialSide],
    items: Sequence[TrialSide],
    pairs: Pairs,
    *,
    seed: int,
    progress: Progress,
) -> HeldOut:
    """Score each trial with what `fit` makes of the `background` without its speakers."""
    speakers: Ints = np.array([item.speaker for item in items])
    left, right = speakers[pairs.model], speakers[pairs.probe]
    table = ScoreTable.of(
        {},
        left == right,
        source="the corpus",
        enrolment_speakers=left.astype(str),
        probe_speakers=right.astype(str),
    )
    voiceprints = [item.voiceprint for item in items]
    columns: dict[str, Floats] = {}
    outlier_scores: dict[str, list[Floats]] = {}
    folds = speaker_folds(table, groups=_GROUPS, seed=seed)
    for done, fold in enumerate(folds, 1):
        tested = set(np.union1d(left[fold.test], right[fold.test]).tolist())
        others = [item for item in background if item.speaker not in tested]
        scorer = fit(others)
        own = Pairs(pairs.model[fold.test], pairs.probe[fold.test])
        for name, values in scorer.score(voiceprints, voiceprints, own).columns.items():
            columns.setdefault(name, np.empty(len(pairs)))[fold.test] = values
        unseen = [voiceprints[at] for at in np.unique(own.probe)]
        for name, values in scorer.outlier_scores(unseen).items():
            outlier_scores.setdefault(name, []).append(values)
        progress("Scoring held-out speakers", done, len(folds))
    described = quality_measures([voiceprint.condition for voiceprint in voiceprints])
    return HeldOut(
        items,
        pairs,
        table.with_columns(columns),
        trial_terms(described[pairs.model], described[pairs.probe]),
        {name: np.concatenate(parts) for name, parts in outlier_scores.items()},
    )
