"""Back ends fitted fold by fold, so that every calibration score comes from unseen speakers."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from voxfuse.evaluation.resampling import Fold, speaker_folds
from voxfuse.io.scores import ScoreTable
from voxfuse.matchers.base import Background, Matcher, Pairs
from voxfuse.matchers.cohort import Cohort, CohortSettings
from voxfuse.matchers.packing import pack, unpack
from voxfuse.matchers.style import SHARED_STYLES
from voxfuse.system.scorer import Scorer, condition_terms, style_terms
from voxfuse.training.plan import Plan
from voxfuse.training.trials import STYLES, TrialSide
from voxfuse.types import Floats, Ints, Progress

_GROUPS = 6


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Trials among `sides`, with every matcher's columns."""

    sides: Sequence[TrialSide]
    pairs: Pairs
    corpora: Ints
    """The number of each trial's corpus."""
    table: ScoreTable
    terms: Floats
    speech_seconds: Floats
    """Of the shorter side."""
    shared_style: Floats
    """From 0 to 1, how far both sides whisper or have high voices."""
    outlier_scores: dict[str, Floats]

    @classmethod
    def unscored(
        cls,
        sides: Sequence[TrialSide],
        pairs: Pairs,
        plan: Plan,
        matchers: Mapping[str, Matcher[Any]],
    ) -> Self:
        """Return the trials with their labels and conditions, but no columns."""
        speakers: Ints = np.array([side.speaker for side in sides])
        left, right = speakers[pairs.model], speakers[pairs.probe]
        table = ScoreTable.of(
            {},
            left == right,
            source=plan.corpora[0].name,
            enrolment_speakers=left.astype(str),
            probe_speakers=right.astype(str),
        )
        voiceprints = [side.voiceprint for side in sides]
        terms = condition_terms(matchers, voiceprints, voiceprints, pairs)
        seconds = np.array([voiceprint.condition.speech_seconds for voiceprint in voiceprints])
        shorter = np.minimum(seconds[pairs.model], seconds[pairs.probe])
        style = style_terms(matchers, voiceprints, voiceprints, pairs)
        shared = np.sum([style.get(name, np.zeros(len(pairs))) for name in SHARED_STYLES], axis=0)
        corpora = np.array([speaker.corpus for speaker in plan.speakers])[left]
        return cls(sides, pairs, corpora, table, terms, shorter, shared, {})

    def by_trial(self, values: Sequence[Any]) -> tuple[Any, Any]:
        """Turn a value for each side into the model's and the probe's for each trial."""
        by_side = np.asarray(values)
        return by_side[self.pairs.model], by_side[self.pairs.probe]

    def folds(self, *, groups: int, seed: int = 0) -> list[Fold]:
        """Hold out the first corpus by groups of speakers, and each further corpus as a whole."""
        first, folds = self.corpora == 0, []
        for fold in speaker_folds(self.table.take(first), groups=groups, seed=seed):
            train, test = ~first, np.zeros_like(first)
            train[first], test[first] = fold.train, fold.test
            folds.append(Fold(train, test))
        further = np.unique(self.corpora[~first])
        return folds + [Fold(self.corpora != number, self.corpora == number) for number in further]


def fit_scorer(
    matchers: Mapping[str, Matcher[Any]],
    cohorts: Mapping[str, CohortSettings],
    sides: Sequence[TrialSide],
    *,
    seed: int,
) -> Scorer:
    """Fit the back ends and choose the cohorts.

    Only the cohorts take the simulated styles. A back end would learn from them to ignore pitch.
    """
    ordinary = [side for side in sides if side.channel not in STYLES]
    fitted = {
        name: matcher.fit_backend(_background(name, ordinary), seed=seed)
        for name, matcher in matchers.items()
    }
    chosen = {
        name: Cohort.choose(cohorts[name], matcher, _background(name, _uncut(sides)), seed=seed)
        for name, matcher in matchers.items()
        if name in cohorts
    }
    return Scorer(fitted, chosen)


def adapt_scorer(parent: Scorer, sides: Sequence[TrialSide], *, seed: int) -> Scorer:
    """Move the back ends towards these speakers, and add their recordings to each cohort."""
    matchers = {
        name: matcher.adapt_backend(_background(name, sides), seed=seed)
        for name, matcher in parent.matchers.items()
    }
    cohorts = {}
    for name, cohort in parent.cohorts.items():
        whole = _background(name, _uncut(sides))
        chosen = Cohort.choose(cohort.settings, matchers[name], whole, seed=seed)
        # The voices that a network comes with follow these, and the parent has them already.
        added = unpack(chosen.arrays)[: min(len(whole.references), cohort.settings.size)]
        cohorts[name] = Cohort(cohort.settings, pack([*added, *unpack(cohort.arrays)]))
    return replace(parent, matchers=matchers, cohorts=cohorts)


def _uncut(sides: Sequence[TrialSide]) -> list[TrialSide]:
    return [side for side in sides if side.length != "excerpt"]


def _background(matcher: str, sides: Sequence[TrialSide]) -> Background:
    speakers, sessions = np.array([(side.speaker, side.session) for side in sides]).T
    return Background([side.voiceprint.for_matcher(matcher) for side in sides], speakers, sessions)


def score_held_out(
    fit: Callable[[Sequence[TrialSide]], Scorer],
    background: Sequence[TrialSide],
    unscored: HeldOut,
    plan: Plan,
    *,
    seed: int,
    progress: Progress,
) -> HeldOut:
    """Score each trial with what `fit` makes of the `background` without its speakers.

    For a trial of a further corpus, that whole corpus is left out.
    """
    corpus_of = np.array([speaker.corpus for speaker in plan.speakers])
    sides, pairs = unscored.sides, unscored.pairs
    left, right = unscored.by_trial([side.speaker for side in sides])
    voiceprints = [side.voiceprint for side in sides]
    columns: dict[str, Floats] = defaultdict(lambda: np.empty(len(pairs)))
    outlier_scores = defaultdict(list)
    folds = unscored.folds(groups=_GROUPS, seed=seed)
    for done, fold in enumerate(folds, 1):
        left_out = np.isin(corpus_of, np.setdiff1d(unscored.corpora[fold.test], 0))
        left_out[left[fold.test]] = left_out[right[fold.test]] = True
        scorer = fit([side for side in background if not left_out[side.speaker]])
        tested = Pairs(pairs.model[fold.test], pairs.probe[fold.test])
        for name, values in scorer.score(voiceprints, voiceprints, tested).columns.items():
            columns[name][fold.test] = values
        probes = [voiceprints[row] for row in np.unique(tested.probe)]
        for name, values in scorer.outlier_scores(probes).items():
            outlier_scores[name].append(values)
        progress("Scoring held-out speakers", done, len(folds))
    joined = {name: np.concatenate(parts) for name, parts in outlier_scores.items()}
    table = unscored.table.with_columns(dict(columns))
    return replace(unscored, table=table, outlier_scores=joined)
