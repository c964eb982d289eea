"""Word timings in the JSON of Whisper, WhisperX, whisper-timestamped and OpenAI's API."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from voxfuse.errors import InputError
from voxfuse.io.documents import parse_json
from voxfuse.io.text import read_text
from voxfuse.io.timeline import Word


def read_whisper(path: Path) -> dict[str, list[Word]]:
    """Return the words of each speaker, under "" where the file names none."""
    document = parse_json(read_text(path), path, parse_int=float)
    speakers: dict[str, list[Word]] = {}
    for place, entry, speaker in _entries(document):
        if word := _word(entry, f"{path}, {place}"):
            speakers.setdefault(str(entry.get("speaker") or speaker or ""), []).append(word)
    if not speakers:
        raise InputError(f"{path}: no word timings; run Whisper with --word_timestamps True")
    return speakers


def _entries(document: Any) -> Iterator[tuple[str, Any, Any]]:
    segments = document if isinstance(document, list) else _list(document, "segments")
    if any(_list(segment, "words") for segment in segments):
        for outer, segment in enumerate(segments, 1):
            for inner, entry in enumerate(_list(segment, "words"), 1):
                yield f"segment {outer}, word {inner}", entry, segment.get("speaker")
    else:
        entries = _list(document, "word_segments") or _list(document, "words")
        yield from ((f"word {number}", entry, None) for number, entry in enumerate(entries, 1))


def _list(holder: Any, key: str) -> list[Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, list) else []


def _word(entry: Any, place: str) -> Word | None:
    text = entry.get("word", entry.get("text")) if isinstance(entry, dict) else None
    if not isinstance(text, str):
        raise InputError(f"{place}: expected an object with `word`, `start` and `end`")
    start, end = entry.get("start"), entry.get("end")
    if any(time is None or (isinstance(time, float) and math.isnan(time)) for time in (start, end)):
        return None  # WhisperX cannot align digits and symbols, and gives them no time.
    if not (isinstance(start, float) and isinstance(end, float) and 0 <= start <= end < math.inf):
        raise InputError(f"{place}: {start!r} to {end!r} is not a stretch of time in seconds")
    return Word(start, end, text.strip())
