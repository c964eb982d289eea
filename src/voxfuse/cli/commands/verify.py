"""`voxfuse verify`."""

from dataclasses import asdict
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
from voxfuse.cli.output import print_json, warn


def verify(
    name: Name,
    file: Probe,
    face: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="A face crop to weigh with the voice.")
    ] = None,
    far: Far = None,
    threshold: Threshold = None,
    store: StoreLocation = None,
    system: StoreSystem = None,
    as_json: Json = False,
) -> None:
    """Is this the enrolled speaker? Exits with 0 if accepted and 1 if rejected.

    A replay of the enrolment audio is rejected, and so is a face alone. Liveness is not checked.
    """
    with existing_store(store, system) as opened:
        result = opened.verify(name, file, face=face, far=far, threshold=threshold, actor=ACTOR)
    for warning in result.warnings:
        warn(warning)
    if result.same_audio:
        warn(f"{file} is the same audio as an enrolled recording, so it is rejected as a replay")
    if as_json:
        print_json(asdict(result))
    else:
        decision = "Accepted as" if result.accepted else "Rejected as"
        cause = "a replay; " if result.same_audio else ""
        figures = f"log10 LR {result.log10_lr:+.2f}, threshold {result.threshold:+.2f}"
        print(f"{decision} {result.speaker}: {cause}{figures}")
        if result.voice_log10_lr is not None and result.face_log10_lr is not None:
            print(
                f"Face {result.face_log10_lr:+.2f}; voice {result.voice_log10_lr:+.2f}, "
                f"which needs {result.voice_threshold:+.2f} by itself"
            )
        print(NO_LIVENESS)
    if not result.accepted:
        raise typer.Exit(1)
