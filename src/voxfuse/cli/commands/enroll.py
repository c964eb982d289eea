"""`voxfuse enroll`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.options import ACTOR, Cluster, Jobs, Json, StoreLocation, StoreSystem, workers
from voxfuse.cli.output import print_json, progress_bars, warn
from voxfuse.errors import InputError

if TYPE_CHECKING:
    from voxfuse.store.results import CorpusEnrolment


def enroll(
    name: Annotated[str | None, typer.Argument(help="The speaker's name, or any id.")] = None,
    files: Annotated[list[str] | None, typer.Argument(help="Recordings of the speaker.")] = None,
    face: Annotated[
        list[str] | None,
        typer.Option(metavar="IMAGE", help="A face crop of the speaker; may be repeated."),
    ] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="CORPUS", help="Enrol a whole corpus instead. A rerun resumes."),
    ] = None,
    consent: Annotated[
        str | None, typer.Option(metavar="REF", help="Where the speaker's consent is on file.")
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Store odd recordings or another name's, and a corpus's removed speakers.",
        ),
    ] = False,
    only_new: Annotated[
        bool, typer.Option("--only-new", help="Refuse a NAME that is enrolled already.")
    ] = False,
    store: StoreLocation = None,
    system: StoreSystem = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Add a speaker to the store, or more recordings to a speaker. No audio is kept."""
    from voxfuse.io.photo import load_photo
    from voxfuse.io.source import Source
    from voxfuse.store.corpus import read_listed
    from voxfuse.store.db.records import checked_text
    from voxfuse.store.store import Store

    if manifest and name is None and not (face or only_new):
        listed, pool = read_listed(manifest), workers(jobs, cluster)
        with Store(store, system=system) as opened, progress_bars() as progress:
            done = opened.enroll_corpus(
                listed, consent=consent, force=force, jobs=pool, progress=progress, actor=ACTOR
            )
        return _report(done, as_json)
    if manifest or name is None or not (files or face):
        raise InputError("give a NAME and its FILEs, or else --manifest CORPUS")
    name, sources = checked_text(name), [Source.parse(file) for file in files or ()]
    photos = [load_photo(one) for one in face or ()]
    with Store(store, system=system) as opened:
        result = opened.enroll(
            name,
            [*sources],
            face=[*photos],
            consent=consent,
            force=force,
            only_new=only_new,
            actor=ACTOR,
        )
    warn(*result.warnings)
    if as_json:
        return print_json(asdict(result))
    faces = f". Faces: {result.faces_added} added; {result.faces} enrolled" if result.faces else ""
    return print(
        f"{result.speaker}: {result.added} added; {result.recordings} enrolled, "
        f"with {result.speech_seconds:.1f} s of speech{faces}"
    )


def _report(result: "CorpusEnrolment", as_json: bool) -> None:
    warn(*result.warnings)
    if as_json:
        print_json(asdict(result))
    else:
        print(
            f"Files: {result.added:,} added, {result.already_enrolled:,} already enrolled. "
            f"Speakers in the store: {result.speakers:,}"
        )
    if result.refused:
        lines = "".join(f"\n  {fault}" for fault in result.refused)
        raise InputError(f"these were not enrolled; mend them and run it again:{lines}")
