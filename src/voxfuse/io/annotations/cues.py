"""Arranging speakers' words or segments as subtitle cues that can be read."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from voxfuse.io.annotations.phrases import divided, ends_clause, ends_sentence, spaced, tokens
from voxfuse.io.timeline import Span, Word
from voxfuse.types import Seconds

LINE_COLUMNS = 42
LONGEST_CUE_S: Seconds = 7.0
_PAUSE_S: Seconds = 1.0
"""A longer silence ends a cue."""
_TOUCHING_S: Seconds = 0.05
"""Words that overlap by less follow each other."""
_SHORTEST_CUE_S: Seconds = 1.0
_COLUMNS_PER_SECOND = 17
"""A cue stays until it can be read at this speed, if nothing else is said meanwhile."""
_INSTANT_S: Seconds = 0.1
"""How long a cue stays whose words were given no time, and which the next follows at once."""
_SENTENCE_GAIN = 0.75
_CLAUSE_GAIN = 0.25
_PAUSE_GAIN_PER_S = 0.25
"""A break scores the share of the text on its shorter side, plus these."""


@dataclass(frozen=True, order=True)
class SubtitleCue(Span):
    speaker: str
    """Empty for a sound such as `[Music]`."""
    lines: tuple[str, ...]


def arrange_cues(
    said: Sequence[tuple[Word, str]], end: Seconds, *, name_columns: int | None = None
) -> list[SubtitleCue]:
    """Return cues of one speaker each, in time order. Those of people who talk at once overlap.

    Words are gathered into cues. Segments keep their times, and are only split if they are long.

    Args:
        said: Words or segments in time order, each with its speaker.
        end: Where the audio ends.
        name_columns: If each cue shows its speaker's name, the width of the marks around it.
    """
    count = sum(len(tokens(word.text)) for word, _ in said)
    are_segments = not 0 < count < 2 * len(said)
    cues: list[SubtitleCue] = []
    for run, speaker in (([word], who) for word, who in said) if are_segments else _runs(said):
        texts = zip(run, spaced(word.text for word in run), strict=True)
        words = [part for word, text in texts for part in divided(word, tokens(text)) or [word]]
        indent = _columns(speaker) + name_columns if speaker and name_columns is not None else 0
        longest_s = math.inf if are_segments else LONGEST_CUE_S
        cues += _split(words, speaker, min(indent, LINE_COLUMNS // 2), longest_s)
    starts = sorted(cue.start for cue in cues)
    return sorted(
        cue if are_segments and cue.seconds else _lingering(cue, starts, end) for cue in cues
    )


def _runs(said: Sequence[tuple[Word, str]]) -> list[tuple[list[Word], str]]:
    """Gather each speaker's words, up to a pause or a gap in which somebody else says a word."""
    runs: list[tuple[list[Word], str]] = []
    current: dict[str, list[Word]] = {}
    closes: dict[str, Seconds] = {}
    for word, speaker in said:
        if word.start >= closes.get(speaker, -math.inf):
            current[speaker] = []
            runs.append((current[speaker], speaker))
        current[speaker].append(word)
        for other, run in current.items():
            if word.start >= run[-1].end - _TOUCHING_S:
                closes[other] = min(closes.get(other, math.inf), word.end - _TOUCHING_S)
        closes[speaker] = word.end + _PAUSE_S
    return runs


def _split(
    words: list[Word], speaker: str, indent: int, longest_s: Seconds
) -> Iterator[SubtitleCue]:
    """Halve the words at the best break, until each part fits on two lines."""
    start, end = words[0].start, max(word.end for word in words)
    lines = _lines(words, indent)
    if len(words) == 1 or (lines and end - start <= longest_s):
        yield SubtitleCue(start, end, speaker, lines or (_text(words),))
    else:
        place = _breaks(words, 0)[0]
        yield from _split(words[:place], speaker, indent, longest_s)
        yield from _split(words[place:], speaker, indent, longest_s)


def _lines(words: list[Word], indent: int) -> tuple[str, ...]:
    """Return the words on one line or two, or nothing if they do not fit."""
    if (width := indent + _columns(_text(words))) <= LINE_COLUMNS:
        return (_text(words),)
    for place in _breaks(words, indent) if width <= 2 * LINE_COLUMNS + 1 else ():
        first, second = _text(words[:place]), _text(words[place:])
        if max(indent + _columns(first), _columns(second)) <= LINE_COLUMNS:
            return first, second
    return ()


def _breaks(words: list[Word], indent: int) -> list[int]:
    """Return the places between words, best first: central, at punctuation, and in a pause."""
    widths = list(accumulate((_columns(word.text) for word in words), initial=indent))

    def score(place: int) -> float:
        share, before = widths[place] / widths[-1], words[place - 1]
        gain = _SENTENCE_GAIN * ends_sentence(before.text) + _CLAUSE_GAIN * ends_clause(before.text)
        return min(share, 1 - share) + gain + _PAUSE_GAIN_PER_S * (words[place].start - before.end)

    return sorted(range(1, len(words)), key=score, reverse=True)


def _lingering(cue: SubtitleCue, starts: list[Seconds], end: Seconds) -> SubtitleCue:
    """Keep a cue until it can be read, but not into the next one or past the audio's end."""
    needed = max(_SHORTEST_CUE_S, sum(map(_columns, cue.lines)) / _COLUMNS_PER_SECOND)
    following = bisect_left(starts, max(cue.end, cue.start + 1e-6))
    until = min(cue.start + needed, end, *starts[following : following + 1])
    return replace(cue, end=max(cue.end, until, cue.start + (0 if cue.seconds else _INSTANT_S)))


def _text(words: list[Word]) -> str:
    return "".join(word.text for word in words).lstrip()


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
