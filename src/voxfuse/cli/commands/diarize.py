"""`voxfuse diarize`."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.archives import Inputs, list_failures
from voxfuse.cli.options import ACTOR, Cluster, Jobs, Json, SystemName, existing_store, workers
from voxfuse.cli.output import print_json, print_table, progress_bars, warn
from voxfuse.errors import InputError, VoxfuseError

if TYPE_CHECKING:
    from voxfuse.diarization.result import Diarization
    from voxfuse.io.source import Source


def diarize(
    inputs: Inputs,
    speakers: Annotated[
        int | None,
        typer.Option(min=1, help="How many people speak.", show_default="found from the audio"),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="Name the voices of people enrolled here."),
    ] = None,
    words: Annotated[
        str | None,
        typer.Option(metavar="FILE[:TIER]", help="Word timings; each word gets its speaker."),
    ] = None,
    rttm: Annotated[Path | None, typer.Option(help="Write the turns as RTTM.")] = None,
    textgrid: Annotated[
        Path | None, typer.Option(help="Write a TextGrid with a tier for each voice.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="F.png", help="Draw the timeline.")] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Who spoke when? Find how many people speak in a recording, and their turns.

    Then call.wav@voice2 selects the second voice in any other command.
    """
    from voxfuse.io.corpora.archive import Archive, Failure
    from voxfuse.tasks import diarization

    archive = Archive(inputs)
    sources = archive.require_recordings().recordings
    if (several := len(sources) > 1) and (words or textgrid or plot):
        raise InputError("--words, --textgrid and --plot are for one recording; give one file")
    sources = [sources[0].with_words(words)] if words else sources
    _check_outputs(sources, store, rttm, textgrid, plot)
    with (
        existing_store(store, system) if store else nullcontext() as opened,
        progress_bars() as progress,
    ):
        options = {"speakers": speakers, "store": opened, "actor": ACTOR, "progress": progress}
        options |= {"system": None if opened else system, "jobs": workers(jobs, cluster)}
        if several or cluster:
            results = list(diarization.diarize_many(sources, **options))  # type: ignore[arg-type]
        else:
            results = [diarization.diarize(sources[0], **options)]  # type: ignore[arg-type]
    done, failed = {}, archive.failed.copy()
    for source, result in zip(sources, results, strict=True):
        if isinstance(result, VoxfuseError):
            failed.append(Failure.of(source.name, result))
        else:
            done[source] = result
    if done:
        _write(done, rttm, textgrid, plot)
    for notice in (*archive.notices, *(n for d in done.values() for n in d.notices)):
        warn(notice.text)
    documents = list(map(asdict, done.values()))
    if not as_json:
        for number, found in enumerate(done.values()):
            print("\n" if number else "", end="")
            _print(found, with_turns=not several)
    elif done and len(inputs) == 1 and sources[0].name == inputs[0]:
        print_json(documents[0])
    else:
        print_json({"recordings": documents, "failed": list(map(asdict, failed))})
    list_failures(failed)


def _check_outputs(
    sources: Sequence["Source"],
    store: str | None,
    rttm: Path | None,
    textgrid: Path | None,
    plot: Path | None,
) -> None:
    from voxfuse.io.corpora.listed import files_of
    from voxfuse.io.text import check_kind, check_outputs
    from voxfuse.reports.page import plot_format

    check_outputs([rttm, textgrid, plot], inputs=[store, *files_of(sources)])
    check_kind(rttm, [".rttm"])
    check_kind(textgrid, [".textgrid"])
    if plot:
        plot_format(plot)


def _write(
    done: dict["Source", "Diarization"], rttm: Path | None, textgrid: Path | None, plot: Path | None
) -> None:
    from voxfuse.io.text import write_text

    first = next(iter(done.values()))
    if rttm:
        # RTTM knows a recording by its stem, so namesakes need their folders too.
        paths = {source.path for source in done}
        distinct = len({path.stem for path in paths}) == len(paths)
        root = Path(os.path.commonpath([path.parent for path in paths]))
        parts = (
            found.rttm(
                source.path.stem if distinct else source.path.relative_to(root).as_posix(),
                channel=source.channel or 0,
            )
            for source, found in done.items()
        )
        write_text(rttm, "".join(parts))
    if textgrid:
        write_text(textgrid, first.textgrid())
    if plot:
        from voxfuse.reports.page import save_figure
        from voxfuse.reports.timeline_plot import draw_timeline

        save_figure(draw_timeline(first), plot)


def _print(found: "Diarization", *, with_turns: bool) -> None:
    count = len(found.voices)
    print(f"{found.name}: {count} {'voice' if count == 1 else 'voices'}")
    named = any(voice.log10_lr is not None for voice in found.voices)
    rows = [["Speaker", "speech", "turns", "select with", "log10 LR" if named else ""]]
    for voice in found.voices:
        ratio = "" if voice.log10_lr is None else f"{voice.log10_lr:+.2f}"
        turns = str(len(found.turns_of(voice.speaker)))
        rows.append([voice.speaker, f"{voice.seconds:.1f} s", turns, f"@{voice.selector}", ratio])
    print_table(rows[0], rows[1:])
    if found.doubtful:
        seconds = sum(span.seconds for span in found.doubtful)
        print(f"{seconds:.1f} s are overlapped or doubtful, and no selector takes them.")
    if found.words:
        print()
        for speaker, run in groupby(found.words, key=lambda word: word.speaker):
            said = list(run)
            text = " ".join(word.text for word in said)
            print(f"{said[0].start:8.2f} {said[-1].end:8.2f}  {speaker}: {text}")
    elif with_turns:
        print()
        for turn in found.turns:
            print(f"{turn.start:8.2f} {turn.end:8.2f}  {turn.speaker}")
