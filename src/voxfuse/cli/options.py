"""Options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Worker processes.", show_default="one per core")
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
