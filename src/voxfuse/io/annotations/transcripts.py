"""Word timings in the JSON of speech recognisers and aligners."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxfuse.errors import InputError
from voxfuse.io.annotations.phrases import UNSPACED_SCRIPT, ends_sentence
from voxfuse.io.text import parsing
from voxfuse.io.timeline import Word

_ADVICE = (
    "no word timings; run Whisper with --word_timestamps True, whisper.cpp with -ojf, Vosk with "
    "SetWords(True), or transformers with return_timestamps='word'"
)
_WORD_LISTS = ("words", "result", "terms", "chunks", "tokens")
_TIME_KEYS = ("start", "offsets", "timestamp")
_SEGMENT_LISTS = ("segments", "transcription", "monologues")
_SPACE = re.compile(r"\s*")
_SPECIAL_TOKEN = re.compile(r"\[_.*\]|<\|.*\|>")
_EARLY_TOKEN_MS = 100
_LETTERS_PER_SECOND = 15
"""The rate of speech, for a last segment that has no end."""


@dataclass(frozen=True)
class Transcript:
    words: dict[str, list[Word]]
    """By speaker, under "" where the file names none; or an aligner's intervals by tier."""
    has_tiers: bool = False


def read_transcript(text: str, path: Path, *, whole: bool = False) -> Transcript:
    """Read the output of Whisper, WhisperX, whisper.cpp, Vosk, transformers or the MFA.

    Bytes that are not UTF-8 come as surrogates, since whisper.cpp's tokens split characters. With
    `whole`, no text is left out: a word without times keeps its place, and a segment stands in for
    words that it lacks.
    """
    documents = list(_documents(text, path))
    if isinstance(tiers := _field(documents[0], "tiers"), dict):
        intervals = {name: _tier(tier, f"{path}, {name}") for name, tier in tiers.items()}
        return Transcript(intervals, has_tiers=True)
    _check_token_clock(documents[0], path)
    document = documents[0] if len(documents) == 1 else documents
    entries = list(_all_entries(document) if whole else _entries(document))
    pieces = [(_piece(entry, f"{path}, {place}"), speaker) for place, entry, speaker in entries]
    are_tokens = any(_field(entry, "offsets") or "t_dtw" in entry for _, entry, _ in entries)
    errors = "replace" if are_tokens else "strict"
    speakers: dict[str, list[Word]] = {}
    # Whisper's words begin with a space, except for the rest of one such as ` well`, `-known`.
    are_spaced = whole and 2 * sum(word.text.startswith(" ") for word, _ in pieces) > len(pieces)
    pieces = _placed(pieces) if whole else pieces
    for word, speaker in _joined(pieces, path) if are_tokens or are_spaced else pieces:
        if not math.isnan(word.seconds):
            said = " ".join(_decoded(word.text, path, errors).split())
            speakers.setdefault(speaker, []).append(Word(word.start, word.end, said))
    every = [word for words in speakers.values() for word in words]
    if not every or (is_sentences(every) and not whole):
        raise InputError(f"{path}: {_ADVICE}")
    return Transcript(speakers)


def is_sentences(intervals: list[Word]) -> bool:
    return 2 * sum(interval.text.count(" ") >= 2 for interval in intervals) > len(intervals)


def _documents(text: str, path: Path) -> Iterator[Any]:
    """Vosk prints one document after another."""
    decoder, rest = json.JSONDecoder(parse_int=float), _SPACE.match(text)
    while rest and (rest.end() < len(text) or not rest.start()):
        with parsing(path, "JSON"):
            document, end = decoder.raw_decode(text, rest.end())
        yield document
        rest = _SPACE.match(text, end)


def _check_token_clock(document: Any, path: Path) -> None:
    """With --vad, whisper.cpp times segments in the file, but tokens with the pauses cut out."""
    for outer, segment in enumerate(_first_list(document, "transcription"), 1):
        start_ms = _field(_field(segment, "offsets"), "from")
        for inner, entry in enumerate(_words_of(segment) if isinstance(start_ms, float) else (), 1):
            token = _piece(entry, place := f"{path}, segment {outer}, word {inner}")
            is_spoken = token.seconds > 0 and not _SPECIAL_TOKEN.match(token.text)
            if is_spoken and 1000 * token.start < start_ms - _EARLY_TOKEN_MS:
                raise InputError(
                    f"{place}: starts at {token.start:g} s, before its segment at "
                    f"{start_ms / 1000:g} s. With --vad, whisper.cpp times words as if the pauses "
                    "were cut out; run it without --vad"
                )


def _field(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, dict) else None


def _first_list(holder: Any, *keys: str) -> list[Any]:
    lists = (value for key in keys if isinstance(value := _field(holder, key), list) and value)
    return next(lists, [])


def _tier(tier: Any, place: str) -> list[Word]:
    intervals = []
    for number, entry in enumerate(_first_list(tier, "entries"), 1):
        if not (isinstance(entry, list) and len(entry) == 3):
            raise InputError(f"{place}, entry {number}: expected [start, end, label]")
        named = dict(zip(("start", "end", "text"), entry, strict=True))
        intervals.append(_piece(named, f"{place}, entry {number}"))
    return sorted(word for word in intervals if word.text and word.seconds >= 0)


def _entries(document: Any) -> Iterator[tuple[str, Any, str]]:
    """Yield each word's place, object and speaker."""
    segments = document if isinstance(document, list) else _first_list(document, *_SEGMENT_LISTS)
    if any(map(_words_of, segments)):
        for outer, segment in enumerate(segments, 1):
            for inner, entry in enumerate(_words_of(segment), 1):
                yield f"segment {outer}, word {inner}", entry, _speaker(entry) or _speaker(segment)
        return
    entries = _first_list(document, "word_segments") or _words_of(document)
    if not entries and (isinstance(document, list) or _field(document, "transcription")):
        entries = segments  # A bare list of words, or whisper.cpp with one to a segment.
    for number, entry in enumerate(entries, 1):
        yield f"word {number}", entry, _speaker(entry)


def _all_entries(document: Any) -> Iterator[tuple[str, Any, str]]:
    """Like `_entries`, but a segment stands in for its words if none of them has times."""
    segments = document if isinstance(document, list) else _first_list(document, *_SEGMENT_LISTS)
    if not any(map(_words_of, segments)) and (entries := list(_entries(document))):
        yield from ((place, _with_end(entry), speaker) for place, entry, speaker in entries)
        return
    for outer, segment in enumerate(segments, 1):
        words = _words_of(segment)
        if any(_field(word, key) is not None for word in words for key in _TIME_KEYS):
            for inner, entry in enumerate(words, 1):
                yield f"segment {outer}, word {inner}", entry, _speaker(entry) or _speaker(segment)
        elif _field(segment, "text"):
            yield f"segment {outer}", segment, _speaker(segment)


def _with_end(entry: Any) -> Any:
    """transformers gives no end to a chunk that the audio cuts off."""
    match entry:
        case {"timestamp": [float(start), None], "text": str(text)}:
            return entry | {"timestamp": [start, start + len(text) / _LETTERS_PER_SECOND]}
    return entry


def _placed(pieces: list[tuple[Word, str]]) -> list[tuple[Word, str]]:
    """Put each word without times at the end of the one before, or at the start of its sentence."""
    starts = [math.nan]
    for word, _ in reversed(pieces):
        starts.append(starts[-1] if math.isnan(word.start) else word.start)
    placed: list[tuple[Word, str]] = []
    for (word, speaker), start in zip(pieces, reversed(starts), strict=False):
        if math.isnan(word.start):
            last = placed[-1][0] if placed else None
            if last and (math.isnan(start) or not ends_sentence(last.text)):
                start = last.end
            word = Word(start, start, word.text)
        placed.append((word, speaker))
    return placed


def _words_of(segment: Any) -> list[Any]:
    best = (_first_list(segment, "alternatives") or [segment])[0]
    words = _first_list(best, *_WORD_LISTS)
    are_ids = words is _field(best, "tokens") and not isinstance(words[0], dict)
    return [] if are_ids else words


def _speaker(holder: Any) -> str:
    speaker = _field(holder, "speaker")
    if isinstance(speaker, float):
        return f"{speaker:g}"
    return speaker if isinstance(speaker, str) else ""


def _piece(entry: Any, place: str) -> Word:
    """Read a word or a token. Its times are NaN if it has none, as for WhisperX's digits."""
    text = entry.get("word", entry.get("text")) if isinstance(entry, dict) else None
    if not isinstance(text, str):
        raise InputError(f"{place}: expected an object with `word`, `start` and `end`")
    start, end, per_second = entry.get("start"), entry.get("end"), 1
    if offsets := entry.get("offsets"):
        start, end, per_second = _field(offsets, "from"), _field(offsets, "to"), 1000
    elif len(pair := _first_list(entry, "timestamp")) == 2:
        start, end = pair
    if any(time is None or time != time for time in (start, end)):
        return Word(math.nan, math.nan, text)
    are_times = isinstance(start, float) and isinstance(end, float) and 0 <= start + end < math.inf
    # whisper.cpp and transformers now and then end a piece before its start.
    if not are_times or start < 0 or (end < start and "start" in entry):
        raise InputError(f"{place}: {start!r} to {end!r} is not a stretch of time in seconds")
    return Word(start / per_second, max(start, end) / per_second, text)


def _joined(tokens: list[tuple[Word, str]], path: Path) -> list[tuple[Word, str]]:
    """Join whisper.cpp's tokens into words. A space begins one; punctuation adds no time."""
    tokens = [token for token in tokens if not _SPECIAL_TOKEN.match(token[0].text)]
    is_spaced = any(token.text.startswith(" ") for token, _ in tokens)
    words: list[tuple[Word, str]] = []
    for token, speaker in tokens:
        last = words[-1][0] if words else None
        so_far = _decoded(last.text[-8:], path, "replace") if last else ""
        is_whole = not is_spaced or UNSPACED_SCRIPT.match(so_far[-1:])
        if last is None or token.text.startswith(" ") or (is_whole and so_far[-1:] != "\ufffd"):
            words.append((token, speaker))
            continue
        is_spoken = re.search(r"[\w\udc80-\udcff]", token.text) and token.end > last.end
        end = token.end if is_spoken else last.end
        words[-1] = Word(last.start, end, last.text + token.text), speaker
    return words


def _decoded(text: str, path: Path, errors: str) -> str:
    try:
        return text.encode(errors="surrogateescape").decode(errors=errors)
    except UnicodeError:
        raise InputError(f"{path}: the word {text!a} is not UTF-8; save it as UTF-8") from None
