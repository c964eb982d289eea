"""`voxfuse verify`."""

from dataclasses import asdict
from typing import Annotated

import typer

from voxfuse.cli.options import Json
from voxfuse.cli.output import print_json, warn
from voxfuse.cli.store_options import (
    ACTOR,
    NO_LIVENESS,
    Name,
    Probe,
    StoreLocation,
    StoreSystem,
    existing_store,
)


def verify(
    name: Name,
    file: Probe,
    far: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="The highest false-accept rate, such as 0.005."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="LOG10_LR", help="The least log10 LR.", show_default="2, a ratio of 100"
        ),
    ] = None,
    store: StoreLocation = None,
    system: StoreSystem = None,
    as_json: Json = False,
) -> None:
    """Is this the enrolled speaker? Exits with 0 if accepted and 1 if rejected.

    A replay of the enrolment audio is rejected, but liveness is not checked.
    """
    with existing_store(store, system) as opened:
        result = opened.verify(name, file, far=far, threshold=threshold, actor=ACTOR)
    for warning in result.warnings:
        warn(warning)
    if result.same_audio:
        warn(f"{file} is the same audio as an enrolled recording, so it is rejected as a replay")
    if as_json:
        print_json(asdict(result))
    else:
        verdict = "Accepted as" if result.accepted else "Rejected as"
        figures = f"log10 LR {result.log10_lr:+.2f}, threshold {result.threshold:+.2f}"
        print(f"{verdict} {result.speaker}: {'a replay; ' * result.same_audio}{figures}")
        print(NO_LIVENESS)
    if not result.accepted:
        raise typer.Exit(1)
