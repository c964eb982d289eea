"""What the commands on a speaker store share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from voxfuse.store.store import Store

ACTOR = "command line"
NO_LIVENESS = "Liveness is not checked: another recording of the speaker, or a clone, can pass."

StoreLocation = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="PATH_OR_URL",
        help="A SQLite file, or a postgresql:// URL.",
        show_default="$VOXFUSE_STORE, else speakers.db in your data folder",
    ),
]
StoreSystem = Annotated[
    str | None,
    typer.Option(
        "--system",
        metavar="SYSTEM",
        help="The system for a new store. A store keeps its own, and refuses any other.",
    ),
]
Name = Annotated[str, typer.Argument(help="The speaker's name, or any id of yours.")]
Probe = Annotated[str, typer.Argument(help="The recording, with any @ selectors.")]
Far = Annotated[
    float | None,
    typer.Option(metavar="RATE", help="The highest false-accept rate, such as 0.005."),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="LOG10_LR", help="The least log10 LR to accept.", show_default="2, a ratio of 100"
    ),
]


def existing_store(location: str | None, system: str | None = None) -> "Store":
    from voxfuse.store.store import Store

    return Store(location, system=system, create=False)
