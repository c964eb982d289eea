"""Listing recordings that have no speaker labels, from files, folders and manifests."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from voxfuse.errors import InputError, VoxfuseError
from voxfuse.io.corpora.corpus import AUDIO_SUFFIXES
from voxfuse.io.corpora.listed import KaldiFolder, listed_source
from voxfuse.io.scores.tables import read_table
from voxfuse.io.selectors import Selector
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, read_lines

_PATH_TITLES = ("path", "file", "filename", "file_name", "filepath", "file_path", "audio", "wav")
_TABLES, _LISTS = (".csv", ".tsv", ".csv.gz", ".tsv.gz"), (".txt", ".lst", ".list")
_NO_AUDIO = {".csv", ".tsv", ".txt", ".json", ".md", ".rttm", ".ctm", ".textgrid", ".npz", ".png"}
"""What commonly lies beside recordings, and is passed over without a word."""


@dataclass(frozen=True)
class Failure:
    """A file that was left out, and why."""

    file: str
    error: str
    exit_status: int

    @classmethod
    def of(cls, file: str, error: VoxfuseError) -> Self:
        return cls(file, str(error), error.exit_status)


class Listed(NamedTuple):
    """A `Source` in plain strings, which are quick enough for a hundred thousand files."""

    name: str
    path: str
    selectors: tuple[Selector, ...] = ()

    @property
    def source(self) -> Source:
        return Source(self.name, Path(self.path), self.selectors)

    def stamp(self) -> str:
        """Hash the files' places, sizes and times of change, without opening them."""
        paths = (self.path, *(item.path for item in self.selectors if hasattr(item, "path")))
        try:
            versions = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]
        except OSError:  # Reading it will give the cause.
            versions = []
        described = ascii((self.path, self.selectors, versions)).encode()
        return hashlib.blake2b(described, digest_size=16).hexdigest()


class Archive:
    """The recordings among some inputs, each once and in order.

    An input is a recording with any selectors, a folder with all below it, a table with a `path`
    column, a text file with one name on a line, or a Kaldi folder.
    """

    def __init__(self, inputs: Iterable[FilePath | Source]) -> None:
        self.failed: list[Failure] = []
        self.passed_over: list[str] = []
        """The files in folders whose names do not end as a recording's does."""
        self.columns: dict[str, dict[str, str]] = {}
        """For each name from a table with a header, the cells of its first row by title."""
        found: dict[tuple[object, ...], Listed] = {}
        for given in inputs:
            for listed in self._expand(given):
                found.setdefault(listed[1:], listed)
        self.recordings = list(found.values())

    def _expand(self, given: FilePath | Source) -> Iterator[Listed]:
        if isinstance(given, Source):
            yield _listed(given)
            return
        name, path = os.fspath(given), Path(given)
        cells: dict[str, dict[str, str]] = {}
        if os.path.isfile(path / "wav.scp") or path.name == "wav.scp":  # noqa: PTH113
            kaldi = KaldiFolder(path if path.is_dir() else path.parent)
            entries = [(key, lambda key=key: kaldi.source(key)) for key in kaldi.utterances]
        elif os.path.isdir(name):  # noqa: PTH112
            yield from self._walk(name, str(path.absolute()), set())
            return
        elif name.lower().endswith((*_TABLES, *_LISTS)) and os.path.isfile(name):  # noqa: PTH113
            cells = _rows(path)
            entries = [(text, lambda text=text: _in_list(text, path)) for text in cells]
        else:
            entries = [(name, lambda key=name: Source.parse(key))]
        for text, parse in entries:
            try:
                yield (listed := _listed(parse()))
                known_as = listed.name
            except InputError as error:
                cause = InputError(f"{name}: {error}") if cells else error
                self.failed.append(Failure.of(known_as := text, cause))
            if cells.get(text):
                self.columns.setdefault(known_as, cells[text])

    def _walk(self, name: str, folder: str, seen: set[str]) -> Iterator[Listed]:
        """Go in sorted order through links, each folder once, and pass over hidden names."""
        if (real := os.path.realpath(folder)) in seen:
            return
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.failed.append(Failure.of(name, InputError(f"{name}: {error.strerror}")))
            return
        prefix = name if name.endswith(("/", os.sep)) else name + os.sep
        for entry in entries:
            if entry.name.startswith((".", "__MACOSX")):
                continue
            suffix = entry.name[entry.name.rfind(".") :].lower()
            if entry.is_dir():
                yield from self._walk(prefix + entry.name, entry.path, seen)
            elif suffix in AUDIO_SUFFIXES and entry.is_file():
                yield Listed(prefix + entry.name, entry.path)
            elif suffix in AUDIO_SUFFIXES:
                cause = InputError(f"{prefix}{entry.name}: not a regular file, or a broken link")
                self.failed.append(Failure.of(prefix + entry.name, cause))
            elif suffix not in _NO_AUDIO:
                self.passed_over.append(prefix + entry.name)


def _listed(source: Source) -> Listed:
    return Listed(source.name, str(source.path), source.selectors)


def _rows(manifest: Path) -> dict[str, dict[str, str]]:
    """Return each name in a manifest, with the cells of its first row by title."""
    if manifest.suffix.lower() in _LISTS:
        return {line.strip(): {} for line in read_lines(manifest) if line.strip()}
    table = read_table(manifest, known=_PATH_TITLES)
    if (timed := table.find("start", "end", "offset")) is not None:
        raise InputError(
            f"{manifest}: the column {table.titles[timed]!r} would be ignored; "
            "remove it, and select a part in the path, as in call.wav@12.5-40"
        )
    column = table.find(*_PATH_TITLES)
    columns = {title: table.texts(place) for place, title in enumerate(table.titles) if title}
    rows: dict[str, dict[str, str]] = {}
    for row, text in enumerate(table.texts("path" if column is None else column)):
        rows.setdefault(text, {title: cells[row] for title, cells in columns.items()})
    return rows


def _in_list(text: str, manifest: Path) -> Source:
    """Name a manifest's recording from the working folder, so that the name can be pasted."""
    source = listed_source(text, manifest.parent)
    return Source(os.path.join(os.path.dirname(manifest), text), source.path, source.selectors)  # noqa: PTH118, PTH120
