"""Error rates with intervals from resampling speakers."""

import math

import numpy as np

from voxfuse.evaluation.bootstrap import resample
from voxfuse.evaluation.metrics import eer
from voxfuse.evaluation.speakers import find_speakers
from voxfuse.io.scores.table import ScoreTable
from voxfuse.studies.findings import Estimate
from voxfuse.types import Floats, Ints, Strings

REPLICATES = 300


def eer_estimate(table: ScoreTable, column: str, *, published: float = math.nan) -> Estimate:
    """The EER of a column. Trials without a score count as rejected."""
    return Estimate.of(*_eers(table, column), published=published)


def eer_gain(table: ScoreTable, column: str, *, over: str, published: float = math.nan) -> Estimate:
    """By how much the EER of `column` is lower than that of `over`, on the same draws."""
    (ours, our_draws), (theirs, their_draws) = _eers(table, column), _eers(table, over)
    return Estimate.of(theirs - ours, their_draws - our_draws, published=published)


def rate_estimate(
    values: Floats, groups: Ints | Strings, *, published: float = math.nan
) -> Estimate:
    """The mean of `values`, such as one flag per test. `groups` names the speaker of each."""
    if not len(values):
        return Estimate(math.nan, published=published)
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.bincount(group, np.asarray(values, float))
    draws = np.random.default_rng(0).integers(len(counts), size=(REPLICATES, len(counts)))
    replicates = sums[draws].sum(axis=1) / counts[draws].sum(axis=1)
    spread = replicates if len(counts) > 1 else replicates[:0]
    return Estimate.of(sums.sum() / counts.sum(), spread, published=published)


def rejecting_missing(scores: Floats) -> Floats:
    return np.where(np.isnan(scores), np.nanmin(scores, initial=0) - 1, scores)


def _eers(table: ScoreTable, column: str) -> tuple[float, Floats]:
    scores = rejecting_missing(table.columns[column])
    draws = resample(scores, table.is_target, find_speakers(table), count=REPLICATES)
    return eer(scores, table.is_target), draws["eer"]
