"""What `metrics` and `fuse` share: some options, and the printing of their tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.output import print_table

if TYPE_CHECKING:
    from voxfuse.reports.sections import Section

Report = Annotated[
    Path | None, typer.Option(metavar="F.html", help="Write the measures and plots as one page.")
]
Failed = Annotated[
    float | None,
    typer.Option(metavar="SCORE", help="A value, such as -1, that stands for a missing score."),
]
Bootstrap = Annotated[
    int,
    typer.Option(min=0, max=10_000, help="Draws of the speakers for the intervals; 0 for none."),
]


def print_sections(sections: Iterable["Section"]) -> None:
    for at, section in enumerate(sections):
        print(f"\n{section.title}" if at else section.title)
        print_table(section.header, section.rows)
        for note in section.notes:
            print(note)
