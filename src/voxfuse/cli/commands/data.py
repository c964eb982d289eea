"""`voxfuse data`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.options import Force, Json
from voxfuse.cli.output import print_json, print_table, progress_bars, warn

if TYPE_CHECKING:
    from voxfuse.tasks.data import CorpusStatus

app = typer.Typer(no_args_is_help=True, help="Download open corpora of speech and faces.")


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="A name from `voxfuse data list`.")],
    source: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="PATH", help="An archive or folder of it; may be repeated."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Download and check an open corpus. Its name then works wherever a CORPUS does."""
    from voxfuse.tasks.data import corpus_status, get_data

    before = corpus_status(name)
    announce(before, 0 if source else before.size_bytes if force else before.download_bytes)
    with progress_bars() as progress:
        corpus = get_data(name, source=source or (), force=force, progress=progress)
    if corpus.files < corpus.files_in_whole:
        warn(f"{name}: this copy has {corpus.files:,} of its {corpus.files_in_whole:,} files")
    if as_json:
        return print_json(asdict(corpus))
    return print(f"{name} is ready, with {corpus.files:,} files listed in {corpus.folder}")


@app.command("list")
def show(as_json: Json = False) -> None:
    """List the open corpora, with their sizes and licences."""
    from voxfuse.tasks.data import list_data

    if as_json:
        return print_json(list(map(asdict, list_data())))
    return print_table(
        ["Corpus", "content", "licence", "size", "here"],
        (
            [
                one.name,
                one.description,
                one.licence,
                _size(one.size_bytes),
                "yes" if one.folder else "",
            ]
            for one in list_data()
        ),
    )


def announce(corpus: "CorpusStatus", download_bytes: int) -> None:
    """Say whose corpus it is, on what terms, and how much will be downloaded."""
    size = f"; {_size(download_bytes)} to download" if download_bytes else ""
    print(f"{corpus.name}: {corpus.credit}; licence: {corpus.licence}{size}", file=sys.stderr)


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:.0f} MB" if size_bytes < 1e9 else f"{size_bytes / 1e9:.1f} GB"
