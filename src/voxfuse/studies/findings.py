"""What a study returns: tables of estimates beside the published figures, and plots."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Literal, TypeVar

import numpy as np

from voxfuse.evaluation.metrics import eer
from voxfuse.evaluation.resampling import Interval, find_speakers, resample
from voxfuse.io.scores import ScoreTable
from voxfuse.reports.sections import Section
from voxfuse.types import Floats, Ints, Strings

THESIS = 'Farrús, "Fusing prosodic and acoustic information for speaker recognition"'
REPLICATES = 300

_System = TypeVar("_System")


@dataclass(frozen=True)
class Estimate:
    """A measured value with its 95% interval over speakers. NaN marks an absent part."""

    value: float
    low: float = math.nan
    high: float = math.nan
    published: float = math.nan
    unit: Literal["fraction", "number"] = "fraction"
    """A fraction is shown as a percentage."""

    @classmethod
    def of(cls, draws: Floats, *, published: float = math.nan) -> "Estimate":
        """`draws` holds the measured value, and then its bootstrap replicates."""
        interval = Interval.of(draws[1:])
        return cls(float(draws[0]), interval.low, interval.high, published)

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
    """The result of a study. `findings["table-3.1"]` is the table of that name."""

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


def eer_draws(table: ScoreTable, scores: Floats) -> Floats:
    """Return the EER of `scores` on the table's trials, and then its replicates over speakers.

    The draws depend only on the table, so differences between two systems are paired.
    """
    scores = rejecting_missing(scores)
    draws = resample(scores, table.is_target, find_speakers(table), count=REPLICATES)
    return np.append(eer(scores, table.is_target), draws["eer"])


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
    mean = sums.sum() / counts.sum()
    return Estimate.of(np.append(mean, replicates if len(counts) > 1 else []), published=published)


def rejecting_missing(scores: Floats) -> Floats:
    """Give each missing score a value below all others, so that its trial is rejected."""
    return np.where(np.isnan(scores), np.nanmin(scores, initial=0) - 1, scores)


def paired_gain(
    groups: Sequence[Sequence[_System]],
    rates: Callable[[_System], Floats],
    published: Callable[[_System], float],
    *,
    decimals: int,
) -> Estimate:
    """Return how far the first group's mean EER is below the second's, of systems that have one."""
    groups = [[system for system in group if not np.isnan(rates(system)[0])] for group in groups]
    if not all(groups):
        return Estimate(math.nan)
    better, worse = (np.mean(list(map(rates, group)), axis=0) for group in groups)
    printed = fmean(map(published, groups[1])) - fmean(map(published, groups[0]))
    return Estimate.of(worse - better, published=round(printed, decimals))


def verdict(claim: str, gain: Estimate, *, margin: float) -> str:
    """Test a claim that a gain is positive or, if it ends in "are alike", within `margin` of 0."""
    least, most = (-margin, margin) if claim.endswith("are alike") else (0.0, math.inf)
    if least < gain.low and gain.high < most:
        return "holds"
    return "does not hold" if gain.high < least or gain.low > most else "inconclusive"
