"""`voxfuse add-faces`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Force, Json, SystemName
from voxfuse.cli.output import print_json, progress_bars, warn


def add_faces(
    faces: Annotated[
        Path, typer.Argument(help="Aligned face crops: a folder of person folders, or a manifest.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new system.")],
    system: SystemName = None,
    credit: Annotated[str, typer.Option(help="The images' source and licence, for the card.")] = "",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit and calibrate a face matcher, and add it to a copy of a system as the cue `face`."""
    from voxfuse import training
    from voxfuse.system.registry import system_name
    from voxfuse.system.storage import check_destination

    check_destination(out, replace=force, parent=system_name(system))
    with progress_bars() as progress:
        made = training.add_faces(faces, system=system, credit=credit, progress=progress)
    made.save(out, replace=force)
    assert made.faces is not None
    card, bounds = made.faces.calibration.card, made.faces.calibration.bounds
    for note in card.notes:
        warn(note)
    if as_json:
        return print_json({"out": str(out), "bounds": bounds, **card.model_dump()})
    return print(
        f"Wrote {out}; use it with --system. Its card is {out / 'card.md'}.\n"
        f"On {card.people} people, each held out in turn: face EER {card.eer:.1%}, "
        f"Cllr {card.cllr:.3f}, log10 LR from {bounds[0]:+.2f} to {bounds[1]:+.2f}"
    )
