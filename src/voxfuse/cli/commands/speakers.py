"""`voxfuse speakers`."""

import json
from dataclasses import astuple, fields
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import voxfuse
from voxfuse.cli.options import (
    ACTOR,
    Cluster,
    Far,
    Jobs,
    Json,
    Name,
    StoreLocation,
    batch_options,
    existing_store,
)
from voxfuse.cli.output import check_files, print_json, print_result, table_text
from voxfuse.io.text import replacing

if TYPE_CHECKING:
    from voxfuse.store.results import Speaker

speakers = typer.Typer(no_args_is_help=True, help="See, check, rename, export and erase speakers.")

Csv = Annotated[Path | None, typer.Option(metavar="F.csv", help="Write the table to a file.")]


@speakers.command("list")
def list_speakers(store: StoreLocation = None, csv: Csv = None, as_json: Json = False) -> None:
    """List the speakers, in order of enrolment."""
    from voxfuse.io.scores.tables import write_table

    with existing_store(store) as opened:
        _check_output(csv, opened, ".csv", ".tsv")
        found = opened.speakers(actor=ACTOR)
    if csv:
        header = ["name", "recordings", "speech_seconds", "faces", "created"]
        rows = ([*attrgetter(*header)(one), "; ".join(one.consent)] for one in found)
        write_table(csv, [*header, "consent"], rows, private=True)
    if as_json:
        print_json(found)
    elif not csv:
        cells = ([*_totals(one), one.created[:10]] for one in found)
        print(table_text(["Speaker", "recordings", "speech", "enrolled"], cells))


@speakers.command()
def show(name: Name, store: StoreLocation = None, as_json: Json = False) -> None:
    """Show a speaker's recordings and consent."""
    with existing_store(store) as opened:
        speaker = opened.speaker(name, actor=ACTOR)
    print_result(
        speaker,
        f"Speaker: {speaker.name} (number {speaker.id})",
        f"Enrolled: {speaker.created}",
        f"Recordings: {speaker.recordings}, with {speaker.speech_seconds:.1f} s of speech",
        f"Faces: {speaker.faces}",
        f"Consent: {'; '.join(speaker.consent) or 'none on record'}",
        as_json=as_json,
    )


@speakers.command()
def check(far: Far = None, store: StoreLocation = None, as_json: Json = False) -> None:
    """Estimate the store's error rates, and list who is easily confused or needs more speech."""
    with existing_store(store) as opened:
        result = opened.check(far=far, actor=ACTOR)
    pairs = [
        [pair.first, pair.second, f"{pair.log10_lr:+.2f}", "yes" if pair.same_audio else "no"]
        for pair in result.confusable
    ]
    tables = (
        (["Easily confused", "with", "log10 LR", "same audio"], pairs),
        (["Needs more speech", "recordings", "speech"], [*map(_totals, result.need_speech)]),
    )
    lists = ("\n" + table_text(header, rows) for header, rows in tables if rows)
    print_result(result, *result.summary, *lists, as_json=as_json)


@speakers.command()
def challenge(name: Name, store: StoreLocation = None, as_json: Json = False) -> None:
    """Issue digits for a speaker to say in English, valid once and briefly.

    It stops recordings, but not a live clone of the voice. It needs the `align` extra.
    """
    with existing_store(store) as opened:
        issued = opened.challenge(name, actor=ACTOR)
    print_result(
        issued,
        f"Say these digits in English, one at a time: {' '.join(issued.digits)}",
        f"Then, within {issued.seconds} s, run `voxfuse verify` with --challenge {issued.id}",
        as_json=as_json,
    )


@speakers.command()
def rename(
    old: Annotated[str, typer.Argument(help="The speaker's name.")],
    new: Annotated[str, typer.Argument(help="A name that is not in use.")],
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Change a speaker's name. All else stays theirs."""
    with existing_store(store) as opened:
        speaker = opened.rename(old, new, actor=ACTOR)
    print_result(speaker, f"Renamed {old} to {speaker.name}", as_json=as_json)


@speakers.command()
def merge(
    name: Annotated[str, typer.Argument(metavar="FROM", help="The name that goes.")],
    into: Annotated[str, typer.Argument(metavar="INTO", help="The name that stays.")],
    force: Annotated[
        bool, typer.Option("--force", help="Merge them even if they sound like two people.")
    ] = False,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Join two speakers who are one person. This cannot be undone."""
    with existing_store(store) as opened:
        result = opened.merge(name, into, force=force, actor=ACTOR)
    counts = f"{result.added} added; {result.recordings} enrolled"
    print_result(result, f"Merged {name} into {result.speaker}: {counts}", as_json=as_json)


@speakers.command()
def remove(name: Name, store: StoreLocation = None, as_json: Json = False) -> None:
    """Erase a speaker's name and references for good."""
    with existing_store(store) as opened:
        speaker = opened.remove(name, actor=ACTOR)
    line = f"Erased {speaker.name}, who is now only number {speaker.id} in the audit table"
    print_result(speaker, line, as_json=as_json)


@speakers.command()
def unlock(name: Name, store: StoreLocation = None, as_json: Json = False) -> None:
    """Forget a speaker's failed attempts at the service."""
    with existing_store(store) as opened:
        speaker = opened.unlock(name, actor=ACTOR)
    print_result(speaker, f"Unlocked {speaker.name}", as_json=as_json)


@speakers.command()
def export(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(metavar="F.json", help="Write a file that only you can read.")
    ] = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Give all that is held on a speaker as JSON. It includes their biometric references."""
    with existing_store(store) as opened:
        _check_output(out, opened, ".json")
        document = opened.export(name, actor=ACTOR)
    if not out:
        return print_json(document)
    with replacing(out, private=True) as draft:
        draft.write_text(json.dumps(document) + "\n")
    return print_result({"out": out}, f"Wrote {out}", as_json=as_json)


@speakers.command()
def reenroll(
    system: Annotated[
        str, typer.Option("--system", metavar="SYSTEM", help="A system's folder, or `default`.")
    ],
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="CORPUS", help="The audio, for a new or changed matcher."),
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Take other or fewer recordings, and drop unusable faces."),
    ] = False,
    store: StoreLocation = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Move the store to another system. It stays usable throughout, and a rerun resumes."""
    with batch_options(jobs, cluster) as batch, existing_store(store) as opened:
        result = opened.reenroll(system, manifest, force=force, actor=ACTOR, **batch)
    line = f"System: {result.system} ({result.fingerprint}). Speakers: {result.speakers:,}"
    print_result(result, line, as_json=as_json)


@speakers.command()
def audit(
    name: Annotated[str | None, typer.Argument(help="Only this speaker's events.")] = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the latest N events.")
    ] = None,
    store: StoreLocation = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Show who did what, oldest first."""
    from voxfuse.io.scores.tables import write_table
    from voxfuse.store.results import Event

    with existing_store(store) as opened:
        _check_output(csv, opened, ".csv", ".tsv")
        events = opened.audit(name, limit=last)
    header = [field.name for field in fields(Event)]
    if csv:
        write_table(csv, header, map(astuple, events), private=True)
    if as_json:
        print_json(events)
    elif not csv:
        rows = (["-" if cell is None else str(cell) for cell in astuple(one)] for one in events)
        print(table_text(header, rows))


def _totals(speaker: "Speaker") -> list[str]:
    return [speaker.name, str(speaker.recordings), f"{speaker.speech_seconds:.1f} s"]


def _check_output(path: Path | None, store: "voxfuse.Store", *suffixes: str) -> None:
    own = store.database.location.path
    check_files([f"{own}{end}" for end in ("", "-wal", "-shm")] if own else [], (path, suffixes))
