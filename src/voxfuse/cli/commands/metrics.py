"""`voxfuse metrics`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.options import Bootstrap, Failed, Json, Report, print_sections
from voxfuse.cli.output import print_json, warn

if TYPE_CHECKING:
    from voxfuse.io.scores import ScoreTable


class Base(StrEnum):
    TEN = "10"
    NATURAL = "e"
    TWO = "2"
    NONE = "none"


def metrics(
    scores: Annotated[Path, typer.Argument(help="A score table, Kaldi scores or a score matrix.")],
    column: Annotated[
        str | None,
        typer.Option(help="The column to measure.", show_default="log10_lr, score or the only one"),
    ] = None,
    key: Annotated[Path | None, typer.Option(help="A file with the label of each trial.")] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="OTHER", help="Another file or column, to test against and plot."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Count errors at this score.", show_default="the EER threshold"),
    ] = None,
    p_target: Annotated[float, typer.Option(help="The DCF's prior of a target.")] = 0.01,
    c_miss: Annotated[float, typer.Option(help="The DCF's cost of a miss.")] = 1.0,
    c_fa: Annotated[float, typer.Option(help="The DCF's cost of a false accept.")] = 1.0,
    base: Annotated[
        Base | None,
        typer.Option(
            help="The base of the log LRs; none for plain ratios.",
            show_default="by the column's name, else e",
        ),
    ] = None,
    distance: Annotated[
        bool, typer.Option("--distance", help="Lower means the same: negate the column.")
    ] = False,
    rank: Annotated[
        list[int] | None,
        typer.Option(min=1, help="A rank for identification; repeatable.", show_default="1, 5, 10"),
    ] = None,
    features: Annotated[
        bool,
        typer.Option("--features", help="The file has features by speaker: give their F-ratios."),
    ] = False,
    failed: Failed = None,
    bootstrap: Bootstrap = 1000,
    report: Report = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="F.png", help="Write the plots as PNG, SVG or PDF.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure any system's scores: EER, DCF, Cllr and more, with intervals over speakers."""
    from voxfuse.evaluation.summary import Measuring, compare_systems, main_column, summarise
    from voxfuse.io.score_files import read_scores
    from voxfuse.io.scores import join_scores
    from voxfuse.io.text import PAGE, check_kind, check_outputs
    from voxfuse.reports.sections import comparison_section, summary_sections

    if features:
        if report or plot or against or key:
            raise typer.BadParameter("--features gives only F-ratios, and takes no other files")
        return _f_ratios(scores, as_json)
    check_outputs([report, plot], inputs=[scores, key, against])
    check_kind(report, PAGE)
    if plot:
        from voxfuse.reports.page import plot_format

        plot_format(plot)
    measuring = Measuring.checked(
        {
            "cost": {"p_target": p_target, "c_miss": c_miss, "c_false_accept": c_fa},
            "threshold": -threshold if distance and threshold else threshold,
            "base": base and base.value,
            "replicates": bootstrap,
            "ranks": rank or (1, 5, 10),
        },
        source="options",
    )
    keys = [read_scores(key).with_columns({})] if key else []
    table = join_scores([read_scores(scores, failed=failed), *keys])
    name = main_column(table, column)
    other = _other(against, table, name, failed) if against else None
    if distance:
        other = _negated(*other) if other and other[1] == name else other
        table, name = _negated(table, name)
    summary, comparison, extra = summarise(table, name, measuring), None, []
    if against and other:
        comparison = compare_systems((table, name), other, name=against, measuring=measuring)
        extra.append(comparison_section(comparison))
    warn(*summary.warnings)
    if plot or report:
        from voxfuse.evaluation.summary import shared_trials
        from voxfuse.reports.page import save_figure
        from voxfuse.reports.score_plots import OtherSystem, ScorePlots
        from voxfuse.reports.score_report import write_score_report

        second = other and OtherSystem(str(against), shared_trials((table, name), other, measuring))
        plots = ScorePlots(table, name, summary.log_base, second)
        warn(*plots.warnings)
        if plot:
            save_figure(plots.figure(), plot)
        if report:
            write_score_report(
                report, table, title=scores.name, summary=summary, sections=extra, against=second
            )
    if as_json:
        return print_json(asdict(summary) | {"against": comparison and asdict(comparison)})
    return print_sections([*summary_sections(summary), *extra])


def _other(
    against: str, table: "ScoreTable", name: str, failed: float | None
) -> tuple["ScoreTable", str]:
    """Another column of the table, or the like column of another file."""
    from voxfuse.errors import InputError
    from voxfuse.evaluation.summary import main_column
    from voxfuse.io.score_files import read_scores

    if not Path(against).exists():
        try:
            return table, table.find_column(against)
        except InputError:
            raise InputError(f"{against}: neither a file nor a column of {table.source}") from None
    other = read_scores(against, failed=failed)
    return other, name if name in other.columns else main_column(other)


def _negated(table: "ScoreTable", name: str) -> tuple["ScoreTable", str]:
    others = {other: scores for other, scores in table.columns.items() if other != name}
    return table.with_columns({f"-{name}": -table.columns[name], **others}), f"-{name}"


def _f_ratios(path: Path, as_json: bool) -> None:
    from voxfuse.evaluation.summary import f_ratio
    from voxfuse.io.score_files import read_features
    from voxfuse.reports.sections import feature_section

    columns, speakers = read_features(path)
    ratios = {name: f_ratio(values, speakers) for name, values in columns.items()}
    if as_json:
        print_json({"f_ratio": ratios})
    else:
        print_sections([feature_section(ratios)])
