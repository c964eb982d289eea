"""`voxfuse study short-term`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cluster, Jobs, Json, Out, Seed, present, workers
from voxfuse.cli.output import progress_bars


def short_term(
    corpus: Annotated[Path, typer.Argument(help="A manifest, speaker folders or a Kaldi folder.")],
    out: Out,
    max_gaussians: Annotated[
        int, typer.Option(help="The largest mixture: a power of two from 2 to 1024.")
    ] = 1024,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Luengo et al.: does frame-by-frame pitch and energy add to a GMM-UBM on cepstra?"""
    from voxfuse.studies.short_term.study import study_short_term

    with progress_bars() as progress:
        findings = study_short_term(
            corpus,
            out,
            max_gaussians=max_gaussians,
            seed=seed,
            jobs=workers(jobs, cluster),
            progress=progress,
        )
    present(findings, out, as_json=as_json)
