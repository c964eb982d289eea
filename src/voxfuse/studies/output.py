"""A study's findings as a folder: a page, a CSV file for each table, and a PNG for each plot."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from voxfuse.io.score_files import write_scores
from voxfuse.io.scores.tables import write_table
from voxfuse.io.text import FilePath
from voxfuse.reports.page import save_figure, svg, write_page
from voxfuse.reports.score_plots import ScorePlots
from voxfuse.studies.findings import DetPlot, Estimate, Findings, Plot, Table, TablePlot
from voxfuse.types import Floats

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


def _figure(plot: Plot) -> Figure:
    figure = Figure(figsize=(5.6, 4.8), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(plot.title, parse_math=False, fontsize="medium", wrap=True)
    if isinstance(plot, DetPlot):
        ScorePlots(plot.scores, next(iter(plot.scores.columns)), "10").det(axes)
        return figure
    (_bars if plot.kind == "bars" else _lines)(axes, plot)
    axes.set_xlabel(plot.axis, parse_math=False)
    for text in figure.legend(loc="outside lower center", ncols=2, fontsize="small").get_texts():
        text.set_parse_math(False)
    return figure


def _bars(axes: Axes, plot: TablePlot) -> None:
    table, places = plot.table, np.arange(len(plot.table.rows))
    series = list(_series(table))
    height = 0.8 / len(series)
    for column, (name, values, spread) in enumerate(series):
        middle = places - 0.4 + (column + 0.5) * height
        axes.barh(middle, values, height, xerr=spread, label=name, error_kw={"linewidth": 0.6})
    axes.set_yticks(places, [str(row[0]) for row in table.rows], parse_math=False, size="small")
    axes.invert_yaxis()


def _lines(axes: Axes, plot: TablePlot) -> None:
    labels = [str(row[0]) for row in plot.table.rows]
    places = np.log2(np.array(labels, float))
    axes.axhline(0, color="grey", linewidth=0.8)
    for column, (name, values, spread) in enumerate(_series(plot.table)):
        # Each line is moved a little, so that no interval hides another.
        axes.errorbar(places + 0.05 * column, values, spread, fmt="o-", capsize=3, label=name)
    axes.set_xticks(places, labels)
    axes.set_ylabel("Gain in EER (percentage points)")


def _series(table: Table) -> Iterator[tuple[str, Floats, Floats]]:
    """Yield each column of estimates: its name, its values, and their intervals' two arms."""
    for column, name in enumerate(table.header):
        cells = [cell for row in table.rows if isinstance(cell := row[column], Estimate)]
        if len(cells) == len(table.rows):
            scale = 100 if cells[0].unit == "fraction" else 1
            value, low, high = scale * np.array([(c.value, c.low, c.high) for c in cells]).T
            yield name, value, np.nan_to_num([value - low, high - value]).clip(0)
