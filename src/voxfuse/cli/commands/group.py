"""`voxfuse group`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.archives import Inputs, check_table, list_failures
from voxfuse.cli.options import Cache, Cluster, Jobs, Json, SystemName, workers
from voxfuse.cli.output import print_json, progress_bars, warn


def group(
    inputs: Inputs,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="LOG10_LR",
            help="The mean log10 LR at which groups join. Higher gives purer groups.",
            show_default="0.75",
        ),
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each file with its group.")] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    cache: Cache = True,
    as_json: Json = False,
) -> None:
    """Sort recordings that have no labels by speaker."""
    from voxfuse.io.scores.tables import write_table
    from voxfuse.tasks import archives

    check_table(csv, inputs)
    with progress_bars() as progress:
        result = archives.group(
            [*inputs],
            threshold=archives.GROUP_LOG10_LR if threshold is None else threshold,
            system=system,
            jobs=workers(jobs, cluster),
            cache=cache,
            progress=progress,
        )
    if csv:
        rows = ((file, number) for number, files in enumerate(result.groups, 1) for file in files)
        write_table(csv, ["file", "group"], rows, private=True)
    warn(*result.warnings)
    if as_json:
        print_json(asdict(result))
    else:
        for number, files in enumerate(result.groups, 1):
            print(f"Group {number}", *files, sep="\n  ")
    list_failures(result.failed)
