"""`voxfuse enroll`, `verify` and `identify`."""

from pathlib import Path
from typing import Annotated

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
    StoreSystem,
    Threshold,
    batch_options,
    existing_store,
)
from voxfuse.cli.output import print_result, table_text, warn
from voxfuse.errors import InputError

_NO_LIVENESS = "Liveness is not checked: another recording of the speaker, or a clone, can pass."
_LIVE_CLONE = "A challenge stops recordings, but a live clone of the voice can pass."
_NOBODY = {
    "unknown": "Unknown: nobody enrolled matches well enough",
    "ambiguous": "Unknown: nobody stands out from the other candidates",
}

Probe = Annotated[str, typer.Argument(help="The recording, with any @ selectors; - for stdin.")]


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

    if manifest and name is None and not (face or only_new):
        listed = read_listed(manifest)
        with batch_options(jobs, cluster) as batch, voxfuse.Store(store, system=system) as opened:
            done = opened.enroll_corpus(listed, consent=consent, force=force, actor=ACTOR, **batch)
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
    with voxfuse.Store(store, system=system) as opened:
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
    print_result(
        result, f"{result.speaker}: {counts}, {speech}{faces}", result.explanation, as_json=as_json
    )


def verify(
    name: Name,
    files: Annotated[
        list[str],
        typer.Argument(help="A phrase, or several to pool, with any @ selectors; - for stdin."),
    ],
    face: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="A face crop to weigh with the voice.")
    ] = None,
    far: Far = None,
    threshold: Threshold = None,
    trusted_camera: Annotated[
        bool,
        typer.Option("--trusted-camera", help="The face is surely no picture: let it help."),
    ] = False,
    challenge: Annotated[
        str | None,
        typer.Option(metavar="ID", help="From `speakers challenge`: its digits must be said."),
    ] = None,
    remember: Annotated[
        bool, typer.Option(help="From now on, reject an accepted recording as a replay.")
    ] = True,
    store: StoreLocation = None,
    system: StoreSystem = None,
    as_json: Json = False,
) -> None:
    """Is this the enrolled speaker? Exits with 0 if accepted and 1 if rejected.

    A replay of enrolled or accepted audio is rejected, and so is a face alone.
    """
    with existing_store(store, system) as opened:
        result = opened.verify(
            name,
            [*files],
            face=face,
            far=far,
            threshold=threshold,
            trusted_camera=trusted_camera,
            challenge=challenge,
            remember=remember,
            actor=ACTOR,
        )
    if result.same_audio:
        which = " or ".join(files)
        warn(f"{which} is the same audio as an earlier recording, so it is rejected as a replay")
    decision = "Accepted as" if result.accepted else "Rejected as"
    cause = "a replay; " if result.same_audio else ""
    figures = f"log10 LR {result.log10_lr:+.2f}, threshold {result.threshold:+.2f}"
    lines = [f"{decision} {result.speaker}: {cause}{figures}"]
    if result.voice_log10_lr is not None and result.face_log10_lr is not None:
        lines.append(
            f"Face {result.face_log10_lr:+.2f}; voice {result.voice_log10_lr:+.2f}, "
            f"which needs {result.voice_threshold:+.2f} by itself"
        )
    if not result.accepted:
        lines.append(result.explanation)
    liveness = _LIVE_CLONE if result.words_checked else _NO_LIVENESS
    print_result(result, *lines, liveness, as_json=as_json)
    if not result.accepted:
        raise typer.Exit(1)


def identify(
    file: Probe,
    closed: Annotated[
        bool,
        typer.Option("--closed", help="The speaker is surely enrolled: name the best match."),
    ] = False,
    top: Annotated[int, typer.Option(help="How many candidates to list.")] = 5,
    far: Far = None,
    store: StoreLocation = None,
    system: StoreSystem = None,
    as_json: Json = False,
) -> None:
    """Who is this? Name one of the enrolled speakers, or nobody."""
    with existing_store(store, system) as opened:
        result = opened.identify(file, closed=closed, top=top, far=far, actor=ACTOR)
    if result.same_audio:
        warn(f"{file} is the same audio as a recording of {result.candidates[0].speaker!r}")
    lines = ["Unknown: the store is empty"]
    if rows := [
        [one.speaker, f"{one.log10_lr:+.2f}", f"{one.unbounded_log10_lr:+.2f}"]
        for one in result.candidates
    ]:
        table = table_text(["Candidate", "log10 LR", "unbounded"], rows)
        lines = [_NOBODY.get(result.outcome, f"Speaker: {result.speaker}"), "", table]
    if result.threshold is not None:
        needs = f"the best needs {result.threshold:+.2f} unbounded to be named"
        lines += ["", f"Among {result.enrolled:,} enrolled, {needs}."]
    print_result(result, *lines, as_json=as_json)
