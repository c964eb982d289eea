"""Timed text: joining words, finding the ends of sentences, and sharing out a segment's time."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from voxfuse.io.timeline import Word

_CHINESE_OR_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
_WIDE_PUNCTUATION = "\u3001-\u303f\uff01-\uff20"
UNSPACED_SCRIPT = re.compile(f"[\u0e00-\u0eff{_CHINESE_OR_JAPANESE}{_WIDE_PUNCTUATION}]")
"""A character of a script that puts no spaces between its words."""
_TOKEN = re.compile(
    rf" ?(?:[-\u2013\u2014\u00ab]+ )?(?:[{_CHINESE_OR_JAPANESE}]|[^\s{_CHINESE_OR_JAPANESE}]+)"
    rf"[{_WIDE_PUNCTUATION}]*(?: [?!:;\u00bb]+)*"
)
_CLOSERS = "\"')]\u201d\u2019\u00bb\u300d "
_FULL_STOPS = tuple(".?!\u2026\u3002\uff01\uff1f\u061f\u0964")
_COMMAS = tuple(",;:\u2013\u2014\u3001\uff0c\u060c")
_ABBREVIATION = re.compile(r"\b(?:[A-HJ-Z]|Mrs?|Ms|Dr|Prof|St|vs)\.$")


def tokens(text: str) -> list[str]:
    """Split text wherever a line may break. Each part keeps its punctuation and a leading space."""
    return _TOKEN.findall(text)


def spaced(texts: Iterable[str]) -> list[str]:
    """Put a space before each later word, except within a script that has none."""
    return [
        text if not before or _are_unspaced(before, text) else f" {text}"
        for before, text in pairwise(["", *texts])
    ]


def joined(texts: Iterable[str]) -> str:
    return "".join(spaced(texts))


def _are_unspaced(before: str, after: str) -> bool:
    return bool(UNSPACED_SCRIPT.match(before[-1:]) and UNSPACED_SCRIPT.match(after))


def ends_sentence(text: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(_FULL_STOPS) and not _ABBREVIATION.search(text)


def ends_clause(text: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(_COMMAS)


def sentences(text: str) -> list[str]:
    """Split text after each sentence, and keep its spelling."""
    ends = [token.end() for token in _TOKEN.finditer(text) if ends_sentence(token[0])]
    ends = [end for end in ends if not text[end : end + 2].strip().islower()]
    parts = (text[start:end].strip() for start, end in pairwise([0, *ends, len(text)]))
    return [part for part in parts if part]


def divided(segment: Word, texts: Sequence[str]) -> list[Word]:
    """Give each part of a segment's text a share of its time, in proportion to its length."""
    lengths = [0, *accumulate(map(len, texts))]
    inner = (round(segment.start + segment.seconds * n / lengths[-1], 3) for n in lengths[1:-1])
    edges = [segment.start, *inner, segment.end]
    return list(map(Word, edges, edges[1:], texts))
