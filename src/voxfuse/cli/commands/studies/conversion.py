"""`voxfuse study conversion`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cluster, Jobs, Json, Out, Seed, SystemName, present, workers
from voxfuse.cli.output import progress_bars


def conversion(
    corpus: Annotated[
        Path,
        typer.Argument(help="A corpus of parallel sentences, or a folder with `train` and `eval`."),
    ],
    out: Out,
    system: SystemName = None,
    conversions: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Conversions made elsewhere, named SOURCE_to_TARGET_*. Repeatable."
        ),
    ] = None,
    sentences: Annotated[
        list[int] | None,
        typer.Option(
            help="Sentences to train a mapping on. Repeatable.", show_default="10, 30, 80"
        ),
    ] = None,
    enrolment: Annotated[int, typer.Option(min=1, help="Sentences to enrol a voice from.")] = 10,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="LOG10_LR", help="Accept from here, as `verify`.", show_default="2"),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure how often converted voices pass for their targets, cue by cue."""
    from voxfuse.studies.conversion.study import SIZES, study_conversion

    with progress_bars() as progress:
        findings = study_conversion(
            corpus,
            out,
            system=system,
            conversions=conversions or (),
            sizes=sentences or SIZES,
            enrolment=enrolment,
            threshold=threshold,
            seed=seed,
            jobs=workers(jobs, cluster),
            progress=progress,
        )
    present(findings, out, as_json=as_json)
