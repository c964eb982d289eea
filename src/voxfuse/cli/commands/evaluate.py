"""`voxfuse evaluate`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import (
    Bootstrap,
    Cache,
    Cluster,
    Jobs,
    Json,
    Report,
    SystemName,
    print_sections,
    workers,
)
from voxfuse.cli.output import print_json, progress_bars, warn
from voxfuse.errors import InputError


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
    from voxfuse.io.text import PAGE, TABLE, check_kind, check_outputs
    from voxfuse.reports.sections import cue_section, summary_sections
    from voxfuse.system.registry import system_folder
    from voxfuse.system.system import System
    from voxfuse.tasks.batch import score_trials

    protocol = read_protocol(trials, root=root)
    inputs = {trials, *files_of(protocol.sources), *system_folder(system).glob("*")}
    check_outputs([scores, report], inputs=inputs)
    check_kind(scores, TABLE)
    check_kind(report, PAGE)
    labels = set(protocol.labels.tolist()) - {Label.UNKNOWN}
    measurable = Label.TARGET in labels and len(labels) > 1
    if not measurable and (report or not scores):
        raise InputError(
            f"{trials}: error rates need both target and nontarget labels; "
            "with only --scores F.csv the trials are just scored"
        )
    check_headers(protocol.sources)
    loaded = System.load(system)
    with progress_bars() as progress:
        table = score_trials(
            protocol, system=loaded, jobs=workers(jobs, cluster), cache=cache, progress=progress
        )
    table = replace(table, source=str(trials))
    if scores:
        write_scores(scores, table)
    short = int(table.abstained.sum())
    if short:
        warn(
            f"{short:,} of {len(table):,} trials have too little speech, and count as a ratio of 1"
        )
    document = {
        "system": loaded.name,
        "fingerprint": loaded.fingerprints.calibration,
        "trials": len(table),
        "too_little_speech": short,
    }
    if not measurable:
        return print_json(document) if as_json else print(f"Scored {len(table):,} trials")

    overall = {name: table.columns[name] for name in (LOG10_LR, UNBOUNDED + LOG10_LR)}
    summary = summarise(table.with_columns(overall), LOG10_LR, Measuring(replicates=bootstrap))
    cues = summarise_cues(table)
    warn(*summary.warnings)
    if report:
        from voxfuse.reports.score_report import write_score_report

        facts = {"System": loaded.label}
        sections = [cue_section(cues)]
        write_score_report(report, table, facts=facts, summary=summary, sections=sections)
    if as_json:
        by_cue = {name: asdict(cue) for name, cue in cues.items()}
        return print_json(document | asdict(summary) | {"cues": by_cue})
    return print_sections([*summary_sections(summary), cue_section(cues)])
