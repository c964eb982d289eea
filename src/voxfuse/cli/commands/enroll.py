"""`voxfuse enroll`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import ACTOR, Cluster, Jobs, Json, StoreLocation, StoreSystem, workers
from voxfuse.cli.output import print_result, progress_bars
from voxfuse.errors import InputError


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
        typer.Option("--force", help="Store odd or doubled recordings, and removed speakers."),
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
        counts = f"Files: {done.added:,} added, {done.already_enrolled:,} already enrolled"
        print_result(done, f"{counts}. Speakers in the store: {done.speakers:,}", as_json=as_json)
        if done.refused:
            lines = "".join(f"\n  {fault}" for fault in done.refused)
            raise InputError(f"these were not enrolled; mend them and run it again:{lines}")
        return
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
    faces = f". Faces: {result.faces_added} added; {result.faces} enrolled" if result.faces else ""
    counts = f"{result.added} added; {result.recordings} enrolled"
    speech = f"with {result.speech_seconds:.1f} s of speech"
    print_result(result, f"{result.speaker}: {counts}, {speech}{faces}", as_json=as_json)
