"""Bootstrap intervals and cross-validation folds over speakers.

Trials that share a voice are not independent, so the speaker is the unit of both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DEFAULT_COST, Cost, DetCurve, checked_trials, cost_in_bits
from voxfuse.io.scores import Names, ScoreTable, number_names
from voxfuse.io.scores.labels import Label
from voxfuse.types import Bools, Floats, Ints

_CONTRADICTIONS_ALLOWED = 0.01


@dataclass(frozen=True, eq=False)
class Speakers:
    """The speaker number of each side of each trial. An unknown probe has its enrolment's."""

    enrolment: Ints
    probe: Ints
    unit: Literal["speakers", "linked speakers", "enrolled speakers", "enrolments", "trials"]

    @property
    def count(self) -> int:
        return int(max(self.enrolment.max(initial=-1), self.probe.max(initial=-1))) + 1


def find_speakers(table: ScoreTable) -> Speakers:
    """Number the speakers by their ids, or else by the names that target trials link."""
    if table.enrolment_speakers is not None and table.probe_speakers is not None:
        (enrolment, probe), _ = number_names(table.enrolment_speakers, table.probe_speakers)
        return Speakers(enrolment, probe, "speakers")
    if table.users is None:
        trials = np.arange(len(table), dtype=np.int32)
        return Speakers(trials, trials, "trials")
    if table.probes is not None and (linked := _linked(table.users, table.probes, table.labels)):
        return linked
    (users,), _ = number_names(table.users)
    named = table.enrolment_speakers is not None
    return Speakers(users, users, "enrolled speakers" if named else "enrolments")


def _linked(users: Names, probes: Names, labels: Ints) -> Speakers | None:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    (left, right), names = number_names(users, probes)
    same, different = labels == Label.TARGET, labels == Label.NONTARGET
    size = 2 * len(names)
    # A name on both sides is one recording, unless that puts nontargets within one speaker.
    for sided in right, right + len(names):
        links = coo_array((np.ones(same.sum(), bool), (left[same], sided[same])), (size, size))
        _, speaker = connected_components(links, directed=False)
        enrolment, probe = speaker[left], speaker[sided]
        if ((enrolment == probe) & different).sum() <= _CONTRADICTIONS_ALLOWED * different.sum():
            enrolled = np.zeros(size, bool)
            enrolled[enrolment] = True
            probe = np.where(enrolled[probe], probe, enrolment)
            number = np.cumsum(enrolled, dtype=np.int32) - 1
            return Speakers(number[enrolment], number[probe], "linked speakers")
    return None


MEASURES = ("eer", "min_dcf", "actual_dcf", "cllr", "min_cllr")
_MOST_UNITS = 5_000
_EDGES_PER_CLASS = 1_000
_CELLS_PER_CHUNK = 250_000


@dataclass(frozen=True)
class Interval:
    """The central 95% of the replicates; NaN when there are none."""

    low: float
    high: float

    @classmethod
    def of(cls, replicates: Floats) -> "Interval":
        if not len(replicates):
            return cls(np.nan, np.nan)
        return cls(*np.quantile(replicates, [0.025, 0.975]).tolist())


def intervals(table: ScoreTable, column: str, *, replicates: int = 1000) -> dict[str, Interval]:
    """An interval for each of `MEASURES`. Cllr and the actual DCF read the column as log10 LRs."""
    drawn = resample(table.columns[column], table.is_target, find_speakers(table), count=replicates)
    return {name: Interval.of(values) for name, values in drawn.items()}


def paired_p_value(differences: Floats) -> float:
    """Return the two-sided p-value that paired replicate differences are centred on 0."""
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    return float(min(1.0, 2 * (rarer + 1) / (len(differences) + 1)))


def resample(
    log10_lr: Floats,
    is_target: Bools,
    speakers: Speakers,
    *,
    cost: Cost = DEFAULT_COST,
    count: int = 1000,
) -> dict[str, Floats]:
    """Each of `MEASURES` on `count` draws of the speakers with replacement.

    A trial counts as often as its speaker was drawn, or the product for two speakers. The draws
    depend only on `speakers`, so the replicates of two systems are paired. Draws that
    lack a class are left out. Scores are pooled into at most 2,001 bins, finest in the tails, so
    the time is linear in the trials; Cllr and the actual DCF are exact.
    """
    from scipy.sparse import csc_array

    log10_lr, is_target = checked_trials(log10_lr, is_target)
    edges = _bin_edges(log10_lr, is_target, cost.log10_lr_threshold)
    rng = np.random.default_rng(0)
    units = min(speakers.count, _MOST_UNITS)
    unit = rng.permutation(speakers.count) % units  # Beyond the limit, speakers are drawn in sets.
    draws = rng.multinomial(units, np.full(units, 1 / units), count).T
    draws = np.ascontiguousarray(np.vstack([draws, np.ones(count)]), np.float32)
    # One tally per pair of speakers: the trials in each bin of each class, then each class's bits.
    left, right = unit[speakers.enrolment], unit[speakers.probe]
    higher = np.where(left == right, units, np.maximum(left, right))
    pair = np.minimum(left, right) * (units + 1) + higher
    del left, right, higher
    order = np.argsort(pair)
    totals = np.zeros((2 * len(edges) + 2, count))
    for rows in np.array_split(order, len(order) // _CELLS_PER_CHUNK + 1):
        pairs, column = np.unique(pair[rows], return_inverse=True)
        scores, kind = log10_lr[rows], is_target[rows]
        cell = 2 * (np.searchsorted(edges, scores, side="right") - 1) + kind
        values = np.r_[np.ones(len(rows)), cost_in_bits(scores, kind)]
        places = np.r_[cell, 2 * len(edges) + kind], np.r_[column, column]
        tally = csc_array((values, places), (len(totals), len(pairs)))
        for start in range(0, len(pairs), 4_000):
            first, second = np.divmod(pairs[start : start + 4_000], units + 1)
            totals += tally[:, start : start + 4_000] @ (draws[first] * draws[second])
    measured = []
    for total in totals.T:
        nontargets, targets = total[:-2:2], total[1:-2:2]
        if targets.any() and nontargets.any():
            seen = targets + nontargets > 0
            cllr = (total[-2] / nontargets.sum() + total[-1] / targets.sum()) / 2
            curve = DetCurve(edges[seen], targets[seen], nontargets[seen])
            measured.append(measures(curve, cllr, cost))
    return dict(zip(MEASURES, np.reshape(measured, (-1, len(MEASURES))).T, strict=True))


def _bin_edges(scores: Floats, is_target: Bools, threshold: float) -> Floats:
    edges = [np.array([threshold])]
    for part in np.sort(scores[is_target]), np.sort(scores[~is_target]):
        if len(part) > _EDGES_PER_CLASS:
            odds = np.geomspace(1 / len(part), len(part), _EDGES_PER_CLASS)
            part = part[(odds / (1 + odds) * len(part)).astype(int)]
        edges.append(part)
    return np.unique(np.concatenate(edges))


def measures(curve: DetCurve, cllr: float, cost: Cost) -> tuple[float, ...]:
    """Return `MEASURES` for a curve of log10 likelihood ratios whose Cllr is known."""
    actual_dcf = curve.dcf(cost.log10_lr_threshold, cost)
    return curve.eer, curve.min_dcf(cost), actual_dcf, cllr, curve.min_cllr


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


def pairs_of_groups(
    left: Ints, right: Ints, groups: Sequence[int], *, seed: int = 0
) -> dict[tuple[int, int], Bools]:
    """Share the trials among the pairs of `groups`, given the group of each side's speaker.

    `groups` are in rising order. A trial within one group goes to one of its pairs at random, and
    a trial with a speaker outside the groups goes to none.
    """
    turn = np.random.default_rng(seed).integers(1, len(groups), len(left))
    other = np.take(groups, np.searchsorted(groups, left) + turn, mode="wrap")
    partner = np.where(left == right, other, right)
    return {pair: np.isin(left, pair) & np.isin(partner, pair) for pair in combinations(groups, 2)}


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
        folds = [Fold(left != held_out, left == held_out) for held_out in range(groups)]
    else:
        folds = [
            Fold(~np.isin(left, pair) & ~np.isin(right, pair), rows)
            for pair, rows in pairs_of_groups(left, right, range(groups), seed=seed).items()
        ]
    folds = [fold for fold in folds if fold.test.any()]
    if any(is_target[fold.train].all() or not is_target[fold.train].any() for fold in folds):
        raise TooFewSpeakersError(
            f"{table.source}: too few {speakers.unit} ({speakers.count}) to cross-validate: "
            "each fold must leave both target and nontarget trials to train on"
        )
    return folds
