"""The `voxfuse` program: its commands, and the exit status of each kind of failure."""

import atexit
import gc
import re
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from importlib import import_module
from inspect import cleandoc
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from voxfuse.cli.output import plain_text
from voxfuse.errors import InputError, VoxfuseError, file_errors

_START_UP_S = 2.0
_MODULES = {
    "compare": ["compare"],
    "case": ["case"],
    "analyze": ["analyze"],
    "diarize": ["diarize"],
    "archives": ["search", "group", "embed"],
    "recognition": ["enroll", "verify", "identify"],
    "stream": ["stream"],
    "speakers": ["speakers"],
    "service": ["serve", "keys"],
    "installed": ["systems", "data", "cache"],
    "training": ["train", "calibrate", "add-faces", "train-network"],
    "measuring": ["evaluate", "metrics"],
    "fuse": ["fuse"],
    "study": ["study"],
    "convert": ["convert"],
    "listen": ["listen"],
}
"""The commands in each module of `commands`. Each is a function or a `Typer` of that name."""
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


class _Commands(Mapping[str, Any]):
    """Imports a command when it is asked for. Its module may hold a `Command` that parses it."""

    def __getitem__(self, name: str) -> Any:
        module = import_module(f"voxfuse.cli.commands.{_HOMES[name]}")
        holder, found = typer.Typer(add_completion=False), getattr(module, name.replace("-", "_"))
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=name)
        else:
            holder.command(name, cls=getattr(module, "Command", None))(found)
        command = typer.main.get_group(holder).commands[name]
        for each in (command, *getattr(command, "commands", {}).values()):
            _tidy_help(each)
            each.callback = each.callback and plain_text()(each.callback)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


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


class _Program(TyperGroup):
    def __init__(self, **options: Any) -> None:
        options["commands"] = _Commands()
        super().__init__(**options)
        _tidy_help(self)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, EOFError) as error:  # Typer would exit with 1, a rejection.
            raise VoxfuseError(f"a connection or the output was closed: {error!r}") from None


app = typer.Typer(
    cls=_Program, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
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


def _defer_garbage_collection() -> None:
    """Search for garbage neither during the imports, nor through all of numba at the exit.

    Those searches find next to nothing, and would take a quarter of a short `compare`.
    """
    gc.disable()
    resumption = threading.Timer(_START_UP_S, gc.enable)
    resumption.daemon = True
    resumption.start()
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A crash exits with 4, so that it never reads as a rejection."""
    if arguments is None:
        arguments = sys.argv[1:]
        _defer_garbage_collection()
    try:
        _run(arguments)
    except VoxfuseError as error:
        with plain_text():
            print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception:
        with plain_text():
            traceback.print_exc()
        sys.exit(VoxfuseError.exit_status)
