"""`voxfuse listen`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse.cli.commands.study import present
from voxfuse.cli.options import Json, Seed
from voxfuse.cli.output import warn
from voxfuse.server.running import (
    LOOPBACK,
    is_loopback,
    require_server_extra,
    run_server,
    take_port,
)

listen = typer.Typer(
    help="Run listening tests in the browser: same speaker, same accent, and which accent.",
    no_args_is_help=True,
)


@listen.command()
def serve(
    stimuli: Annotated[Path, typer.Argument(help="A manifest with `path,speaker,accent`.")],
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The folder for the answers. A restart goes on from it."),
    ],
    language: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The language of the recordings, such as English. Listeners are asked how well "
            "they know it.",
        ),
    ] = "",
    choice: Annotated[
        list[str] | None,
        typer.Option(metavar="ACCENT", help="Offer this accent too in the third test. Repeatable."),
    ] = None,
    items: Annotated[int, typer.Option(min=1, max=1000, help="Items in each test.")] = 15,
    seed: Seed = 0,
    host: Annotated[str, typer.Option(help="The address to serve on.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8001,
    as_json: Json = False,
) -> None:
    """Serve the three tests on your stimuli, and save each answer as it is given."""
    require_server_extra()
    from voxfuse.server.listening import listening_app
    from voxfuse.studies.listening.design import Design, read_sounds
    from voxfuse.studies.listening.experiment import Experiment
    from voxfuse.tasks.diarization import read_located

    corpus = read_located(stimuli)
    design = Design.of(corpus, language=language, choices=choice or (), items=items, seed=seed)
    with take_port(host, port) as listener:
        sounds = read_sounds([entry.source for entry in corpus])
        experiment = Experiment.start(out, design)
        if not design.language:
            warn("listeners must say how well they know the language; name it with --language")
        if not is_loopback(listener):
            warn("anyone who can reach this address can hear the stimuli and take part")
        run_server(listening_app(experiment, sounds), listener, as_json=as_json)


@listen.command()
def results(
    folder: Annotated[Path, typer.Argument(help="The --out of `listen serve`.")],
    as_json: Json = False,
) -> None:
    """Tabulate the answers so far, and write the tables and every answer into the folder."""
    from voxfuse.studies.listening.experiment import Experiment
    from voxfuse.studies.listening.results import listening_results, write_answers

    experiment = Experiment.open(folder)
    findings = listening_results(experiment)
    write_answers(experiment, folder / "answers.csv")
    present(findings, folder, as_json=as_json)
