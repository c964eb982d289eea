"""Parsers of timing files: Praat's TextGrid, NIST's CTM and RTTM, and Whisper's JSON."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from voxfuse.errors import InputError
from voxfuse.io.text import MAX_TEXT, parse_json, read_lines, read_text
from voxfuse.io.timeline import Word

_TOKEN = re.compile(
    r'"(?P<string>(?:[^"]|"")*+)"'
    r"|<(?P<flag>exists|absent)>"
    r'|(?P<number>[-+.\d][^\s"]*)'
    r'|![^\n]*|\[[^\]\n"]{0,20}\]|[^\s"=\[]+|(?P<quote>")'
)


class _Tokens:
    def __init__(self, text: str, path: Path) -> None:
        self._text, self._path = text, path
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self._offset = 0

    def fault(self, cause: str) -> InputError:
        line = self._text.count("\n", 0, self._offset) + 1
        return InputError(f"{self._path}, line {line}: {cause}")

    def take(self, kind: str, what: str) -> str:
        match = next(self._matches, None)
        self._offset = match.start() if match else len(self._text.rstrip())
        if match is None or match.lastgroup == "quote":
            raise self.fault(f"the file is truncated: it ends before {what}")
        if match.lastgroup != kind:
            raise self.fault(f"expected {what}, found {match[0][:40]!r}")
        return match[kind].replace('""', '"')

    def number(self, what: str) -> float:
        text = self.take("number", what)
        try:
            if math.isfinite(value := float(text)):
                return value + 0.0  # Some editors write -0.
        except ValueError:
            pass
        raise self.fault(f"expected {what}, found {text[:40]!r}")

    def count(self, what: str) -> range:
        value = self.number(what)
        if value < 0 or not value.is_integer():
            raise self.fault(f"expected {what}, found {value:g}")
        return range(int(value))

    def finish(self) -> None:
        if match := next(self._matches, None):
            self._offset = match.start()
            raise self.fault("there are more entries than the sizes in the file announce")


def read_tiers(path: Path) -> dict[str, list[Word]]:
    """Return the labelled intervals of each interval tier, in time order.

    The long and short forms are the same run of free-standing numbers, "strings" and <flags>; all
    else is comment (Praat manual, "TextGrid file formats").

    A repeated name gets a number from its second use on: `words`, `words_2`.
    """
    tokens = _Tokens(_read(path), path)
    header = [tokens.take("string", "the header of a TextGrid") for _ in range(2)]
    if not header[0].startswith("ooTextFile") or header[1] != "TextGrid":
        raise tokens.fault("this is not a TextGrid")
    tokens.number("the start time")
    tokens.number("the end time")
    exists = tokens.take("flag", "<exists>") == "exists"
    tiers: dict[str, list[Word]] = {}
    uses: Counter[str] = Counter()
    for _ in tokens.count("the number of tiers") if exists else ():
        kind = tokens.take("string", "the class of a tier")
        if kind not in ("IntervalTier", "TextTier"):
            raise tokens.fault(f"expected the class of a tier, found {kind[:40]!r}")
        unique = name = tokens.take("string", "the name of a tier").strip()
        tokens.number("the start of a tier")
        tokens.number("the end of a tier")
        if kind == "TextTier":
            _skip_points(tokens)
            continue
        while unique in tiers:
            uses[name] += 1
            unique = f"{name}_{uses[name] + 1}"
        tiers[unique] = sorted(word for word in _intervals(tokens) if word.text)
    tokens.finish()
    return tiers


def _intervals(tokens: _Tokens) -> Iterator[Word]:
    for _ in tokens.count("the number of intervals"):
        start, end = tokens.number("the start of an interval"), tokens.number("the end of one")
        if end < start:
            raise tokens.fault(f"an interval ends at {end:g} s, before its start at {start:g} s")
        yield Word(start, end, " ".join(tokens.take("string", "the text of an interval").split()))


def _skip_points(tokens: _Tokens) -> None:
    for _ in tokens.count("the number of points"):
        tokens.number("the time of a point")
        tokens.take("string", "the mark of a point")


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT:
        raise InputError(f"{path}: longer than the limit of {MAX_TEXT:,} bytes")
    data = path.read_bytes()
    if data.startswith(b"ooBinaryFile"):
        raise InputError(f"{path}: a binary TextGrid; in Praat, use 'Save as text file'")
    # By default Praat saves UTF-16 as soon as a label is not ASCII.
    utf16 = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    try:
        return data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}, byte {error.start}: not UTF-8 or UTF-16 text") from None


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
