"""The `voxfuse` program: its commands, and the exit status of each kind of failure."""

import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from voxfuse.errors import InputError, VoxfuseError


@dataclass(frozen=True, eq=False)
class _Commands(Mapping[str, Any]):
    package: str
    names: Sequence[str]

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(name)
        identifier = name.replace("-", "_")
        module = import_module(f"{self.package}.{identifier}")
        holder = typer.Typer(add_completion=False)
        if hasattr(module, "app"):
            holder.add_typer(module.app, name=name)
        else:
            holder.command(name, cls=getattr(module, "Command", None))(getattr(module, identifier))
        return typer.main.get_group(holder).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def lazy_group(package: str, names: Sequence[str]) -> type[TyperGroup]:
    """Each name is a module of `package`, which holds a function of that name or a Typer `app`.

    A module may also hold `Command`, the class that parses its function's arguments.
    """

    class Group(TyperGroup):
        def __init__(self, **options: Any) -> None:
            options["commands"] = _Commands(package, names)
            super().__init__(**options)

        def invoke(self, ctx: Any) -> Any:
            try:
                return super().invoke(ctx)
            except (BrokenPipeError, EOFError) as error:  # Typer would exit with 1, a rejection.
                raise VoxfuseError(f"a connection or the output was closed: {error!r}") from None

    return Group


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
