"""`voxfuse study`."""

import typer

from voxfuse.cli.lazy import lazy_group

STUDIES = ("prosody", "short-term", "multimodal", "conversion", "imitation", "dialect")

app = typer.Typer(
    cls=lazy_group("voxfuse.cli.commands.studies", STUDIES),
    help="Run a paper's experiment on your corpus, with its published figures beside yours.",
    no_args_is_help=True,
)
