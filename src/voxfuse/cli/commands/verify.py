"""`voxfuse verify`."""

from typing import Annotated

import typer

from voxfuse.cli.options import (
    ACTOR,
    NO_LIVENESS,
    Far,
    Json,
    Name,
    Probe,
    StoreLocation,
    StoreSystem,
    Threshold,
    existing_store,
)
from voxfuse.cli.output import print_result, warn

_LIVE_CLONE = "A challenge stops recordings, but a live clone of the voice can pass."


def verify(
    name: Name,
    file: Probe,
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
            file,
            face=face,
            far=far,
            threshold=threshold,
            trusted_camera=trusted_camera,
            challenge=challenge,
            remember=remember,
            actor=ACTOR,
        )
    if result.same_audio:
        warn(f"{file} is the same audio as an earlier recording, so it is rejected as a replay")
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
    liveness = _LIVE_CLONE if result.words_checked else NO_LIVENESS
    print_result(result, *lines, liveness, as_json=as_json)
    if not result.accepted:
        raise typer.Exit(1)
