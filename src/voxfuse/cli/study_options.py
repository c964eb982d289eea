"""What every study's command shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.output import print_json, warn
from voxfuse.cli.score_options import print_sections

if TYPE_CHECKING:
    from voxfuse.studies.findings import Findings

Out = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The folder for the results. A stopped run resumes from it."),
]
Seed = Annotated[int, typer.Option(min=0, help="Decides every split and draw.")]


def present(findings: "Findings", out: Path, *, as_json: bool) -> None:
    """Write the findings into `out`, and print them."""
    from voxfuse.studies.output import REPORT, write_findings

    write_findings(findings, out)
    for warning in findings.warnings:
        warn(warning)
    if as_json:
        return print_json({"out": str(out), **findings.document()})
    print_sections(table.section() for table in findings.tables)
    return print(f"\nWrote {out / REPORT}")
