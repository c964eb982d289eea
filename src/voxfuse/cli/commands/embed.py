"""`voxfuse embed`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.archives import Inputs, list_failures
from voxfuse.cli.options import Cluster, Jobs, Json, SystemName, workers
from voxfuse.cli.output import print_json, progress_bars, warn
from voxfuse.errors import InputError


def embed(
    inputs: Inputs,
    out: Annotated[
        Path | None, typer.Option(metavar="F.npz", help="Write vectors, names and the space's id.")
    ] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Turn recordings into unit vectors for a vector database.

    Without --out, --json prints the vectors too.
    """
    from voxfuse.io.text import check_kind, check_outputs
    from voxfuse.tasks import embedding

    if not (out or as_json):
        raise InputError("give --out F.npz to write the vectors, or --json to print them")
    check_outputs([out], inputs=inputs)
    check_kind(out, [".npz"])
    with progress_bars() as progress:
        result = embedding.embed(
            [*inputs], system=system, jobs=workers(jobs, cluster), progress=progress
        )
    if out:
        result.save(out)
    warn(*result.warnings)
    count, size = result.vectors.shape
    if as_json:
        document = asdict(result) | {"size": size, "out": out and str(out)}
        del document["vectors"]
        print_json(document if out else document | {"vectors": result.vectors.tolist()})
    else:
        noun = "vector" if count == 1 else "vectors"
        print(f"Wrote {count:,} {noun} of {size} values to {out}, in the space {result.space}")
    list_failures(result.failed)
