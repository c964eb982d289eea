"""`voxfuse train-network`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Credit, Force, Jobs, Json, Sounds
from voxfuse.cli.output import print_json, progress_bars
from voxfuse.errors import InputError


def train_network(
    corpora: Annotated[list[Path], typer.Argument(help="Corpora with many speakers.")],
    out: Annotated[Path, typer.Option(metavar="F.onnx", help="The file for the network.")],
    weight: Annotated[
        list[float] | None,
        typer.Option(help="How often a corpus's speakers are drawn; one for each, in order."),
    ] = None,
    hold_out: Annotated[
        list[Path] | None,
        typer.Option(metavar="CORPUS", help="Leave out its speakers, to calibrate on them later."),
    ] = None,
    anonymous: Annotated[
        list[Path] | None,
        typer.Option(metavar="CORPUS", help="Record no hash of its speakers in the network."),
    ] = None,
    sounds: Sounds = None,
    teacher: Annotated[
        Path | None, typer.Option(metavar="pretrained.pt", help="Resemblyzer's weights.")
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option(metavar="F.onnx", help="Go on from this network, or from ours: voxfuse."),
    ] = None,
    steps: Annotated[int, typer.Option(help="Batches to train on.")] = 6000,
    batch_size: Annotated[int, typer.Option(help="Examples in a batch.")] = 64,
    excerpt_s: Annotated[float, typer.Option(help="The mean length of an example.")] = 1.44,
    learning_rate: Annotated[float, typer.Option(help="Lower it for a last, short stage.")] = 0.003,
    seed: Annotated[int, typer.Option(help="Decides the first weights and every example.")] = 0,
    credit: Credit = "",
    force: Force = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Train a speaker network, on a GPU if there is one. Run it again to resume."""
    from voxfuse.io.corpora.corpus import read_corpus
    from voxfuse.tasks.diarization import read_located
    from voxfuse.training import network

    values = {"steps": steps, "batch_size": batch_size, "seed": seed}
    pace = {"excerpt_s": excerpt_s, "learning_rate": learning_rate}
    inputs = {"sounds": sounds or (), "teacher": teacher, "start_from": start_from}
    settings = network.NetworkTraining.checked(values | pace | inputs, source="options")
    weights = weight or [1.0] * len(corpora)
    if len(weights) != len(corpora) or not all(0 < one < math.inf for one in weights):
        raise InputError(f"--weight: give one positive number for each of {len(corpora)} corpora")
    if out.suffix != ".onnx" or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .onnx")
    if out.exists() and not force:
        raise InputError(f"{out}: exists; --force replaces it")
    with progress_bars() as progress:
        summary = network.train_network(
            list(zip(map(read_located, corpora), weights, strict=True)),
            out,
            settings=settings,
            hold_out={name for path in hold_out or () for name in read_corpus(path).speakers},
            anonymous={name for path in anonymous or () for name in read_corpus(path).speakers},
            credit=credit,
            jobs=jobs,
            progress=progress,
        )
    if as_json:
        return print_json({"out": str(out), **asdict(summary)})
    return print(
        f"Wrote {out}, trained for {summary.steps:,} steps on {summary.speakers:,} speakers. "
        "Make a system of it with `voxfuse train --model`."
    )
