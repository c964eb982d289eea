"""What the commands that work through many recordings share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from voxfuse.io.corpora.archive import Failure

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Recordings, folders, or manifests that list them."),
]


def check_table(csv: Path | None, inputs: Sequence[str]) -> None:
    """Refuse, before any work, a table that would overwrite an input or another kind of file."""
    from voxfuse.io.text import TABLE, check_kind, check_outputs

    check_outputs([csv], inputs=inputs)
    check_kind(csv, TABLE)


def list_failures(failed: Sequence["Failure"]) -> None:
    """List the files that were left out, and exit with the status of the first."""
    if failed:
        sys.stdout.flush()
        print(f"Left out {len(failed):,} of the files:", file=sys.stderr)
        for failure in failed:
            print(f"error: {failure.error}", file=sys.stderr)
        raise typer.Exit(failed[0].exit_status)
