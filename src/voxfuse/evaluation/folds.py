"""Cross-validation in which no model has seen either speaker of a trial that it scores."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.speakers import find_speakers
from voxfuse.io.scores.table import ScoreTable
from voxfuse.types import Bools, Ints


class TooFewSpeakersError(InputError):
    """A fold would have nothing of one class to train on."""


@dataclass(frozen=True, eq=False)
class Fold:
    train: Bools
    test: Bools


def deal_speakers(weights: Ints, *, groups: int, seed: int = 0) -> Ints:
    """A group for each speaker, dealt in turn from the heaviest down, with ties at random."""
    shuffled = np.random.default_rng(seed).permutation(len(weights))
    order = shuffled[np.argsort(-weights[shuffled], kind="stable")]
    return np.argsort(order) % groups


def speaker_folds(table: ScoreTable, *, groups: int = 5, seed: int = 0) -> list[Fold]:
    """Folds whose test sets hold every trial exactly once.

    Speakers are dealt into groups with similar numbers of target trials. A nontarget trial can
    span two groups, so each fold leaves out a pair of them: 10 folds for 5 groups. Where only one
    side's speaker is known, each fold leaves out one group.
    """
    speakers, is_target = find_speakers(table), table.is_target
    weights = np.bincount(speakers.enrolment[is_target], minlength=speakers.count)
    group = deal_speakers(weights, groups=groups, seed=seed)
    left, right = group[speakers.enrolment], group[speakers.probe]
    groups = min(groups, speakers.count)
    if (left == right).all():
        folds = [Fold(left != one, left == one) for one in range(groups)]
    else:
        turn = np.random.default_rng(seed).integers(1, groups, len(table))
        partner = np.where(left == right, (left + turn) % groups, right)
        folds = [
            Fold(
                ~np.isin(left, pair) & ~np.isin(right, pair),
                np.isin(left, pair) & np.isin(partner, pair),
            )
            for pair in combinations(range(groups), 2)
        ]
    folds = [fold for fold in folds if fold.test.any()]
    if any(is_target[fold.train].all() or not is_target[fold.train].any() for fold in folds):
        raise TooFewSpeakersError(
            f"{table.source}: too few {speakers.unit} ({speakers.count}) to cross-validate: "
            "each fold must leave both target and nontarget trials to train on"
        )
    return folds
