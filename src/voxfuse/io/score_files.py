"""Reads score tables, Kaldi score and key files, and score matrices; writes score tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxfuse.errors import InputError
from voxfuse.io.labels import Label
from voxfuse.io.scores.roles import KNOWN_NAMES, NOT_PEOPLE, Roles, find_roles, holds_numbers
from voxfuse.io.scores.table import LOG10_LR, SCORE, SCORED, Names, ScoreTable
from voxfuse.io.table_layout import is_number
from voxfuse.io.tables import MISSING_WORDS, Table, read_blocks, write_table
from voxfuse.io.text import FilePath

_WIDEST = 1e100
"""Scores beyond this, or all below its inverse, have no variance in floating point."""
_MATRIX_MARK = 3
"""A table without a header needs this many numeric columns to be taken for a matrix."""


def read_scores(path: FilePath, *, failed: float | None = None) -> ScoreTable:
    """Read the trials of one file. A key gives a table with labels and no columns.

    `failed` is a value that the file uses for a score that could not be computed.
    """
    blocks = read_blocks(path, known=KNOWN_NAMES)
    first = next(blocks)
    if not len(first):
        raise InputError(f"{path}: holds no trials")
    if _is_matrix(first):
        table = _read_matrix(first, chain([first], blocks))
    else:
        table = _read_trials(first, chain([first], blocks), find_roles(first))
    for name, scores in table.columns.items():
        if failed is not None:
            scores[scores == failed] = np.nan
        largest = np.fmax.reduce(np.abs(scores), initial=0)
        if largest and not 1 / _WIDEST < largest < _WIDEST:
            raise InputError(
                f"{path}: the largest size in the column {name!r} is {largest:g}. Take logarithms, "
                "or if the value stands for a missing score, name it with --failed"
            )
    return table


def write_scores(path: FilePath, table: ScoreTable) -> None:
    """Write `enrolment,probe,label,log10_lr,status`, the other columns, and the speakers."""
    words = np.array([Label(code).word for code in range(-1, 3)], object)
    fields = {
        "enrolment": table.users if table.enrolments is None else table.enrolments,
        "probe": table.probes,
        "label": words[table.labels + 1] if (table.labels != Label.UNKNOWN).any() else None,
        LOG10_LR: table.columns.get(LOG10_LR),
        "status": table.status,
        **table.columns,
        "enrolment_speaker": table.enrolment_speakers,
        "probe_speaker": table.probe_speakers,
    }
    present = {name: values for name, values in fields.items() if values is not None}
    write_table(path, list(present), zip(*present.values(), strict=True))


def _read_trials(first: Table, blocks: Iterable[Table], roles: Roles) -> ScoreTable:
    labels: list[NDArray[Any]] = []
    names: dict[str, list[Names]] = defaultdict(list)
    scores: dict[str, list[NDArray[Any]]] = {name: [] for name in roles.scores}
    undecided = set(scores) - {SCORE, LOG10_LR}
    strings: dict[str, str] = {}
    for block in blocks:
        if roles.labels is not None:
            labels.append(block.labels(roles.labels, allow_empty=True))
        for field, at in roles.names.items():
            cells = block.texts(at)
            if field == "status":
                cells = [cell.casefold() or SCORED for cell in cells]
            elif "" in cells:
                raise block.error(cells.index(""), f"the name in column {at + 1} is empty")
            names[field].append(np.array(list(map(strings.setdefault, cells, cells)), object))
        for name in list(_text_columns(block, roles, undecided)):
            del scores[name]
        for name, parts in scores.items():
            parts.append(block.numbers(roles.scores[name]))
    fields: dict[str, Any] = {field: np.concatenate(names.pop(field)) for field in list(names)}
    columns = {name: np.concatenate(scores.pop(name)) for name in list(scores)}
    if not (labels or columns):
        raise InputError(f"{first.path}: found neither scores nor labels")
    size = len(next(iter((fields | columns).values()), ()))
    known = np.concatenate(labels) if labels else np.full(size, Label.UNKNOWN, np.int8)
    if LOG10_LR not in columns and SCORED not in fields.get("status", [SCORED]):
        del fields["status"]  # Another program's column, which does not mark abstentions.
    table = ScoreTable(columns, known, source=str(first.path), **fields)
    if labels or table.enrolment_speakers is None or table.probe_speakers is None:
        return table
    return replace(table, labels=(table.enrolment_speakers == table.probe_speakers).astype(np.int8))


def _text_columns(block: Table, roles: Roles, undecided: set[str]) -> Iterator[str]:
    """Decide on each column in the first block where it is filled, and name those with text."""
    for name in list(undecided):
        cells = block.texts(roles.scores[name])
        if any(cell.casefold() not in MISSING_WORDS for cell in cells):
            undecided.remove(name)
            if not holds_numbers(cells):
                yield name


def _is_matrix(first: Table) -> bool:
    """Rows named like the columns, or nothing but numbers in at most as many rows as columns."""
    heads = _top_row(first)
    if _has_names(first):
        names = set(map(str.casefold, first.texts(0)[0 if first.titles else 1 :]))
        shared = len(names.intersection(map(str.casefold, heads[1:])))
        numeric = all(holds_numbers(first.texts(at)[1:]) for at in range(1, min(first.width, 3)))
        return "label" not in first and numeric and shared > min(len(names), first.width - 1) / 2
    return max(_MATRIX_MARK, len(first)) <= first.width


def _top_row(first: Table) -> Sequence[str]:
    return first.titles or [cell.strip() for cell in first.rows[0][: first.width]]


def _has_names(first: Table) -> bool:
    values = (is_number(cell) or cell.casefold() in MISSING_WORDS for cell in _top_row(first))
    return bool(first.titles) or _top_row(first)[0] == "-" or not all(values)


def _read_matrix(first: Table, blocks: Iterable[Table]) -> ScoreTable:
    """Rows are enrolments and columns are probes. Equal names, or the diagonal, are targets."""
    named, heads = _has_names(first), _top_row(first)
    people: list[str] = []
    parts = []
    for block in blocks:
        if block is first and named and not first.titles:
            block = replace(first, rows=first.rows[1:], lines=first.lines[1:])
        people += block.texts(0)
        for row, name in enumerate(block.texts(0) if named else ()):
            if name.casefold() in NOT_PEOPLE and name not in heads[1:]:
                raise block.error(row, f"a row named {name!r} is not a person; remove it")
        parts.append(np.column_stack([block.numbers(at) for at in range(named, block.width)]))
    if not named and len(people) != first.width:
        raise InputError(
            f"{first.path}: {len(people)} rows of {first.width} numbers are not a square matrix; "
            "name the rows and columns, or add a header row if each row is a trial"
        )
    numbers = [str(at + 1) for at in range(first.width)]
    rows, columns = (people, list(heads[1:])) if named else (numbers, numbers)
    spelling = {name.casefold(): name for name in rows}
    if len(spelling) == len(set(rows)):
        columns = [spelling.get(name.casefold(), name) for name in columns]
    enrolments = np.repeat(np.array(rows, object), len(columns))
    probes = np.tile(np.array(columns, object), len(rows))
    return ScoreTable(
        {SCORE: np.concatenate(parts).ravel()},
        (enrolments == probes).astype(np.int8),
        enrolments,
        probes,
        source=str(first.path),
    )
