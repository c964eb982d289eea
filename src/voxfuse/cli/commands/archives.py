"""`voxfuse search`, `group` and `embed`."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import voxfuse
from voxfuse.cli.options import (
    ACTOR,
    Cache,
    Cluster,
    Inputs,
    Jobs,
    Json,
    SystemName,
    batch_options,
    existing_store,
)
from voxfuse.cli.output import check_files, list_failures, print_result, table_text, warn
from voxfuse.errors import InputError
from voxfuse.io.text import TABLE

if TYPE_CHECKING:
    from voxfuse.tasks.people import RecurringPerson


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
    from voxfuse.io.scores.tables import write_table
    from voxfuse.tasks.archives import Hit

    check_files([query, *inputs], (csv, TABLE))
    with batch_options(jobs, cluster) as batch:
        result = voxfuse.search(query, [*inputs], top=top, system=system, cache=cache, **batch)
    if csv:
        rows = (
            vars(hit) | {"passages": ",".join(f"{span.start}-{span.end}" for span in hit.passages)}
            for hit in result.hits
        )
        write_table(csv, [one.name for one in fields(Hit)], map(dict.values, rows), private=True)
    header = ["Recording", "from (s)", "to (s)", "passages", "log10 LR", "unbounded", "by chance"]
    cells = []
    for hit in result.hits:
        times = f"{hit.start:.1f}", f"{hit.end:.1f}", str(len(hit.passages))
        ratios = f"{hit.log10_lr:+.2f}", f"{hit.unbounded_log10_lr:+.2f}"
        cells.append([hit.recording, *times, *ratios, _count(hit.by_chance)])
    note = (
        f"Searched {result.voices:,} voices in {result.files:,} files ({result.hours:,.2f} h). "
        "The times are of each voice's longest passage.\n"
        f"If all were strangers, chance alone would give up to about {_count(result.chance_hits)} "
        f"of them a log10 LR of {result.chance_log10_lr:+.2f};\n"
        "the last column gives that number at each hit's ratio. A hit is a lead, not evidence."
    )
    print_result(result, table_text(header, cells), "", note, as_json=as_json)
    list_failures(result.failed)


def _count(expected: float) -> str:
    return f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"


def group(
    inputs: Inputs,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="LOG10_LR",
            help="The mean log10 LR at which groups join. Higher gives purer groups.",
            show_default="0.75",
        ),
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each file with its group.")] = None,
    people: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write clips of each recurring person, to be named."),
    ] = None,
    min_recordings: Annotated[
        int, typer.Option(min=1, help="With --people, in how many recordings a person must speak.")
    ] = 2,
    store: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="With --people, pass over those enrolled here."),
    ] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    cache: Cache = True,
    as_json: Json = False,
) -> None:
    """Sort recordings that have no labels by speaker, and find the recurring people of a series."""
    from voxfuse.io.scores.tables import write_table
    from voxfuse.tasks.archives import GROUP_LOG10_LR

    check_files([*inputs, store], (csv, TABLE))
    threshold = GROUP_LOG10_LR if threshold is None else threshold
    with (
        existing_store(store, system) if store else nullcontext() as opened,
        batch_options(jobs, cluster) as options,
    ):
        options |= {"people": people, "min_recordings": min_recordings, "store": opened}
        options |= {"actor": ACTOR, "system": None if opened else system}
        result = voxfuse.group([*inputs], threshold=threshold, cache=cache, **options)
    groups = list(enumerate(result.groups, 1))
    if csv:
        rows = ((file, number) for number, files in groups for file in files)
        write_table(csv, ["file", "group"], rows, private=True)
    lines = ("\n  ".join([f"Group {number}", *files]) for number, files in groups)
    more = _people_lines(result.people, people, min_recordings) if people else ()
    print_result(result, *lines, *more, as_json=as_json)
    list_failures(result.failed)


def _people_lines(people: Sequence["RecurringPerson"], folder: Path, least: int) -> Iterator[str]:
    yield ""
    if not people:
        yield f"Nobody was found in {least} recordings or more; try a lower --min-recordings."
        return
    rows = []
    for one in people:
        counts = str(one.group), str(one.recordings), f"{one.speech_seconds / 60:.1f} min"
        rows.append([one.name, *counts, str(len(one.clips) or "enrolled")])
    yield table_text(["Person", "group", "recordings", "speech", "clips"], rows)
    if any(one.clips for one in people):
        yield (
            f"\nListen to the clips in {folder}, and rename each person's folder to their name.\n"
            "Delete clips of anybody else, and the folders of people whom you do not want stored.\n"
            f"Then run `voxfuse enroll --manifest {shlex.quote(str(folder))}`, and give the store "
            "to `voxfuse diarize --store`."
        )


def embed(
    inputs: Inputs,
    out: Annotated[
        Path | None, typer.Option(metavar="F.npz", help="Write vectors, names and the space's id.")
    ] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Turn recordings into unit vectors for a vector database.

    Without --out, --json prints the vectors too.
    """
    if not (out or as_json):
        raise InputError("give --out F.npz to write the vectors, or --json to print them")
    check_files(inputs, (out, [".npz"]))
    with batch_options(jobs, cluster) as batch:
        result = voxfuse.embed([*inputs], system=system, **batch)
    count, size = result.vectors.shape
    document = asdict(result) | {"size": size, "out": out}
    del document["vectors"]
    if out:
        result.save(out)
    else:
        document["vectors"] = result.vectors.tolist()
    warn(*result.warnings)
    noun = "vector" if count == 1 else "vectors"
    line = f"Wrote {count:,} {noun} of {size} values to {out}, in the space {result.space}"
    print_result(document, line, as_json=as_json)
    list_failures(result.failed)
