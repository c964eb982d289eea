"""`voxfuse study prosody`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cluster, Jobs, Json, Out, Seed, present, workers
from voxfuse.cli.output import progress_bars


def prosody(
    corpus: Annotated[
        Path, typer.Argument(help="A manifest, a folder of speaker folders, or a Kaldi folder.")
    ],
    out: Out,
    words: Annotated[
        bool,
        typer.Option(help="Also measure words: from timing files, else aligned or recognised."),
    ] = True,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Prosody, jitter and shimmer beside the spectrum: chapter 3 of Farrús's thesis."""
    from voxfuse.studies.prosody.study import study_prosody

    with progress_bars() as progress:
        findings = study_prosody(
            corpus, out, words=words, seed=seed, jobs=workers(jobs, cluster), progress=progress
        )
    present(findings, out, as_json=as_json)
