"""A study's findings as a folder: a page, a CSV file for each table, and a PNG for each plot."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from voxfuse.io.score_files import write_scores
from voxfuse.io.tables import write_table
from voxfuse.io.text import FilePath
from voxfuse.reports.page import save_figure, svg, write_page
from voxfuse.reports.score_plots import ScorePlots
from voxfuse.studies.findings import BarPlot, DetPlot, Estimate, Findings, Table

REPORT = "report.html"
_LEGEND = "measured value (95% interval) [published value]"


def write_findings(findings: Findings, out: FilePath) -> None:
    """Write `report.html`, a CSV file for each table and a PNG for each plot into the folder `out`.

    Examples:
        >>> rates = Table("rates", "Error rates", ["system", "EER"], [["GMM-UBM", Estimate(0.1)]])
        >>> write_findings(Findings("A study", {}, [rates]), "results")
        >>> Path("results/rates.csv").read_text().split()
        ['system,EER', 'GMM-UBM,0.1']
    """
    out = Path(out)
    for table in findings.tables:
        columns = list(_columns(table))
        rows = zip(*(cells for _, cells in columns), strict=True)
        write_table(out / f"{table.name}.csv", [name for name, _ in columns], rows)
    for name, scores in findings.scores.items():
        write_scores(out / f"{name}.csv", scores)
    plots = []
    for plot in findings.plots:
        figure = _figure(plot)
        save_figure(figure, out / f"{plot.name}.png")
        plots.append((plot.title, svg(figure), ""))
    write_page(
        out / REPORT,
        "study.html",
        title=findings.title,
        facts={**findings.facts, "Cells": _LEGEND},
        warnings=findings.warnings,
        sections=[table.section() for table in findings.tables],
        plots=plots,
    )


def _columns(table: Table) -> Iterator[tuple[str, list[object]]]:
    """A column of estimates becomes up to four columns of numbers."""
    for column, name in enumerate(table.header):
        cells = [row[column] for row in table.rows]
        yield name, [cell.value if isinstance(cell, Estimate) else cell for cell in cells]
        for part in ("low", "high", "published"):
            values = [getattr(cell, part, np.nan) for cell in cells]
            if not np.isnan(values).all():
                yield f"{name} {part}", list(values)


def _figure(plot: DetPlot | BarPlot) -> Figure:
    figure = Figure(figsize=(5.6, 4.8), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(plot.title, parse_math=False, fontsize="medium", wrap=True)
    if isinstance(plot, DetPlot):
        ScorePlots(plot.scores, next(iter(plot.scores.columns)), "10").det(axes)
    else:
        _bars(axes, plot)
    return figure


def _bars(axes: Axes, plot: BarPlot) -> None:
    table, places = plot.table, np.arange(len(plot.table.rows))
    series = {
        name: [cell for row in table.rows if isinstance(cell := row[column], Estimate)]
        for column, name in enumerate(table.header)
        if all(isinstance(row[column], Estimate) for row in table.rows)
    }
    height = 0.8 / len(series)
    for column, (name, cells) in enumerate(series.items()):
        scale = 100 if cells[0].unit == "fraction" else 1
        value, low, high = scale * np.array([(c.value, c.low, c.high) for c in cells]).T
        spread = np.nan_to_num([value - low, high - value]).clip(0)
        middle = places - 0.4 + (column + 0.5) * height
        axes.barh(middle, value, height, xerr=spread, label=name, error_kw={"linewidth": 0.6})
    axes.set_yticks(places, [str(row[0]) for row in table.rows], parse_math=False, size="small")
    axes.set_xlabel(plot.axis, parse_math=False)
    axes.invert_yaxis()
    legend = axes.figure.legend(loc="outside lower center", ncols=2, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
