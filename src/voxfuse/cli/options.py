"""Options that several commands share."""

from typing import Annotated

import typer

from voxfuse.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Worker processes.", show_default="one per core")
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://host:8786."),
]
Cache = Annotated[bool, typer.Option(help="Reuse analyses of audio that was seen before.")]
SystemName = Annotated[
    str | None,
    typer.Option(
        "--system",
        metavar="SYSTEM",
        help="A folder made by `voxfuse train`, or `default` for the one in the package.",
        show_default="$VOXFUSE_SYSTEM, else default",
    ),
]
Credit = Annotated[str, typer.Option(help="The speech's source and licence, for the card.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what an earlier run wrote.")]


def workers(jobs: int | None, cluster: str | None) -> int | str | None:
    """Turn `--jobs` and `--cluster` into the library's `jobs`."""
    if jobs and cluster:
        raise InputError("--jobs counts local processes; with --cluster, leave it out")
    return cluster or jobs
