"""The columns of a trial list in VoxCeleb's, Kaldi's or CSV form, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.labels import Label, parse_label
from voxfuse.io.tables import Table, read_blocks
from voxfuse.types import Ints

_ENROLMENT = ("enrolment", "enrollment", "enrol", "enroll", "known", "reference", "model")
_PROBE = ("probe", "test", "questioned", "query", "segment")
_FILE = ("file", "path", "audio", "wav", "utt", "id")
_LABEL = ("label", "key", "target", "is_target", "targettype", "same", "same_speaker", "truth")


def _titles(sides: tuple[str, ...], number: int) -> tuple[str, ...]:
    named = (f"{side}{gap}{word}" for word in _FILE for side in sides for gap in ("_", ""))
    numbered = (f"{word}{gap}{number}" for word in _FILE for gap in ("_", ""))
    return (*sides[:-1], *named, *numbered, sides[-1])


def _speaker_titles(sides: tuple[str, ...], number: int) -> tuple[str, ...]:
    return (*(f"{side}_speaker" for side in sides), f"speaker{number}", f"speaker_{number}")


_SIDES = (_titles(_ENROLMENT, 1), _titles(_PROBE, 2))
_SPEAKERS = (_speaker_titles(_ENROLMENT, 1), _speaker_titles(_PROBE, 2))
_KNOWN = frozenset(title for titles in (*_SIDES, *_SPEAKERS, _LABEL) for title in titles)


@dataclass(frozen=True, eq=False)
class TrialRows:
    lines: list[int]
    enrolments: list[str]
    probes: list[str]
    labels: Ints
    enrolment_speakers: list[str]
    probe_speakers: list[str]


def read_trial_rows(path: Path) -> Iterator[TrialRows]:
    columns = None
    for table in read_blocks(path, known=_KNOWN):
        if columns is None:
            table = _with_first_row(table)
            columns = _named_columns(table) if table.titles else _bare_columns(table)
        enrolment, probe, label = columns
        speakers = [
            [""] * len(table) if (at := table.find(*titles)) is None else table.texts(at)
            for titles in _SPEAKERS
        ]
        labels = (
            np.full(len(table), Label.UNKNOWN, np.int8)
            if label is None
            else table.labels(label, allow_empty=True)
        )
        yield TrialRows(table.lines, table.texts(enrolment), table.texts(probe), labels, *speakers)


def _with_first_row(table: Table) -> Table:
    """A Kaldi trial above ids that are numbers looks like a header, but is not one."""
    if not table.titles or table.delimiter != " " or table.find(*_KNOWN - {"target"}) is not None:
        return table
    line = table.lines[0] - 1 if table.lines else 1
    rows = [list(table.titles), *table.rows]
    return replace(table, titles=(), rows=rows, lines=[line, *table.lines])


def _named_columns(table: Table) -> tuple[int, int, int | None]:
    enrolment, probe = (table.find(*titles) for titles in _SIDES)
    if enrolment is None or probe is None:
        raise InputError(
            f"{table.path}: expected the columns `enrolment`, `probe` and optionally `label`; "
            f"it has {', '.join(table.titles)}"
        )
    return enrolment, probe, table.find(*_LABEL)


def _bare_columns(table: Table) -> tuple[int, int, int | None]:
    if table.width == 2:
        return 0, 1, None
    if table.width != 3:
        raise table.error(
            0,
            "expected `label enrolment probe`, `enrolment probe label` or `enrolment probe`, "
            f"not {table.width} fields; put a path with spaces in double quotes",
        )
    first, last = (sum(parse_label(cell) is not None for cell in table.texts(at)) for at in (0, 2))
    return (1, 2, 0) if first > last else (0, 1, 2)
