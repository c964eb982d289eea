"""`voxfuse search`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.archives import Inputs, check_table, list_failures
from voxfuse.cli.options import Cache, Cluster, Jobs, Json, SystemName, workers
from voxfuse.cli.output import print_json, print_table, progress_bars, warn

if TYPE_CHECKING:
    from voxfuse.tasks.archives import Search


def search(
    query: Annotated[str, typer.Argument(help="A recording of the voice, with any @ selectors.")],
    inputs: Inputs,
    top: Annotated[int, typer.Option(min=1, help="How many hits to list.")] = 10,
    csv: Annotated[Path | None, typer.Option(help="Write one row per hit.")] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    cache: Cache = True,
    as_json: Json = False,
) -> None:
    """Where in an archive does this voice speak? Rank the places, with their times.

    The first query indexes the archive. Later ones read only new and changed files.
    """
    from voxfuse.tasks import archives

    check_table(csv, [query, *inputs])
    with progress_bars() as progress:
        result = archives.search(
            query,
            [*inputs],
            top=top,
            system=system,
            jobs=workers(jobs, cluster),
            cache=cache,
            progress=progress,
        )
    if csv:
        _write(csv, result)
    warn(*result.warnings)
    if as_json:
        print_json(asdict(result))
    else:
        _print(result)
    list_failures(result.failed)


def _write(path: Path, result: "Search") -> None:
    from dataclasses import fields

    from voxfuse.io.scores.tables import write_table
    from voxfuse.tasks.archives import Hit

    rows = (
        vars(hit) | {"passages": ",".join(f"{span.start}-{span.end}" for span in hit.passages)}
        for hit in result.hits
    )
    write_table(path, [field.name for field in fields(Hit)], map(dict.values, rows), private=True)


def _print(result: "Search") -> None:
    print_table(
        ["Recording", "from (s)", "to (s)", "passages", "log10 LR", "unbounded", "by chance"],
        (
            [
                hit.recording,
                f"{hit.start:.1f}",
                f"{hit.end:.1f}",
                str(len(hit.passages)),
                f"{hit.log10_lr:+.2f}",
                f"{hit.unbounded_log10_lr:+.2f}",
                _count(hit.by_chance),
            ]
            for hit in result.hits
        ),
    )
    print(
        f"\nSearched {result.voices:,} voices in {result.files:,} files ({result.hours:,.2f} h). "
        "The times are of each voice's longest passage.\n"
        f"If all were strangers, chance alone would give up to about {_count(result.chance_hits)} "
        f"of them a log10 LR of {result.chance_log10_lr:+.2f};\n"
        "the last column gives that number at each hit's ratio. A hit is a lead, not evidence."
    )


def _count(expected: float) -> str:
    return f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
