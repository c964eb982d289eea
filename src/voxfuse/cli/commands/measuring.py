"""`voxfuse evaluate` and `metrics`."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import voxfuse
from voxfuse.cli.options import (
    Bootstrap,
    Cache,
    Cluster,
    Failed,
    Jobs,
    Json,
    Report,
    SystemName,
    batch_options,
)
from voxfuse.cli.output import check_files, print_result, sections_text, warn
from voxfuse.errors import InputError
from voxfuse.io.text import PAGE, TABLE

if TYPE_CHECKING:
    from voxfuse.io.scores import ScoreTable


def evaluate(
    trials: Annotated[Path, typer.Argument(help="A trial list: VoxCeleb, Kaldi or CSV.")],
    root: Annotated[
        Path | None,
        typer.Option(help="The folder that its paths start from.", show_default="the list's"),
    ] = None,
    system: SystemName = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="Write one row per trial.")
    ] = None,
    report: Report = None,
    bootstrap: Bootstrap = 1000,
    jobs: Jobs = None,
    cluster: Cluster = None,
    cache: Cache = True,
    as_json: Json = False,
) -> None:
    """Score a list of trials, and measure the errors overall and for each cue."""
    from voxfuse.evaluation.summary import Measuring, summarise, summarise_cues
    from voxfuse.io.corpora.listed import check_headers, files_of
    from voxfuse.io.corpora.protocol import read_protocol
    from voxfuse.io.score_files import write_scores
    from voxfuse.io.scores import LOG10_LR, UNBOUNDED
    from voxfuse.io.scores.labels import Label
    from voxfuse.notices import texts
    from voxfuse.reports.sections import cue_section, summary_sections
    from voxfuse.system.registry import system_folder
    from voxfuse.tasks.batch import SEVERAL_VOICES, TOO_LITTLE_SPEECH

    protocol = read_protocol(trials, root=root)
    inputs = {trials, *files_of(protocol.sources), *system_folder(system).glob("*")}
    check_files(inputs, (scores, TABLE), (report, PAGE))
    labels = set(protocol.labels.tolist()) - {Label.UNKNOWN}
    measurable = Label.TARGET in labels and len(labels) > 1
    if not measurable and (report or not scores):
        raise InputError(
            f"{trials}: error rates need both target and nontarget labels; "
            "with only --scores F.csv the trials are just scored"
        )
    check_headers(protocol.sources)
    loaded = voxfuse.System.load(system)
    with batch_options(jobs, cluster) as batch:
        table = voxfuse.score_trials(protocol, system=loaded, cache=cache, **batch)
    table = replace(table, source=str(trials))
    if scores:
        write_scores(scores, table)
    statuses = Counter(table.status.tolist() if table.status is not None else ())
    causes = {
        TOO_LITTLE_SPEECH: "too little speech",
        SEVERAL_VOICES: "several voices in a recording (select one, or add @one-voice)",
    }
    unscored = [
        f"{statuses[status]:,} of {len(table):,} trials have {cause}, and count as a ratio of 1"
        for status, cause in causes.items()
        if statuses[status]
    ]
    warn(*unscored, *texts(loaded.diarizer.notices))
    document = {
        "system": loaded.name,
        "fingerprint": loaded.fingerprints.calibration,
        "segmenter": loaded.diarizer.segmenter.name,
        "trials": len(table),
        **{status: statuses[status] for status in causes},
    }
    if not measurable:
        return print_result(document, f"Scored {len(table):,} trials", as_json=as_json)

    overall = {name: table.columns[name] for name in (LOG10_LR, UNBOUNDED + LOG10_LR)}
    summary = summarise(table.with_columns(overall), LOG10_LR, Measuring(replicates=bootstrap))
    cues = summarise_cues(table)
    warn(*summary.warnings)
    if report:
        from voxfuse.reports.score_report import write_score_report

        facts = {"System": loaded.label}
        if loaded.diarizer.notices:
            facts["Segmenter"] = loaded.diarizer.notices[0].text
        sections = [cue_section(cues)]
        write_score_report(report, table, facts=facts, summary=summary, sections=sections)
    text = sections_text([*summary_sections(summary), cue_section(cues)])
    return print_result(document | asdict(summary) | {"cues": cues}, text, as_json=as_json)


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
        Literal["10", "e", "2", "none"] | None,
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
    from voxfuse.reports.sections import comparison_section, summary_sections

    if features:
        if report or plot or against or key:
            raise typer.BadParameter("--features gives only F-ratios, and takes no other files")
        return _f_ratios(scores, as_json)
    check_files([scores, key, against], (report, PAGE), plot=plot)
    measuring = Measuring.checked(
        {
            "cost": {"p_target": p_target, "c_miss": c_miss, "c_false_accept": c_fa},
            "threshold": -threshold if distance and threshold else threshold,
            "base": base,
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
    text = sections_text([*summary_sections(summary), *extra])
    return print_result(asdict(summary) | {"against": comparison}, text, as_json=as_json)


def _other(
    against: str, table: "ScoreTable", name: str, failed: float | None
) -> tuple["ScoreTable", str]:
    """Another column of the table, or the like column of another file."""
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
    print_result({"f_ratio": ratios}, sections_text([feature_section(ratios)]), as_json=as_json)
