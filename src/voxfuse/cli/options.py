"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.output import print_json, print_table, warn
from voxfuse.errors import InputError

if TYPE_CHECKING:
    from voxfuse.reports.sections import Section
    from voxfuse.store.store import Store
    from voxfuse.studies.findings import Findings

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Worker processes.", show_default="one per core")
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://host:8786."),
]
Cache = Annotated[bool, typer.Option(help="Reuse analyses of audio that was seen before.")]
SystemName = Annotated[
    str | None,
    typer.Option(
        "--system",
        metavar="SYSTEM",
        help="A name from `voxfuse systems list`, or a folder made by `voxfuse train`.",
        show_default="$VOXFUSE_SYSTEM, else your default",
    ),
]
Floor = Annotated[
    float | None, typer.Option(metavar="HZ", help="Lowest F0.", show_default="fitted to the voice")
]
Ceiling = Annotated[
    float | None, typer.Option(metavar="HZ", help="Highest F0.", show_default="fitted to the voice")
]
Sounds = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Noise and music for backgrounds, in a folder for each kind."),
]
Credit = Annotated[str, typer.Option(help="The speech's source and licence, for the card.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what an earlier run wrote.")]


def workers(jobs: int | None, cluster: str | None) -> int | str | None:
    """Turn `--jobs` and `--cluster` into the library's `jobs`."""
    if jobs and cluster:
        raise InputError("--jobs counts local processes; with --cluster, leave it out")
    return cluster or jobs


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


ACTOR = "command line"
NO_LIVENESS = "Liveness is not checked: another recording of the speaker, or a clone, can pass."

StoreLocation = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="PATH_OR_URL",
        help="A SQLite file, or a postgresql:// URL.",
        show_default="$VOXFUSE_STORE, else speakers.db in your data folder",
    ),
]
StoreSystem = Annotated[
    str | None,
    typer.Option(
        "--system",
        metavar="SYSTEM",
        help="The system for a new store. A store keeps its own, and refuses any other.",
    ),
]
Name = Annotated[str, typer.Argument(help="The speaker's name, or any id of yours.")]
Probe = Annotated[str, typer.Argument(help="The recording, with any @ selectors; - for stdin.")]
Far = Annotated[
    float | None,
    typer.Option(
        metavar="RATE", help="The share of impostors to accept at most.", show_default="0.01"
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="LOG10_LR", help="A fixed least log10 LR to accept, in place of --far."),
]


def existing_store(location: str | None, system: str | None = None) -> "Store":
    from voxfuse.store.store import Store

    return Store(location, system=system, create=False)


Out = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The folder for the results. A stopped run resumes from it."),
]
Seed = Annotated[int, typer.Option(min=0, help="Decides every split and draw.")]


def present(findings: "Findings", out: Path, *, as_json: bool) -> None:
    """Write the findings into `out`, and print them."""
    from voxfuse.studies.output import REPORT, write_findings

    write_findings(findings, out)
    warn(*findings.warnings)
    if as_json:
        return print_json({"out": str(out), **findings.document()})
    print_sections(table.section() for table in findings.tables)
    return print(f"\nWrote {out / REPORT}")
