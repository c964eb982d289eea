"""What corpora and trial lists share: finding the recordings that a list names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.source import Source

_SHOWN = 5


def listed_source(text: str, *folders: Path) -> Source:
    """Parse a name against the first of `folders` that has it. Lists from Windows work too."""
    if not text:
        raise InputError("no file is named")
    errors = []
    for folder in folders:
        for spelling in dict.fromkeys([text, text.replace("\\", "/")]):
            try:
                return replace(Source.parse(spelling, folder), name=text)
            except InputError as error:
                errors.append(error)
    raise errors[0]


def files_of(sources: Iterable[Source]) -> Iterator[Path]:
    """Each recording's file, and those that its selectors name."""
    for source in sources:
        yield source.path
        yield from (one.path for one in source.selectors if hasattr(one, "path"))


class Faults:
    """Gathers the unusable entries of a list, so that one message names them together."""

    def __init__(self) -> None:
        self._count = 0
        self._first: list[str] = []

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._count += 1
            if self._count <= _SHOWN:
                self._first.append(f"line {line}: {error}")

    def check(self, path: Path, advice: str) -> None:
        if self._count == 1:
            raise InputError(f"{path}, {self._first[0]}. {advice}")
        if self._count:
            more = [f"and {self._count - _SHOWN:,} more"] if self._count > _SHOWN else []
            lines = "".join(f"\n  {line}" for line in self._first + more)
            raise InputError(f"{path}: {self._count:,} entries cannot be used:{lines}\n{advice}")
