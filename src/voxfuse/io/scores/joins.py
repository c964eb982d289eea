"""Joins score files and keys on the trial."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.labels import Label
from voxfuse.io.scores.table import NAME_FIELDS, SCORED, Names, ScoreTable, number_names
from voxfuse.types import Ints


def join_scores(tables: Sequence[ScoreTable]) -> ScoreTable:
    """Every trial of any table, in the order of first appearance, with NaN for scores it lacks.

    Trials are matched by enrolment and probe. Tables that name no trials are matched by row, and
    must be equally long. A trial is an abstention only if every table with scores abstained.
    """
    if len(tables) == 1:
        return tables[0]
    places = _places(tables)
    size = max(int(at.max(initial=-1)) for at in places) + 1
    columns = {}
    names: dict[str, Any] = {}
    for table, at in zip(tables, places, strict=True):
        for name, scores in table.columns.items():
            if name in columns:
                raise InputError(f"{table.source}: an earlier file has a column {name!r} too")
            columns[name] = np.full(size, np.nan)
            columns[name][at] = scores
        for field in NAME_FIELDS:
            if (values := getattr(table, field)) is not None:
                if field not in names:
                    names[field] = np.full(size, SCORED if field == "status" else None, object)
                names[field][at] = values
    for table, at in zip(tables, places, strict=True):
        if table.columns and "status" in names:
            names["status"][at[~table.abstained]] = SCORED
    complete = {field: values for field, values in names.items() if None not in set(values)}
    source = " + ".join(table.source for table in tables)
    joined = ScoreTable(columns, np.full(size, Label.UNKNOWN, np.int8), source=source, **complete)
    return replace(joined, labels=_labels(joined, tables, places))


def _labels(joined: ScoreTable, tables: Sequence[ScoreTable], places: Sequence[Ints]) -> Ints:
    labels = joined.labels.copy()
    for table, at in zip(tables, places, strict=True):
        known, earlier = table.labels != Label.UNKNOWN, labels[at]
        for row in np.flatnonzero(known & (earlier != Label.UNKNOWN) & (earlier != table.labels)):
            raise InputError(
                f"{table.source}: {_trial(table, row)} is {Label(table.labels[row]).word} here "
                f"but {Label(earlier[row]).word} in an earlier file"
            )
        labels[at[known]] = table.labels[known]
    return labels


def _places(tables: Sequence[ScoreTable]) -> Sequence[Ints]:
    """The row of the joined table that each row of each table belongs to."""
    sides = [pair for table in tables if (pair := _sides(table))]
    if len(sides) < len(tables):
        if len({len(table) for table in tables}) > 1 or not _same_order(sides):
            nameless = next(table for table in tables if not _sides(table))
            raise InputError(
                f"{nameless.source}: needs enrolment and probe columns, because the files to be "
                "joined do not list the same trials row by row"
            )
        return [np.arange(len(table)) for table in tables]
    if _same_order(sides):
        return [np.arange(len(table)) for table in tables]
    lefts, _ = number_names(*(left for left, _ in sides))
    rights, probes = number_names(*(right for _, right in sides))
    keys = np.concatenate(lefts).astype(np.int64) * len(probes) + np.concatenate(rights)
    del lefts, rights
    _, first, trial = np.unique(keys, return_index=True, return_inverse=True)
    del keys
    is_first = np.zeros(len(trial), bool)
    is_first[first] = True
    rows = (np.cumsum(is_first, dtype=np.int32) - 1)[first][trial]
    places = np.split(rows, np.cumsum([len(table) for table in tables])[:-1])
    for table, at in zip(tables, places, strict=True):
        for row in np.flatnonzero(np.bincount(at)[at] > 1):
            raise InputError(f"{table.source}: {_trial(table, row)} is listed more than once")
        if at.min() >= len(tables[0]):
            raise InputError(
                f"{table.source}: shares no trial with {tables[0].source}; its first is "
                f"{_trial(table, 0)}, and that file's is {_trial(tables[0], 0)}"
            )
    return places


def _sides(table: ScoreTable) -> tuple[Names, Names] | None:
    left = table.users if table.enrolments is None else table.enrolments
    return None if left is None or table.probes is None else (left, table.probes)


def _same_order(sides: list[tuple[Names, Names]]) -> bool:
    return all(all(map(np.array_equal, sides[0], other)) for other in sides[1:])


def _trial(table: ScoreTable, row: int | np.integer[Any]) -> str:
    sides = _sides(table)
    return f"trial {sides[0][row]!r}, {sides[1][row]!r}" if sides else f"trial {row + 1}"
