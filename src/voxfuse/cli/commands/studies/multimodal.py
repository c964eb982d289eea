"""`voxfuse study multimodal`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.options import Cluster, Jobs, Json, Out, Seed, present, workers
from voxfuse.cli.output import progress_bars


def multimodal(
    corpus: Annotated[
        Path, typer.Argument(help="Speech: a manifest, speaker folders or a Kaldi folder.")
    ],
    faces: Annotated[
        Path, typer.Argument(help="Aligned face crops: a manifest or person folders.")
    ],
    out: Out,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Prosody, spectrum and face, fused in steps: chapter 4 of Farrús's thesis."""
    from voxfuse.studies.multimodal.study import study_multimodal

    with progress_bars() as progress:
        findings = study_multimodal(
            corpus, faces, out, seed=seed, jobs=workers(jobs, cluster), progress=progress
        )
    present(findings, out, as_json=as_json)
