"""Telling a timing file's format, and parsing Praat's, ELAN's, NIST's and Audacity's."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote
from xml.etree import ElementTree

from voxfuse.errors import InputError
from voxfuse.io.text import MAX_TEXT, open_text, read_lines, read_text
from voxfuse.io.timeline import Word
from voxfuse.types import Seconds

Kind: TypeAlias = Literal["textgrid", "eaf", "elan", "json", "rttm", "ctm", "labels", "subtitles"]

CLOCK = r"(?:\d{1,9}:){0,2}\d{1,9}(?:[.,]\d+)?"
CUE = re.compile(rf"^ *({CLOCK}) *--> *({CLOCK})", re.MULTILINE)
_DECIMAL = r"(?:\d++(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+)"
_CTM_LINE = re.compile(
    rf"\S+\s+(?:[A-Z]|\d\d?)\s+({_DECIMAL})\s+({_DECIMAL})\s+(?!\d*\.\d+\s)\S+"
    rf"(?:\s+(?:-?{_DECIMAL}|<?NA>?)(?:\s+\S+){{0,2}})?"
)
_MARKS: dict[Kind, str] = {
    "textgrid": r"\A[^\n]{0,20}(ooTextFile|ooBinaryFile|Praat chronological)",
    "eaf": r"<ANNOTATION_DOCUMENT",
    "subtitles": rf"\AWEBVTT|{CUE.pattern}",
    "json": r'\A\s*(\{|\[\s*[\[{\]"\d])',
    "rttm": r"^\W*(SPEAKER|SPKR-INFO)[ \t].*<NA>",
}
_COMMENT = (";;", "#", '"#')
_SUFFIXES: dict[str, Kind] = {
    ".textgrid": "textgrid",
    ".json": "json",
    ".rttm": "rttm",
    ".ctm": "ctm",
}


def kind_of(path: Path) -> Kind:
    """Tell the format from the file's start, or else from its suffix, or refuse it."""
    with open_text(path, encoding_of(path), "replace") as stream:
        head = stream.read(8192)
    for kind, mark in _MARKS.items():
        if re.search(mark, head, re.MULTILINE):
            return kind
    lines = head.splitlines()[: -1 if len(head) == 8192 else None]
    rows = [cells for cells in map(_cells, lines) if _has_time(cells)]
    lines = [line for line in lines if line.strip() and not line.startswith((*_COMMENT, "\\"))]
    by_suffix = _SUFFIXES.get(path.suffix.lower())
    if lines and all(_elan_row(_cells(line)) for line in lines[:2]):
        return "elan"
    if lines and all(_label_row(_cells(line)) for line in lines[:2]):
        return "labels"
    if by_suffix or (lines and _is_ctm(lines)):
        return by_suffix or "ctm"
    if rows and all(len(cells) <= 3 for cells in rows):  # Its reader names the faulty line.
        return "labels"
    if not head.strip():
        raise InputError(f"{path}: the file is empty, so it has no timed words or turns")
    raise InputError(
        f"{path}: not a timing file that voxfuse recognises. It reads TextGrid, ELAN (.eaf, or "
        "tab-delimited with begin, end and duration), RTTM, CTM (named .ctm), Audacity labels, "
        "SRT, WebVTT and recognisers' JSON"
    )


def _is_ctm(lines: list[str]) -> bool:
    """ELAN's `tier participant begin end text` looks the same, but its second time is the later."""
    rows = [row for line in lines if (row := _CTM_LINE.fullmatch(line.strip()))]
    may_be_ends = all("\t" in row[0] and float(row[2]) > float(row[1]) for row in rows)
    return 2 * len(rows) >= len(lines) and not may_be_ends


def encoding_of(path: Path) -> str:
    """Praat saves UTF-16 once a label is not ASCII, and so do spreadsheets and PowerShell."""
    with path.open("rb") as file:
        is_utf16 = file.read(2) in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)
    return "utf-16" if is_utf16 else "utf-8-sig"


def read_whole(path: Path) -> str:
    """Return a timing file's text, with surrogates for any bytes that are not UTF-8."""
    if path.stat().st_size > MAX_TEXT:
        raise InputError(f"{path}: longer than the limit of {MAX_TEXT:,} bytes")
    return read_text(path, encoding=encoding_of(path), errors="surrogateescape")


def clock_seconds(clock: str) -> Seconds:
    """Read `90.5`, `1:30.5` or `00:01:30,500`."""
    fields = clock.replace(",", ".").split(":")[::-1]
    return sum(float(field) * 60**place for place, field in enumerate(fields))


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
    tokens = _Tokens(_textgrid_text(path), path)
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


def _textgrid_text(path: Path) -> str:
    text = read_whole(path)
    if text.startswith(("ooBinaryFile", '"Praat chronological')):
        form = "binary" if text.startswith("oo") else "chronological"
        raise InputError(
            f"{path}: a {form} TextGrid; open it in Praat, and use 'Save as text file'"
        )
    if stray := re.search("[\udc80-\udcff]", text):
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(
            f"{path}, line {line}: not UTF-8 or UTF-16, but an older encoding such as Latin-1. In "
            "Praat, choose UTF-8 in the 'Text writing' settings, and use 'Save as text file'"
        )
    return text


def read_eaf(path: Path, audio_name: str) -> dict[str, list[Word]]:
    """Return the annotations of each ELAN tier, less those that have no times of their own."""
    text = read_whole(path)
    try:
        if "<!DOCTYPE" in text:
            raise ValueError("it declares a document type")
        document = ElementTree.fromstring(text.lstrip())
        # Times are in ms from the media's origin, which is not its start if ELAN synchronised it.
        origins = {
            unquote(media.get("MEDIA_URL", "")).rpartition("/")[2]: int(media.get("TIME_ORIGIN", 0))
            for media in document.iter("MEDIA_DESCRIPTOR")
        }
        origin = origins.get(audio_name, next(iter(origins.values()), 0))
        slots = {
            slot.get("TIME_SLOT_ID"): (int(slot.attrib["TIME_VALUE"]) + origin) / 1000
            for slot in document.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
        }
    except (ElementTree.ParseError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not a valid ELAN file: {error}") from None
    times = {
        note.get("ANNOTATION_ID"): [slots.get(note.get(f"TIME_SLOT_REF{n}")) for n in (1, 2)]
        for note in document.iter("ALIGNABLE_ANNOTATION")
    }
    tiers = {
        tier.get("TIER_ID", ""): tier.findall("ANNOTATION/*") for tier in document.iter("TIER")
    }
    parents: dict[str | None, str | None] = {}
    for notes in tiers.values():
        children = Counter(note.get("ANNOTATION_REF") for note in notes)
        only = (note for note in notes if children[note.get("ANNOTATION_REF")] == 1)
        parents |= {note.get("ANNOTATION_ID"): note.get("ANNOTATION_REF") for note in only}

    def timed(note: ElementTree.Element) -> Iterator[Word]:
        key = note.get("ANNOTATION_ID")
        for _ in tiers:  # An only child, such as a translation, spans its parent.
            key = key if key in times else parents.get(key)
        start, end = times.get(key, (None, None))
        if start is not None and end is not None:
            yield Word(start, end, " ".join(note.findtext("ANNOTATION_VALUE", "").split()))

    return {name: sorted(chain(*map(timed, notes))) for name, notes in tiers.items()}


def read_elan_export(path: Path) -> dict[str, list[Word]]:
    """Read ELAN's tab-delimited `tier [participant] begin end duration text`, by tier."""
    tiers: dict[str, list[Word]] = {}
    for place, cells in _rows(path):
        if not (word := _elan_row(cells)):
            raise InputError(f"{place}: expected ELAN's `tier participant begin end duration text`")
        tiers.setdefault(cells[0], []).append(word)
    return tiers


def _elan_row(cells: list[str]) -> Word | None:
    """ELAN writes each time in every format that was ticked. Whole numbers are milliseconds."""
    for first, formats in product((1, 2), (3, 2, 1)):
        times = cells[first : first + 3 * formats]
        if len(times) == 3 * formats and all(re.fullmatch(CLOCK, time) for time in times):
            clocks = times[::formats]
            per_second = 1000 if all(map(str.isdigit, clocks)) else 1
            start, end, duration = (clock_seconds(clock) / per_second for clock in clocks)
            if duration > 0 and abs(end - start - duration) < 0.0015:
                return Word(start, end, "".join(cells[first + 3 * formats :][:1]))
    return None


def read_labels(path: Path) -> list[Word]:
    """Read Audacity's `start end label`, with tabs between."""
    labels = []
    for place, cells in _rows(path):
        if cells[0].startswith("\\"):  # The frequencies of the label above.
            continue
        if not (label := _label_row(cells)):
            raise InputError(f"{place}: expected Audacity's `start end label`, with tabs between")
        labels.append(label)
    return labels


def _label_row(cells: list[str]) -> Word | None:
    if len(cells) not in (2, 3) or not all(re.fullmatch(CLOCK, cell) for cell in cells[:2]):
        return None
    label = Word(clock_seconds(cells[0]), clock_seconds(cells[1]), "".join(cells[2:]))
    return label if label.seconds >= 0 else None


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place and cells. `#VALUE!` beside a time is a row, and no comment."""
    for place, line in _lines(path, comments=()):
        if _has_time(cells := _cells(line)) or not line.lstrip().startswith(_COMMENT):
            yield place, cells


def _has_time(cells: list[str]) -> bool:
    return any(re.fullmatch(CLOCK, cell) for cell in cells[1:])


def _cells(line: str) -> list[str]:
    cells = (cell.strip() for cell in line.rstrip().split("\t"))
    return [cell[1:-1].replace('""', '"') if re.fullmatch('".*"', cell) else cell for cell in cells]


Timings: TypeAlias = dict[str, dict[str, list[Word]]]
"""Labelled spans by recording and channel."""

_OTHER_RTTM_TYPES = {
    *("A/P", "CB", "EDIT", "FILLER", "IP", "LEXEME", "NON-LEX", "NON-SPEECH", "NOSCORE"),
    *("NO_RT_METADATA", "SEGMENT", "SPKR-INFO", "SU"),
}


def read_ctm(path: Path) -> Timings:
    """Read lines of `recording channel start duration word [confidence ...]`."""
    timings: Timings = {}
    for place, line in _lines(path):
        fields = line.split()
        if len(fields) < 5 or not all(map(_is_confidence, fields[5:6])):
            raise InputError(
                f"{place}: expected CTM's `recording channel start duration word [confidence]`"
            )
        recording, channel, start, duration, word = fields[:5]
        timed = _timed(start, duration, word, place)
        timings.setdefault(recording, {}).setdefault(channel, []).append(timed)
    return timings


def _is_confidence(field: str) -> bool:
    return bool(re.fullmatch(rf"-?{_DECIMAL}|<?na>?|nan", field, re.IGNORECASE))


def read_rttm(path: Path) -> Timings:
    """Read the SPEAKER lines; each span's text is the name of its speaker.

    Tools write names with spaces as they are, so fields are counted from the `<NA> <NA>`.
    """
    timings: Timings = {}
    numbered: dict[str, list[str]] = {}
    for place, line in _lines(path):
        fields = line.split()
        if fields[0].upper() in _OTHER_RTTM_TYPES:
            continue
        pairs = (at for at in range(5, len(fields) - 2) if fields[at] == fields[at + 1] == "<NA>")
        blank = next(pairs, 5)
        if fields[0].upper() != "SPEAKER" or fields[blank + 2 : blank + 3] in ([], ["<NA>"]):
            raise InputError(
                f"{place}: expected RTTM's "
                "`SPEAKER recording channel start duration <NA> <NA> speaker ...`"
            )
        channel, start, duration = fields[blank - 3 : blank]
        name, *rest = fields[blank + 2 :]
        for _ in range(2):  # The confidence and the look-ahead time.
            if rest and _is_confidence(rest[-1]):
                rest.pop()
        whole = [field for field in fields[blank + 3 + len(rest) :][:1] if field.isdigit()]
        if whole and numbered.setdefault(" ".join([name, *rest]), whole) != whole:
            raise InputError(
                f"{place}: is {whole[0]} part of the name {name!r}, or a confidence? "
                "Write names without spaces, or end each line with <NA> <NA>"
            )
        timed = _timed(start, duration, " ".join([name, *rest]), place)
        recording = " ".join(fields[1 : blank - 3])
        timings.setdefault(recording, {}).setdefault(channel, []).append(timed)
    return timings


def _lines(path: Path, comments: tuple[str, ...] = _COMMENT) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(path, encoding_of(path)), 1):
        if line.strip() and not line.lstrip().startswith(comments):
            yield f"{path}, line {number}", line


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
