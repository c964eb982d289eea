"""What a study returns: tables of estimates with the published figures beside them, and plots."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from voxfuse.evaluation.bootstrap import Interval
from voxfuse.io.scores.table import ScoreTable
from voxfuse.reports.sections import Section
from voxfuse.types import Floats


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
