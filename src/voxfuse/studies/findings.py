"""What a study returns: tables of estimates with the published figures beside them, and plots."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from voxfuse.evaluation.metrics import eer
from voxfuse.evaluation.resampling import Interval, find_speakers, resample
from voxfuse.io.scores import ScoreTable
from voxfuse.reports.sections import Section
from voxfuse.types import Floats, Ints, Strings


@dataclass(frozen=True)
class Estimate:
    """A measured value with its 95% interval over speakers. NaN stands for "none"."""

    value: float
    low: float = math.nan
    high: float = math.nan
    published: float = math.nan
    unit: Literal["fraction", "number"] = "fraction"
    """A fraction is shown as a percentage."""

    @classmethod
    def of(
        cls,
        value: float,
        replicates: Floats,
        *,
        published: float = math.nan,
        unit: Literal["fraction", "number"] = "fraction",
    ) -> "Estimate":
        interval = Interval.of(replicates)
        return cls(float(value), interval.low, interval.high, published, unit)

    def __str__(self) -> str:
        scale, sign = (100, "%") if self.unit == "fraction" else (1, "")
        text = "-" if math.isnan(self.value) else f"{scale * self.value:.2f}{sign}"
        if not math.isnan(self.low):
            text += f" ({scale * self.low:.2f} to {scale * self.high:.2f})"
        if not math.isnan(self.published):
            text += f" [{scale * self.published:.6g}{sign}]"
        return text


Cell = str | int | Estimate


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its CSV file, such as `table-3.1`."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def section(self) -> Section:
        rows = [list(map(str, row)) for row in self.rows]
        return Section(self.title, self.header, rows, self.notes)


@dataclass(frozen=True, eq=False)
class DetPlot:
    name: str
    """The stem of its PNG file."""
    title: str
    scores: ScoreTable
    """Up to seven columns, each drawn as a curve; the first is bold."""


@dataclass(frozen=True, eq=False)
class BarPlot:
    name: str
    title: str
    table: Table
    """A group of bars for each row, named by its first cell, and a bar for each estimate."""
    axis: str


@dataclass(frozen=True, eq=False)
class Findings:
    title: str
    facts: Mapping[str, str]
    """The data and settings, and how they differ from the paper's."""
    tables: Sequence[Table]
    plots: Sequence[DetPlot | BarPlot] = ()
    warnings: Sequence[str] = ()
    scores: Mapping[str, ScoreTable] = field(default_factory=dict)
    """By the stem of the CSV file that each is written to, for `metrics` and `fuse`."""

    def __getitem__(self, name: str) -> Table:
        return {table.name: table for table in self.tables}[name]

    def document(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "facts": dict(self.facts),
            "tables": {table.name: asdict(table) for table in self.tables},
            "warnings": list(self.warnings),
        }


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
