"""`voxfuse train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cache, Cluster, Credit, Force, Jobs, Json, Sounds, workers
from voxfuse.cli.output import print_json, progress_bars, warn
from voxfuse.errors import InputError


class FrontEndChoice(StrEnum):
    THREE_D_SPEAKER = "3d-speaker"
    WESPEAKER = "wespeaker"


def train(
    corpora: Annotated[
        list[Path],
        typer.Argument(
            metavar="CORPUS...",
            help="A name, manifest or folder. Each after the first is held out whole.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new system.")],
    recipe: Annotated[
        str, typer.Option(help="A TOML file, or default, classic or thesis.")
    ] = "default",
    model: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_HUB_NAME", help="Add a pretrained network: an ONNX file, or campplus."
        ),
    ] = None,
    front_end: Annotated[
        FrontEndChoice | None,
        typer.Option(help="The features that it takes.", show_default="from its metadata"),
    ] = None,
    sounds: Sounds = None,
    credit: Credit = "",
    force: Force = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    cache: Cache = True,
    as_json: Json = False,
) -> None:
    """Fit and calibrate a system on corpora, and write its card."""
    from voxfuse.system.recipe import Recipe
    from voxfuse.system.storage import check_destination
    from voxfuse.training import fit

    if front_end and not model:
        raise InputError("--front-end describes a --model; give one")
    check_destination(out, replace=force)
    chosen = Recipe.load(recipe)
    if model:
        chosen = chosen.with_model(model, front_end.value if front_end else None)
    with progress_bars() as progress:
        system = fit.train(
            *corpora,
            sounds=sounds or (),
            recipe=chosen,
            credit=credit,
            jobs=workers(jobs, cluster),
            cache=cache,
            progress=progress,
        )
    system.save(out, replace=force)
    for note in system.card["notes"]:
        warn(note)
    if as_json:
        return print_json({"out": str(out), **system.card})
    overall, speakers = system.card["errors"][0], system.card["corpus"]["held_out_speakers"]
    return print(
        f"Wrote {out}; use it with --system. Its card is {out / 'card.md'}.\n"
        f"On {speakers} held-out speakers, over all channels and lengths: "
        f"EER {overall['eer']:.1%}, Cllr {overall['cllr']:.3f}"
    )
