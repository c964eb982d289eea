"""`voxfuse study imitation`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cluster, Jobs, Json, Out, Seed, SystemName, present, workers
from voxfuse.cli.output import progress_bars


def imitation(
    corpus: Annotated[
        Path,
        typer.Argument(
            help="A manifest with `path,speaker,imitates,sentence`; with --simulate, any corpus "
            "whose speakers read the same sentences."
        ),
    ],
    out: Out,
    simulate: Annotated[
        bool,
        typer.Option("--simulate", help="Simulate the imitations by moving pitch and tempo."),
    ] = False,
    pair: Annotated[
        list[str] | None,
        typer.Option(metavar="IMITATOR:TARGET", help="Study only this pair. Repeatable."),
    ] = None,
    join: Annotated[
        int, typer.Option(min=1, help="Sentences to a passage; the thesis's lasted 10 to 20 s.")
    ] = 1,
    floor: Annotated[float, typer.Option(help="Lowest F0 in Hz.")] = 75,
    ceiling: Annotated[float, typer.Option(help="Highest F0 in Hz.")] = 600,
    system: SystemName = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure which prosodic features and cues an imitator can fool."""
    from voxfuse.studies.imitation.study import study_imitation

    with progress_bars() as progress:
        findings = study_imitation(
            corpus,
            out,
            simulate=simulate,
            pairs=pair or (),
            join=join,
            floor_hz=floor,
            ceiling_hz=ceiling,
            system=system,
            seed=seed,
            jobs=workers(jobs, cluster),
            progress=progress,
        )
    present(findings, out, as_json=as_json)
