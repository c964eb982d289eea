"""NIST's line formats: CTM for words and RTTM for speaker turns."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from voxfuse.errors import InputError
from voxfuse.io.text import read_lines
from voxfuse.io.timeline import Word

Timings: TypeAlias = dict[str, dict[str, list[Word]]]
"""Labelled spans by recording and channel."""

_OTHER_RTTM_TYPES = {
    *("A/P", "CB", "EDIT", "FILLER", "IP", "LEXEME", "NON-LEX", "NON-SPEECH", "NOSCORE"),
    *("NO_RT_METADATA", "SEGMENT", "SPKR-INFO", "SU"),
}


def read_ctm(path: Path) -> Timings:
    """Read lines of `recording channel start duration word [confidence ...]`."""
    timings: Timings = {}
    for place, fields in _lines(path):
        if len(fields) < 5:
            raise InputError(f"{place}: expected CTM's `recording channel start duration word`")
        recording, channel, start, duration, word = fields[:5]
        timed = _timed(start, duration, word, place)
        timings.setdefault(recording, {}).setdefault(channel, []).append(timed)
    return timings


def read_rttm(path: Path) -> Timings:
    """Read the SPEAKER lines; each span's text is the name of its speaker."""
    timings: Timings = {}
    for place, fields in _lines(path):
        if fields[0].upper() in _OTHER_RTTM_TYPES:
            continue
        if fields[0].upper() != "SPEAKER" or len(fields) < 8:
            raise InputError(
                f"{place}: expected RTTM's "
                "`SPEAKER recording channel start duration <NA> <NA> speaker ...`"
            )
        _, recording, channel, start, duration, _, _, speaker = fields[:8]
        timed = _timed(start, duration, speaker, place)
        timings.setdefault(recording, {}).setdefault(channel, []).append(timed)
    return timings


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_lines(path), 1):
        fields = line.split()
        if fields and not fields[0].startswith((";;", "#")):
            yield f"{path}, line {number}", fields


def _timed(start: str, duration: str, text: str, place: str) -> Word:
    try:
        begin, seconds = float(start), float(duration)
    except ValueError:
        begin = seconds = math.nan
    if not (begin >= 0 and seconds >= 0 and math.isfinite(begin + seconds)):
        raise InputError(
            f"{place}: expected a start and a duration in seconds, such as 1.25 0.4, "
            f"not {start[:20]!r} {duration[:20]!r}"
        )
    return Word(begin, round(begin + seconds, 9), text)
