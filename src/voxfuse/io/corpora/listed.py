"""Finding the recordings that a manifest or a trial list names, by path or by Kaldi id."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from voxfuse.errors import InputError, some_lines
from voxfuse.io.audio.formats import open_decoder
from voxfuse.io.photo import is_photo
from voxfuse.io.selectors import Channel, Selector
from voxfuse.io.source import Source
from voxfuse.io.text import read_lines
from voxfuse.io.timeline import Span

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
        yield from (item.path for item in source.selectors if hasattr(item, "path"))


class Faults:
    """Gathers the unusable entries of a list, so that one message names them together."""

    def __init__(self) -> None:
        self._found: list[str] = []

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._found.append(f"line {line}: {error}")

    def check(self, path: Path, advice: str) -> None:
        if (count := len(self._found)) == 1:
            raise InputError(f"{path}, {self._found[0]}. {advice}")
        if count:
            lines = some_lines(self._found, _SHOWN)
            raise InputError(f"{path}: {count:,} entries cannot be used:{lines}\n{advice}")


class Line(NamedTuple):
    number: int
    value: str


class KaldiFolder:
    """`wav.scp`, with `segments`, `utt2spk` and `spk2utt` where they exist."""

    def __init__(self, folder: Path, root: Path | None = None) -> None:
        self.folder = folder
        # Kaldi's own paths are relative to the recipe, two levels above `data/train`.
        self._roots = (root or folder, folder, folder.resolve().parent.parent, Path())
        self._recordings = self._lines("wav.scp")
        self.segments = self._lines("segments")
        self.utterances = self.segments or self._recordings
        self.index = folder / ("segments" if self.segments else "wav.scp")

    def values(self, name: str) -> dict[str, str]:
        """Read lines of `id value`. A file that does not exist has none."""
        return {key: line.value for key, line in self._lines(name).items()}

    def _lines(self, name: str) -> dict[str, Line]:
        path = self.folder / name
        lines: dict[str, Line] = {}
        if not path.exists():
            return lines
        for number, line in enumerate(read_lines(path), 1):
            if not (fields := line.split(maxsplit=1)):
                continue
            key = fields[0]
            if key in lines:
                raise InputError(
                    f"{path}, line {number}: {key!r} is already on line {lines[key].number}"
                )
            lines[key] = Line(number, "".join(fields[1:]).strip())
        return lines

    @cached_property
    def speakers(self) -> dict[str, str]:
        """The speaker of each utterance."""
        return self.values("utt2spk") or {
            key: speaker for speaker, keys in self.values("spk2utt").items() for key in keys.split()
        }

    @cached_property
    def enrolments(self) -> dict[str, list[str]]:
        """The utterances of each speaker."""
        found = {speaker: keys.split() for speaker, keys in self.values("spk2utt").items()}
        if not found:
            for utterance, speaker in self.speakers.items():
                found.setdefault(speaker, []).append(utterance)
        return found

    def source(self, utterance: str) -> Source:
        """The audio of an utterance, named by its id."""
        if utterance not in self.utterances:
            raise InputError(f"{utterance}: not in {self.index}")
        recording, cut = self._segment(utterance) if self.segments else (utterance, ())
        if recording not in self._recordings:
            raise InputError(f"{recording}: not in {self.folder / 'wav.scp'}")
        location = self._recordings[recording].value
        if location.endswith("|") or location.startswith("|"):
            raise InputError(
                f"{recording}: its entry in wav.scp is a shell pipe, which voxfuse never runs, "
                "as it could do anything. Put the path of the audio file there instead"
            )
        whole = listed_source(location, *self._roots)
        return Source(utterance, whole.path, whole.selectors + cut)

    def _segment(self, utterance: str) -> tuple[str, tuple[Selector, ...]]:
        """Parse `recording start end [channel]`, where an end of -1 is the end of the file."""
        number, value = self.segments[utterance]
        try:
            recording, start, end, *channel = value.split()
            span = Span(float(start), math.inf if float(end) == -1 else float(end))
            if 0 <= span.start < span.end and len(channel) < 2 and all(map(str.isdigit, channel)):
                return recording, (span, *(Channel(int(index)) for index in channel))
        except ValueError:
            pass
        raise InputError(
            f"{utterance}: expected `utterance recording start end` in seconds, "
            f"not {value[:60]!r}, on line {number} of {self.index}"
        )


_ENROLMENT_WORD = re.compile(r"(.*?)enroll?(?:ment)?(.*)", re.IGNORECASE)


def kaldi_folders(beside: Path, root: Path) -> list[KaldiFolder]:
    """Return the data folders of a trial list, with the enrolment's first and the test's last.

    They are the list's folder and `root`. A missing one is found by its name, as recipes lay them
    out: `data/eval_enroll` goes with `data/eval_test`.
    """
    home = beside.resolve()
    home = home.parent if home.name == "trials" and not _is_kaldi(home) else home
    found = [*filter(_is_kaldi, dict.fromkeys([root.resolve(), home]))]
    if len(found) == 1:
        found += _partners(found[0], found[0].parent)
    if not found:
        children = (child for child in _children(root) if _ENROLMENT_WORD.search(child.name))
        pairs = [[child, *others] for child in children if (others := _partners(child, root))]
        found = pairs[0] if len(pairs) == 1 else []
    found.sort(key=lambda folder: not _ENROLMENT_WORD.search(folder.name))
    return [
        KaldiFolder(folder, None if _is_kaldi(root) and found[1:] else root) for folder in found
    ]


def _partners(folder: Path, parent: Path) -> list[Path]:
    """The one data folder whose name differs by having `enroll` for `test`, or the reverse."""

    def are_paired(enrolment: str, test: str) -> bool:
        rest = _ENROLMENT_WORD.match(enrolment)
        words = ("test", "eval", "trial", "trials", "probe")
        return rest is not None and any(test == rest[1] + word + rest[2] for word in words)

    partners = [
        other
        for other in _children(parent)
        if are_paired(folder.name, other.name) or are_paired(other.name, folder.name)
    ]
    return partners if len(partners) == 1 else []


def _children(folder: Path) -> list[Path]:
    return [listing.parent for listing in folder.glob("*/wav.scp")]


def _is_kaldi(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def check_headers(sources: Iterable[Source]) -> None:
    """Name together the files that are not audio, or are cut short by their own account."""
    faults = []
    for path, source in {source.path: source for source in sources}.items():
        try:
            if not is_photo(path):
                with path.open("rb") as file, open_decoder(file, source.name):
                    pass
        except InputError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"{source}: {error.strerror}")
    if faults:
        raise InputError(some_lines(faults, _SHOWN).lstrip())
