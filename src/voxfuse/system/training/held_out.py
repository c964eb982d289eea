"""Back ends fitted fold by fold, so that every calibration score comes from unseen speakers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxfuse.evaluation.folds import speaker_folds
from voxfuse.features.condition import traits
from voxfuse.fusion.calibration import trial_terms
from voxfuse.io.scores import ScoreTable
from voxfuse.matchers.base import Background, Matcher, Pairs
from voxfuse.matchers.cohort import Cohort, CohortSettings
from voxfuse.system.scorer import Scorer
from voxfuse.system.training.trials import Item
from voxfuse.types import Floats, Ints, Progress

_GROUPS = 6


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Trials among `items`, with every matcher's columns."""

    items: Sequence[Item]
    pairs: Pairs
    table: ScoreTable
    terms: Floats
    strangeness: dict[str, Floats]

    def sides(self, values: Sequence[Any]) -> tuple[Any, Any]:
        """Turn a value for each item into the model's and the probe's for each trial."""
        by_item = np.asarray(values)
        return by_item[self.pairs.model], by_item[self.pairs.probe]


def fit_scorer(
    matchers: Mapping[str, Matcher[Any]],
    cohorts: Mapping[str, CohortSettings],
    items: Sequence[Item],
    *,
    seed: int,
) -> Scorer:
    speakers, sessions = np.array([(item.speaker, item.session) for item in items]).T
    whole = np.flatnonzero([item.length == "whole" for item in items])
    fitted, chosen = {}, {}
    for name, matcher in matchers.items():
        references = [item.voiceprint.for_matcher(name) for item in items]
        background = Background(references, speakers, sessions)
        fitted[name] = matcher.fit_back(background, seed=seed)
        if name in cohorts:
            chosen[name] = Cohort.choose(cohorts[name], matcher, background.take(whole), seed=seed)
    return Scorer(fitted, chosen)


def score_held_out(
    matchers: Mapping[str, Matcher[Any]],
    cohorts: Mapping[str, CohortSettings],
    background: Sequence[Item],
    items: Sequence[Item],
    pairs: Pairs,
    *,
    seed: int,
    progress: Progress,
) -> HeldOut:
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
    strangeness: dict[str, list[Floats]] = {}
    folds = speaker_folds(table, groups=_GROUPS, seed=seed)
    for done, fold in enumerate(folds, 1):
        tested = set(np.union1d(left[fold.test], right[fold.test]).tolist())
        others = [item for item in background if item.speaker not in tested]
        scorer = fit_scorer(matchers, cohorts, others, seed=seed)
        own = Pairs(pairs.model[fold.test], pairs.probe[fold.test])
        for name, values in scorer.score(voiceprints, voiceprints, own).columns.items():
            columns.setdefault(name, np.empty(len(pairs)))[fold.test] = values
        unseen = [voiceprints[at] for at in np.unique(own.probe)]
        for name, values in scorer.strangeness(unseen).items():
            strangeness.setdefault(name, []).append(values)
        progress("Scoring held-out speakers", done, len(folds))
    described = traits([voiceprint.condition for voiceprint in voiceprints])
    return HeldOut(
        items,
        pairs,
        table.with_columns(columns),
        trial_terms(described[pairs.model], described[pairs.probe]),
        {name: np.concatenate(parts) for name, parts in strangeness.items()},
    )
