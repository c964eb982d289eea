"""Stretches of time in a recording, in seconds from the start of its file."""

from dataclasses import dataclass

from voxfuse.types import Seconds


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
