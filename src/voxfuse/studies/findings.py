"""What a study returns: tables of estimates beside the published figures, and plots."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Literal, TypeVar

import numpy as np
from scipy.special import betaincinv, stdtrit

from voxfuse.evaluation.metrics import eer
from voxfuse.evaluation.resampling import Interval, find_speakers, resample
from voxfuse.io.scores import ScoreTable
from voxfuse.reports.sections import Section
from voxfuse.types import Bools, Floats, Ints, Strings

THESIS = 'Farrús, "Fusing prosodic and acoustic information for speaker recognition"'
REPLICATES = 300
_TAIL = 0.025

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
        """`draws` holds the measured value, and then its bootstrap replicates.

        Replicates that do not vary, as when no trial is an error, give no interval.
        """
        interval = Interval.of(draws[1:])
        if interval.low == interval.high:
            return cls(float(draws[0]), published=published)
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
class TablePlot:
    """Draws each column of estimates against the rows' first cells, as bars or as a line."""

    name: str
    title: str
    table: Table
    axis: str
    kind: Literal["bars", "gains"] = "bars"


Plot = DetPlot | TablePlot


@dataclass(frozen=True, eq=False)
class Findings:
    """The result of a study. `findings["table-3.1"]` is the table of that name."""

    title: str
    facts: Mapping[str, str]
    """The data and settings, and how they differ from the paper's."""
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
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
    outcomes: Bools | Floats,
    groups: Ints | Strings,
    *,
    trials: int | None = None,
    published: float = math.nan,
) -> Estimate:
    """Return the share of true outcomes. `groups` names the speaker or listener of each.

    The interval is Clopper and Pearson's on the effective number of trials, which is smaller
    where the groups differ or are few (Korn and Graubard, "Confidence intervals for proportions
    with small expected number of positive counts estimated from survey data"). If each outcome is
    itself a share, `trials` is the number of trials behind them all. One group gives no interval.
    """
    rate, variance, freedom = _grouped_mean(outcomes, groups)
    if not freedom:
        return Estimate(rate, published=published)
    trials = trials or len(outcomes)
    design_effect = variance * (trials - 1) / (rate * (1 - rate)) if 0 < rate < 1 else 1.0
    few_groups = (stdtrit(freedom, _TAIL) / stdtrit(trials - 1, _TAIL)) ** 2
    effective = trials / max(design_effect, 1.0) / few_groups
    true, false = effective * rate, effective * (1 - rate)
    low = betaincinv(true, false + 1, _TAIL) if true else 0.0
    high = betaincinv(true + 1, false, 1 - _TAIL) if false else 1.0
    return Estimate(rate, float(low), float(high), published)


def mean_estimate(
    values: Floats, groups: Ints | Strings, *, published: float = math.nan
) -> Estimate:
    """Return the mean, with Student's interval over the groups if their means differ."""
    mean, variance, freedom = _grouped_mean(values, groups)
    margin = float(stdtrit(freedom, 1 - _TAIL)) * math.sqrt(variance) if variance else math.nan
    return Estimate(mean, mean - margin, mean + margin, published)


def _grouped_mean(values: Bools | Floats, groups: Ints | Strings) -> tuple[float, float, int]:
    """Return the mean, its variance over samples of groups, and the degrees of freedom."""
    if not len(values):
        return math.nan, 0.0, 0
    mean = float(np.mean(values))
    residuals = np.bincount(np.unique(groups, return_inverse=True)[1], values - mean)
    freedom = len(residuals) - 1
    variance = residuals @ residuals / len(values) ** 2 * (1 + 1 / freedom) if freedom else 0.0
    return mean, float(variance), freedom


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
