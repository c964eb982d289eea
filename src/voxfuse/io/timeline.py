"""Stretches of time in a recording, in seconds from the start of its file."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from voxfuse.types import Seconds

_TOUCHING: Seconds = 1e-6


@dataclass(frozen=True, order=True)
class Span:
    start: Seconds
    end: Seconds

    @property
    def seconds(self) -> Seconds:
        return self.end - self.start


@dataclass(frozen=True, order=True)
class Word(Span):
    """A word from a timing file, or a syllable-like unit, which has no text."""

    text: str = ""


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sort spans, join those that touch or overlap, and drop those of no length."""
    joined: list[Span] = []
    for start, end in sorted((span.start, span.end) for span in spans if span.end > span.start):
        if joined and start <= joined[-1].end + _TOUCHING:
            joined[-1] = Span(joined[-1].start, max(end, joined[-1].end))
        else:
            joined.append(Span(start, end))
    return joined


def overlap(first: Iterable[Span], second: Iterable[Span]) -> list[Span]:
    """The time that both sets of spans cover."""
    ours, theirs = merged(first), merged(second)
    shared = []
    while ours and theirs:
        a, b = ours[-1], theirs[-1]
        shared.append(Span(max(a.start, b.start), min(a.end, b.end)))
        (ours if a.start > b.start else theirs).pop()
    return [span for span in reversed(shared) if span.seconds > _TOUCHING]


def gaps(spans: Iterable[Span]) -> list[Span]:
    """All the time that no span covers."""
    covered = merged(spans)
    starts = [-math.inf, *(span.end for span in covered)]
    return list(map(Span, starts, [*(span.start for span in covered), math.inf]))
