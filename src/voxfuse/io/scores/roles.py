"""Works out which column of a score file holds what: by its name, or else by its contents."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from voxfuse.errors import InputError
from voxfuse.io.labels import parse_label
from voxfuse.io.scores.table import LOG10_LR, SCORE
from voxfuse.io.table_layout import column_key, is_number
from voxfuse.io.tables import MISSING_WORDS, Table

_ALIASES = {
    "enrolments": "enrolment enrollment enrol enroll enrolment_id enrollment_id enrol_id enroll_id "
    "model model_id modelid reference reference_id known template",
    "probes": "probe probe_id test test_id utterance utterance_id utt segment segment_id segmentid "
    "questioned query",
    "enrolment_speakers": "enrolment_speaker enrollment_speaker enrol_speaker enroll_speaker "
    "model_speaker claimed_id speaker speaker_id spk user subject",
    "probe_speakers": "probe_speaker test_speaker real_id",
    "status": "status",
    "labels": "label labels key target is_target targettype target_type truth ground_truth class "
    "same genuine y_true",
}
NOT_PEOPLE = ("", "total", "sum", "mean", "average")
KNOWN_NAMES = (LOG10_LR, SCORE, *" ".join(_ALIASES.values()).split())
_FORMATTED = re.compile(r"[-+]?\d{1,3}([,.'\s]\d{3})*([.,]\d+)?\s?%?")
"""Thousands separators and percent signs: refused, rather than passed over as text."""
_BOOKKEEPING = re.compile(r"|#|index|row|trial|fold|session|unnamed:_\d+|(.*_)?(id|no\.?|number)")


@dataclass(frozen=True)
class Roles:
    """Positions of columns."""

    labels: int | None
    names: dict[str, int]
    """By the field of `ScoreTable` that each fills."""
    scores: dict[str, int]
    """Those that hold scores unless they turn out to hold text."""


def find_roles(block: Table) -> Roles:
    return _by_name(block) if block.titles else _by_contents(block)


def holds_numbers(cells: list[str]) -> bool:
    """Whether a column is numeric, so that a word in it is a bad row and not the column's kind."""
    return _share(cells, lambda cell: is_number(cell) or bool(_FORMATTED.fullmatch(cell))) >= 0.5


def _by_name(block: Table) -> Roles:
    found = {field: block.find(*aliases.split()) for field, aliases in _ALIASES.items()}
    labels = found.pop("labels")
    names = {field: at for field, at in found.items() if at is not None}
    others = [at for at in range(block.width) if at != labels and at not in names.values()]
    if labels is None:
        labels = next((at for at in others if _names_classes(block.texts(at))), None)
    scores = {
        key if key in (LOG10_LR, SCORE) else block.titles[at]: at
        for at in others
        for key in [column_key(block.titles[at])]
        if at != labels and not _BOOKKEEPING.fullmatch(key)
    }
    return Roles(labels, names, scores)


def _by_contents(block: Table) -> Roles:
    """Kaldi's `enrolment probe score`, keys, and the like, with the columns in any order."""
    cells = [block.texts(at) for at in range(block.width)]
    labels = _label_column(block, cells)
    others = [at for at in range(block.width) if at != labels]
    numeric = [at for at in others if holds_numbers(cells[at])]
    ids = sorted(set(others) - set(numeric))
    if len(ids) < 2:  # Recordings may be numbered instead of named.
        whole = [at for at in numeric if all(map(str.isdigit, cells[at]))]
        ids = sorted(ids + whole[: 2 - len(ids)])
    names = {"enrolments": ids[0], "probes": ids[1]} if len(ids) > 1 else {}
    scores = [at for at in numeric if at not in names.values()]
    titles = [SCORE] if len(scores) == 1 else [f"{SCORE}{n + 1}" for n in range(len(scores))]
    return Roles(labels, names, dict(zip(titles, scores, strict=True)))


def _label_column(block: Table, cells: list[list[str]]) -> int | None:
    found = [at for at, column in enumerate(cells) if _names_classes(column)] or [
        at
        for at, column in enumerate(cells)
        if _share(column, lambda cell: parse_label(cell) is not None) > 0.9
    ]
    if len(found) > 1:
        raise InputError(
            f"{block.path}: columns {found[0] + 1} and {found[1] + 1} could both be the labels; "
            "add a header row such as: enrolment probe label score"
        )
    return found[0] if found else None


def _names_classes(cells: list[str]) -> bool:
    """Whether a column spells out labels; `TRUE` and `1` could as well be a system's decisions."""
    return _share(cells, lambda cell: len(cell) > 5 and parse_label(cell) is not None) >= 0.5


def _share(cells: list[str], test: Callable[[str], bool]) -> float:
    filled = [cell for cell in cells if cell.casefold() not in MISSING_WORDS]
    sample = filled[:: len(filled) // 500 + 1]
    return sum(map(test, sample)) / max(len(sample), 1)
