"""`voxfuse diarize`."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.options import (
    ACTOR,
    Cluster,
    Inputs,
    Jobs,
    Json,
    SystemName,
    batch_options,
    existing_store,
)
from voxfuse.cli.output import check_files, list_failures, print_json, table_text, warn
from voxfuse.errors import InputError, VoxfuseError
from voxfuse.io.text import write_text

if TYPE_CHECKING:
    from voxfuse.diarization.result import Diarization
    from voxfuse.io.source import Source


def diarize(
    inputs: Inputs,
    speakers: Annotated[
        int | None,
        typer.Option(min=1, help="How many people speak.", show_default="found from the audio"),
    ] = None,
    min_speakers: Annotated[
        int | None, typer.Option(min=1, help="How many people speak at least.")
    ] = None,
    max_speakers: Annotated[
        int | None, typer.Option(min=1, help="How many people speak at most.")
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
    from voxfuse.io.corpora.listed import files_of
    from voxfuse.tasks import diarization

    archive = Archive(inputs)
    sources = archive.require_recordings().recordings
    if (several := len(sources) > 1) and (words or textgrid or plot):
        raise InputError("--words, --textgrid and --plot are for one recording; give one file")
    sources = [sources[0].with_words(words)] if words else sources
    check_files(
        [store, *files_of(sources)], (rttm, [".rttm"]), (textgrid, [".textgrid"]), plot=plot
    )
    with (
        existing_store(store, system) if store else nullcontext() as opened,
        batch_options(jobs, cluster) as options,
    ):
        options |= {"speakers": speakers, "store": opened, "actor": ACTOR}
        options |= {"min_speakers": min_speakers, "max_speakers": max_speakers}
        options["system"] = None if opened else system
        if several or cluster:
            results = list(diarization.diarize_many(sources, **options))
        else:
            results = [diarization.diarize(sources[0], **options)]
    done, failed = {}, archive.failed.copy()
    for source, result in zip(sources, results, strict=True):
        if isinstance(result, VoxfuseError):
            failed.append(Failure.of(source.name, result))
        else:
            done[source] = result
    if done:
        _write(done, rttm, textgrid, plot)
    found = list(done.values())
    warn(*(notice.text for notice in archive.notices))
    warn(*(warning for one in found for warning in one.warnings))
    if as_json:
        is_one_file = found and inputs == [sources[0].name]
        print_json(found[0] if is_one_file else {"recordings": found, "failed": failed})
    elif found:
        print(*("\n".join(_lines(one, with_turns=not several)) for one in found), sep="\n\n")
    list_failures(failed)


def _write(
    done: dict["Source", "Diarization"], rttm: Path | None, textgrid: Path | None, plot: Path | None
) -> None:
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


def _lines(found: "Diarization", *, with_turns: bool) -> Iterator[str]:
    count = len(found.voices)
    doubt = "" if found.count_is_certain else " (the count is uncertain)"
    yield f"{found.name}: {count} {'voice' if count == 1 else 'voices'}{doubt}"
    named = any(voice.log10_lr is not None for voice in found.voices)
    rows = [["Speaker", "speech", "turns", "select with", "log10 LR" if named else ""]]
    for voice in found.voices:
        ratio = "" if voice.log10_lr is None else f"{voice.log10_lr:+.2f}"
        turns = str(len(found.turns_of(voice.speaker)))
        rows.append([voice.speaker, f"{voice.seconds:.1f} s", turns, f"@{voice.selector}", ratio])
    yield table_text(rows[0], rows[1:])
    if found.doubtful:
        seconds = sum(span.seconds for span in found.doubtful)
        yield f"{seconds:.1f} s are overlapped or doubtful, and no selector takes them."
    if found.words:
        yield ""
        for speaker, run in groupby(found.words, key=lambda word: word.speaker):
            said = list(run)
            text = " ".join(word.text for word in said)
            yield f"{said[0].start:8.2f} {said[-1].end:8.2f}  {speaker}: {text}"
    elif with_turns:
        yield ""
        for turn in found.turns:
            yield f"{turn.start:8.2f} {turn.end:8.2f}  {turn.speaker}"
