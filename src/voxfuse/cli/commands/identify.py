"""`voxfuse identify`."""

from typing import Annotated

import typer

from voxfuse.cli.options import ACTOR, Json, Probe, StoreLocation, StoreSystem, existing_store
from voxfuse.cli.output import print_result, print_table, warn

_NOBODY = {
    "unknown": "Unknown: nobody enrolled matches well enough",
    "ambiguous": "Unknown: nobody stands out from the other candidates",
}


def identify(
    file: Probe,
    closed: Annotated[
        bool,
        typer.Option("--closed", help="The speaker is surely enrolled: name the best match."),
    ] = False,
    top: Annotated[int, typer.Option(help="How many candidates to list.")] = 5,
    store: StoreLocation = None,
    system: StoreSystem = None,
    as_json: Json = False,
) -> None:
    """Who is this? Name one of the enrolled speakers, or nobody."""
    with existing_store(store, system) as opened:
        result = opened.identify(file, closed=closed, top=top, actor=ACTOR)
    if result.same_audio:
        warn(f"{file} is the same audio as a recording of {result.candidates[0].speaker!r}")
    line = _NOBODY.get(result.outcome, f"Speaker: {result.speaker}")
    print_result(
        result, line if result.candidates else "Unknown: the store is empty", as_json=as_json
    )
    if as_json or not result.candidates:
        return
    print()
    print_table(
        ["Candidate", "log10 LR", "unbounded"],
        (
            [one.speaker, f"{one.log10_lr:+.2f}", f"{one.unbounded_log10_lr:+.2f}"]
            for one in result.candidates
        ),
    )
    if result.threshold is not None:
        print(
            f"\nAmong {result.enrolled:,} enrolled, the best needs {result.threshold:+.2f} "
            "unbounded to be named."
        )
