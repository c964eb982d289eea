"""Listing recordings that have no speaker labels, from files, folders and manifests."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, TypeAlias

from voxfuse.errors import InputError, VoxfuseError
from voxfuse.io.corpora.folders import list_folder
from voxfuse.io.corpora.listed import KaldiFolder, listed_source
from voxfuse.io.corpora.manifests import PATH_TITLES, timed_names
from voxfuse.io.scores.tables import read_table
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, read_lines

Cells: TypeAlias = dict[str, str]
"""A manifest's row, by the titles of its columns."""

_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_LISTS = (".txt", ".lst", ".list")


@dataclass(frozen=True)
class Failure:
    """A file that was left out, and why."""

    file: str
    error: str
    exit_status: int

    @classmethod
    def of(cls, file: str, error: VoxfuseError) -> Self:
        return cls(file, str(error), error.exit_status)


class Archive:
    """The recordings among some inputs, each once and in order.

    An input is a recording with any selectors, a folder with all below it, a table with a `path`
    column, a text file with one name on a line, or a Kaldi folder.
    """

    def __init__(self, inputs: Iterable[FilePath | Source]) -> None:
        self.failed: list[Failure] = []
        self.passed_over: list[str] = []
        """The files in folders whose names do not end as a recording's does."""
        self.rows: dict[Source | Failure, Cells] = {}
        """The manifest's row for each recording and failure that has one."""
        found: list[Source] = []
        for given in inputs:
            found += [given] if isinstance(given, Source) else self._expand(os.fspath(given))
        self.recordings = list(dict.fromkeys(found))

    def _expand(self, name: str) -> list[Source]:
        path = Path(name)
        # Unlike Path's methods, these do not raise for a name that is too long.
        is_file, is_folder = os.path.isfile, os.path.isdir
        if is_file(path / "wav.scp") or path.name == "wav.scp":
            kaldi = KaldiFolder(path if path.is_dir() else path.parent)
            found = [self._find(key, partial(kaldi.source, key)) for key in kaldi.utterances]
        elif is_folder(name):
            listing = list_folder(name)
            self.failed += [Failure.of(*failure) for failure in listing.errors.items()]
            self.passed_over += listing.unknown
            return listing.recordings
        elif name.lower().endswith((*_TABLES, *_LISTS)) and is_file(name):
            found = [
                self._find(
                    text, partial(_in_manifest, text, words, path), f"{name}, line {line}: ", row
                )
                for line, text, words, row in _manifest_rows(path)
            ]
        else:
            found = [self._find(name, partial(Source.parse, name))]
        return [source for source in found if source]

    def _find(
        self, name: str, parse: Callable[[], Source], place: str = "", row: Cells | None = None
    ) -> Source | None:
        """Return the recording, or note why there is none."""
        try:
            source = parse()
            if row and self.rows.setdefault(source, row) != row:
                raise InputError(
                    f"{name}: another row names the same audio. Remove one, or give each its "
                    "part in the columns start and end"
                )
        except InputError as error:
            self.failed.append(failure := Failure.of(name, InputError(f"{place}{error}")))
            self.rows[failure] = row or {}
            return None
        return source


def _manifest_rows(manifest: Path) -> Iterable[tuple[int, str, str, Cells]]:
    """Return each row's line, recording, word timings and cells."""
    if manifest.suffix.lower() in _LISTS:
        lines = enumerate(map(str.strip, read_lines(manifest)), 1)
        return [(number, name, "", {}) for number, name in lines if name]
    table = read_table(manifest, known=PATH_TITLES)
    names = timed_names(table)
    words = table.texts("words") if "words" in table else [""] * len(table)
    columns = {title: table.texts(place) for place, title in enumerate(table.titles) if title}
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return zip(table.lines, names, words, rows, strict=True)


def _in_manifest(text: str, words: str, manifest: Path) -> Source:
    """Name a manifest's recording from the working folder, so that the name can be pasted."""
    name = os.path.join(os.path.dirname(manifest), text)  # noqa: PTH118, PTH120
    source = replace(listed_source(text, manifest.parent), name=name)
    return source.with_words(words, manifest.parent) if words else source
