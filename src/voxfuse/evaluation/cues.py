"""The measures of each cue of a system, whose columns are base-10 log likelihood ratios."""

from dataclasses import dataclass

import numpy as np

from voxfuse.evaluation.metrics import cllr, eer, min_cllr, min_dcf
from voxfuse.evaluation.summary import measured_trials, without_spoofs
from voxfuse.io.scores.table import LOG10_LR, ScoreTable
from voxfuse.types import Bools, Floats


@dataclass(frozen=True)
class CueSummary:
    eer: float
    min_dcf: float
    cllr: float
    min_cllr: float
    missing: int
    """Trials on which the cue has no score. They count as a ratio of 1."""


def summarise_cues(table: ScoreTable) -> dict[str, CueSummary]:
    trials = without_spoofs(measured_trials(table, LOG10_LR))
    return {
        name: _summary(ratios, trials.is_target)
        for name, ratios in trials.columns.items()
        if name != LOG10_LR
    }


def _summary(ratios: Floats, is_target: Bools) -> CueSummary:
    trials = np.nan_to_num(ratios), is_target
    missing = int(np.isnan(ratios).sum())
    return CueSummary(eer(*trials), min_dcf(*trials), cllr(*trials), min_cllr(*trials), missing)
