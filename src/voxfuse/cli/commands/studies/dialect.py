"""`voxfuse study dialect`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cluster, Jobs, Json, Out, Seed, present, workers
from voxfuse.cli.output import progress_bars


def dialect(
    corpus: Annotated[Path, typer.Argument(help="A manifest with `path,speaker,style`.")],
    out: Out,
    natural: Annotated[
        str, typer.Option(metavar="STYLE", help="The style that is no disguise.")
    ] = "natural",
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Identify speakers who put on an accent, with and without models of their disguises."""
    from voxfuse.studies.dialect.study import study_dialect

    with progress_bars() as progress:
        findings = study_dialect(
            corpus, out, natural=natural, seed=seed, jobs=workers(jobs, cluster), progress=progress
        )
    present(findings, out, as_json=as_json)
