"""Write `cli.md` from the commands' own help."""

from inspect import cleandoc
from pathlib import Path

import typer

from voxfuse.cli.app import app

INTRODUCTION = """# Commands

`voxfuse COMMAND --help` gives the same, with defaults. Every command takes `--json`, which prints
one document on stdout; progress and messages go to stderr.

| Exit status | Meaning |
|---|---|
| 0 | done |
| 1 | `verify` rejected |
| 2 | bad input or usage |
| 3 | too little speech |
| 4 | anything else, so a crash never reads as a rejection |

| Variable | Sets |
|---|---|
| `VOXFUSE_SYSTEM` | the default `--system` |
| `VOXFUSE_DATA` | the folder of [corpora and installed systems](data.md#where-things-are-kept) |
| `VOXFUSE_STORE` | the default `--store` |
| `VOXFUSE_CACHE` | the folder of the [analysis cache](compare.md#workers-and-the-cache) |
"""


def commands(group=None, words=()):
    """Yield the words and the object of every command."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield (*words, name), command


def section(words, command):
    usage, rows = [], []
    for one in command.params:
        if one.param_type_name == "argument":
            name = (one.metavar or one.name).upper().rstrip(".") + "..." * (one.nargs == -1)
            usage.append(name if one.required else f"[{name}]")
        else:
            name = ", ".join([*one.opts, *one.secondary_opts]) + f" {one.metavar or ''}".rstrip()
            usage += [name] * one.required
        if one.opts != ["--json"]:
            rows.append(f"| `{name}` | {one.help or ''} |")
    table = ["| Argument or option | Meaning |", "|---|---|", *rows]
    lines = [f"## {' '.join(words)}", f"    voxfuse {' '.join([*words, *usage])}"]
    return "\n\n".join([*lines, cleandoc(command.help), "\n".join(table)]) + "\n"


if __name__ == "__main__":
    page = "\n".join([INTRODUCTION, *(section(*found) for found in commands())])
    Path(__file__).with_name("cli.md").write_text(page, "utf-8")
