"""`voxfuse systems`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.commands.data import announce
from voxfuse.cli.options import Force, Jobs, Json
from voxfuse.cli.output import print_json, print_table, progress_bars, warn

app = typer.Typer(no_args_is_help=True, help="Install a stronger system, and choose your default.")

Name = Annotated[str, typer.Argument(help="A name from `voxfuse systems list`.")]


@app.command()
def install(
    name: Name,
    model: Annotated[
        Path | None, typer.Option(metavar="F.onnx", help="The network, if you have the file.")
    ] = None,
    corpus: Annotated[
        str | None,
        typer.Option("--corpus", metavar="CORPUS", help="Fit on this, and not on LibriSpeech."),
    ] = None,
    force: Force = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Download a pretrained network and open speech, fit a system, and make it your default."""
    from voxfuse.io.corpora.catalogue import CORPORA
    from voxfuse.io.text import content_hash
    from voxfuse.system.pretrained import HUB_MODELS
    from voxfuse.tasks.data import corpus_status
    from voxfuse.training.install import CORPUS, install_system, needs_fitting

    if needs_fitting(name, force=force):
        if not model:
            print(f"{name}: {HUB_MODELS[name].credit}; 28 MB", file=sys.stderr)
        elif content_hash(model).hex() != HUB_MODELS[name].sha256:
            warn(f"{model}: is not the published {name} file, so its error rates may differ")
        if (speech := corpus or CORPUS) in CORPORA:
            status = corpus_status(speech)
            announce(status, status.download_bytes)
    with progress_bars() as progress:
        system = install_system(
            name, model=model, corpus=corpus, force=force, jobs=jobs, progress=progress
        )
    for note in system.card["notes"]:
        warn(note)
    _report_choice(name, as_json)


@app.command("list")
def show(as_json: Json = False) -> None:
    """List the named systems, and mark your default."""
    from voxfuse.system.registry import list_systems

    if as_json:
        return print_json(list(map(asdict, list_systems())))
    return print_table(
        ["System", "in use", "folder"],
        (
            [one.name, "yes" if one.is_default else "", one.folder or "not installed"]
            for one in list_systems()
        ),
    )


@app.command()
def use(
    name: Annotated[str, typer.Argument(help="A name from `voxfuse systems list`, or a folder.")],
    as_json: Json = False,
) -> None:
    """Make a system your default. `default` goes back to the one in the package."""
    from voxfuse.system.registry import use_system
    from voxfuse.system.system import System

    System.load(name)  # A damaged system must not become the default.
    use_system(name)
    _report_choice(name, as_json)


@app.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Delete an installed system. Stores hold their own copies, and go on working."""
    from voxfuse.system.registry import remove_system, system_name

    remove_system(name)
    if as_json:
        return show(as_json)
    return print(f"Removed {name}. The system in use is {system_name(None)}.")


def _report_choice(name: str, as_json: bool) -> None:
    if overriding := os.environ.get("VOXFUSE_SYSTEM"):
        warn(f"VOXFUSE_SYSTEM is set, so {overriding} is used until you unset it")
    if as_json:
        return show(as_json)
    back = "" if name == "default" else " `voxfuse systems use default` goes back."
    return print(
        f"Your default system is now {name}.{back}\n"
        "Existing stores keep theirs. To move one, run "
        f"`voxfuse speakers reenroll --store STORE --system {name} --manifest CORPUS`."
    )
