"""The `voxfuse` program: its commands, and the exit status of each kind of failure."""

import atexit
import gc
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from inspect import cleandoc
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from voxfuse.cli.output import plain_text
from voxfuse.errors import InputError, VoxfuseError, file_errors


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
        command = typer.main.get_group(holder).commands[name]
        _prepare(command)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _prepare(command: Any) -> None:
    """Tidy the help of a command and its subcommands, and guard what they print."""
    _tidy_help(command)
    if not hasattr(command, "commands"):
        command.callback = plain_text()(command.callback)
    elif not isinstance(command.commands, _Commands):
        for subcommand in command.commands.values():
            _prepare(subcommand)


def _tidy_help(command: Any) -> None:
    """Typer would show `--json <bool>` and `{file}`, and break lines where the docstring does."""
    command.help = command.help and re.sub(r"(?<=\S)\n(?=\S)", " ", cleandoc(command.help))
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
        elif parameter.param_type_name == "argument":
            name = (parameter.metavar or parameter.name.upper()).rstrip(".")
            parameter.metavar = f"{name}..." if parameter.nargs == -1 else name
            usage = parameter.metavar if parameter.required else f"[{parameter.metavar}]"
            parameter.get_usage_pieces = lambda _, usage=usage: [usage]


def lazy_group(package: str, names: Sequence[str]) -> type[TyperGroup]:
    """Each name is a module of `package`, which holds a function of that name or a Typer `app`.

    A module may also hold `Command`, the class that parses its function's arguments.
    """

    class Group(TyperGroup):
        def __init__(self, **options: Any) -> None:
            options["commands"] = _Commands(package, names)
            super().__init__(**options)
            _tidy_help(self)

        def invoke(self, ctx: Any) -> Any:
            try:
                return super().invoke(ctx)
            except (BrokenPipeError, EOFError) as error:  # Typer would exit with 1, a rejection.
                raise VoxfuseError(f"a connection or the output was closed: {error!r}") from None

    return Group


COMMANDS = (
    *("compare", "analyze", "evaluate"),
    *("diarize", "search", "group", "embed"),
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


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"voxfuse {version('voxfuse')}")
        raise typer.Exit


@app.callback()
def voxfuse(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Is this the same speaker? A calibrated likelihood ratio, and the cues it rests on."""


def _checked(argument: str) -> str:
    try:
        argument.encode()
    except UnicodeEncodeError:
        raise InputError(f"{argument!a}: the name is not UTF-8; rename the file") from None
    # Standard input with a selector, as in `-@ch2`, would be taken for an option.
    return f"/dev/stdin{argument[1:]}" if argument.startswith("-@") else argument


def _run(arguments: list[str]) -> None:
    try:
        app([_checked(argument) for argument in arguments], prog_name="voxfuse")
    except OSError as error:
        if error.filename is None:
            raise VoxfuseError(error.strerror or str(error)) from None
        with file_errors(error.filename):
            raise


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A crash exits with 4, so that it never reads as a rejection."""
    # Python's last search for garbage, through all of numba, would take a fifth of a `compare`.
    atexit.register(gc.freeze)
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except VoxfuseError as error:
        with plain_text():
            print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception:
        with plain_text():
            traceback.print_exc()
        sys.exit(VoxfuseError.exit_status)
