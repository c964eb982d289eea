"""Finds the delimiter and the header of a table from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from voxfuse.errors import InputError
from voxfuse.io.labels import parse_label
from voxfuse.io.text import FilePath

if TYPE_CHECKING:
    from _csv import Reader

MAX_COLUMNS = 50_000
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?((\d++[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.I)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    titles: tuple[str, ...]
    width: int
    start: int
    """The number of lines before the first row of data."""


@dataclass(frozen=True)
class _Row:
    start: int
    end: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell), default=0)

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def column_key(title: str) -> str:
    """A column's name without its case and spacing: `Log10 LR` is `log10_lr`."""
    return re.sub(r"[\s_-]+", "_", title.strip().casefold())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_rows(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> "Reader":
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_layout(path: FilePath, head: Sequence[str], known: Collection[str]) -> Layout:
    """Take the delimiter that shows the most known names, and then the most regular rows."""
    if any("\0" in line for line in head):
        raise InputError(f"{path}: not UTF-8 text; save it as CSV in UTF-8")
    keys = {column_key(name) for name in known if parse_label(name) is None}
    readings = [_reading(head, delimiter, keys) for delimiter in "\t;, "]
    best = max(filter(None, readings), key=lambda reading: reading[0], default=None)
    if best is None:
        raise InputError(f"{path}: holds no table")
    layout = best[1]
    if layout.width > MAX_COLUMNS:
        raise InputError(f"{path}: has {layout.width:,} columns; the limit is {MAX_COLUMNS:,}")
    for key, count in Counter(map(column_key, layout.titles)).items():
        if key and count > 1:
            raise InputError(f"{path}, line {layout.start}: {count} columns are named {key!r}")
    return layout


def _reading(
    head: Sequence[str], delimiter: str, keys: set[str]
) -> tuple[tuple[float, ...], Layout] | None:
    """The layout under one delimiter, after a measure of how well it fits."""
    rows = _filled_rows(head, delimiter)
    if not rows:
        return None
    hits = [len(keys.intersection(map(column_key, row.cells))) for row in rows]
    at = hits.index(max(hits))
    named = hits[at] > 1 or (hits[at] and all(row.filled < rows[at].filled for row in rows[:at]))
    if not named:
        at = next((index for index, row in enumerate(rows) if row.filled > 1), 0)
    first, below = rows[at], rows[at + 1 :]
    regular = sum(len(row.cells) == len(first.cells) for row in below) / max(len(below), 1)
    # Words in a title can pass for names, so names count only where the rows agree with them.
    trusted = named and (delimiter != " " or regular > 0.5 or not below)
    fit = (hits[at] if trusted else 0, first.width > 1, regular > 0.5, min(first.width, 3))
    if named or _heads(first, below):
        return fit, Layout(delimiter, tuple(first.cells[: first.width]), first.width, first.end)
    width = max(row.width for row in rows[at:] if len(row.cells) == len(first.cells))
    return fit, Layout(delimiter, (), width, first.start)


def _filled_rows(head: Sequence[str], delimiter: str) -> list[_Row]:
    reader, rows, start = split_rows(head, delimiter), [], 0
    try:
        for cells in reader:
            rows.append(_Row(start, reader.line_num, [cell.strip() for cell in cells]))
            start = reader.line_num
    except csv.Error:
        return []
    return [row for row in rows if row.filled]


def _heads(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether a row without known names is a header: words over numbers, or an empty corner."""
    numbers_below = any(is_number(cell) for other in below for cell in other.cells)
    values = (is_number(cell) or cell.casefold() in ("na", "n/a", "#n/a") for cell in row.cells)
    return numbers_below and (not row.cells[0] or not any(values))
