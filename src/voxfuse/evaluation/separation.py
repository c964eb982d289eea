"""How well each feature or score column tells speakers apart by itself."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxfuse.evaluation.curves import DetCurve
from voxfuse.io.labels import Label
from voxfuse.io.scores.table import ScoreTable, number_names
from voxfuse.types import Floats, Ints


@dataclass(frozen=True)
class ColumnSummary:
    """A column over the labelled trials that have it; NaN where those lack a class."""

    missing: int
    eer: float = math.nan
    min_cllr: float = math.nan
    f_ratio: float = math.nan
    """Between targets and nontargets."""
    sasv_eer: float = math.nan
    """Against nontargets and spoofs, if there are spoofs."""


def summarise_columns(table: ScoreTable) -> dict[str, ColumnSummary]:
    return {name: _summarise(scores, table.labels) for name, scores in table.columns.items()}


def _summarise(scores: Floats, labels: Ints) -> ColumnSummary:
    missing = int(np.isnan(scores[labels != Label.UNKNOWN]).sum())
    target, nontarget, spoof = (
        (labels == label) & ~np.isnan(scores)
        for label in (Label.TARGET, Label.NONTARGET, Label.SPOOF)
    )
    if not target.any() or not (nontarget | spoof).any():
        return ColumnSummary(missing)
    every, plain = target | nontarget | spoof, target | (nontarget if nontarget.any() else spoof)
    sasv_eer = DetCurve.of(scores[every], target[every]).eer if spoof.any() else math.nan
    ratio = f_ratio(scores[plain], target[plain])
    curve = DetCurve.of(scores[plain], target[plain])
    return ColumnSummary(missing, curve.eer, curve.min_cllr, ratio, sasv_eer)


def f_ratio(values: Floats, groups: NDArray[Any]) -> float:
    """The variance of the groups' means over their mean variance (Farrús's thesis, Eq. 2.1).

    Missing values, and groups left with fewer than two, are passed over. NaN without two groups.
    """
    present = ~np.isnan(values)
    values, groups = values[present], groups[present]
    group = groups.astype(np.int8) if groups.dtype == bool else number_names(groups)[0][0]
    sizes = np.bincount(group)
    kept = sizes > 1
    if kept.sum() < 2:
        return np.nan
    means = np.bincount(group, values) / np.maximum(sizes, 1)
    variances = np.bincount(group, (values - means[group]) ** 2)[kept] / (sizes[kept] - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(means[kept].var(ddof=1) / variances.mean())
