"""The `voxfuse` program: its commands, and the exit status of each kind of failure."""

import sys
import traceback

import typer

from voxfuse.cli.lazy import lazy_group
from voxfuse.errors import InputError, VoxfuseError

COMMANDS = (
    *("compare", "analyze", "evaluate"),
    *("enroll", "verify", "identify", "speakers", "serve", "keys", "cache"),
    *("systems", "data"),
    *("train", "calibrate", "add-faces", "train-network"),
    *("metrics", "fuse"),
    *("study", "convert", "listen"),
)

app = typer.Typer(
    cls=lazy_group("voxfuse.cli.commands", COMMANDS),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def voxfuse() -> None:
    """Is this the same speaker? A calibrated likelihood ratio, and the cues it rests on."""


def _check_encoding(arguments: list[str]) -> None:
    for argument in arguments:
        try:
            argument.encode()
        except UnicodeEncodeError:
            raise InputError(f"{argument!a}: the name is not UTF-8; rename the file") from None


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A crash exits with 4, so that it never reads as a rejection."""
    try:
        _check_encoding(sys.argv[1:] if arguments is None else arguments)
        app(arguments, prog_name="voxfuse")
    except VoxfuseError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        named = error.filename is not None
        print(
            f"error: {f'{error.filename}: {error.strerror}' if named else error}", file=sys.stderr
        )
        sys.exit(InputError.exit_status if named else VoxfuseError.exit_status)
    except Exception:
        traceback.print_exc()
        sys.exit(VoxfuseError.exit_status)
