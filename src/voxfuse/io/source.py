"""From the name of a recording, an array or an open file to a `Recording`."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Self, TypeAlias

from numpy.typing import ArrayLike

from voxfuse.errors import InputError
from voxfuse.io.audio.decoder import ArrayDecoder, Decoder
from voxfuse.io.audio.extract import EVERYTHING, Extract, extract
from voxfuse.io.audio.formats import open_decoder
from voxfuse.io.photo import PhotoLike, is_photo, load_photo
from voxfuse.io.recording import Recording
from voxfuse.io.selectors import Channel, Face, Selector, Turns, Words, parse_words, split_selectors
from voxfuse.io.text import FilePath
from voxfuse.io.timeline import Span, Word, overlap
from voxfuse.io.timings.turns import read_turns
from voxfuse.io.timings.words import read_words, words_within
from voxfuse.types import Seconds

_OVERRUN: Seconds = 0.5
_TIMESTAMP_STEP_NS = 2_000_000_000


@dataclass(frozen=True, slots=True)
class Source:
    """An audio file and what selects from it. How it was named does not affect equality."""

    name: str = field(compare=False)
    path: Path
    selectors: tuple[Selector, ...] = ()

    @classmethod
    def parse(cls, text: FilePath, root: FilePath | None = None) -> Self:
        """Parse `call.wav@ch2@12.5-40`, with paths relative to `root` or the working folder.

        Raises an `InputError` if a file that it names does not exist.
        """
        name = os.fspath(text)
        return cls(name, *split_selectors(name, Path(root or "").absolute()))

    def __str__(self) -> str:
        return self.name

    @property
    def channel(self) -> int | None:
        return next((item.index for item in self.selectors if isinstance(item, Channel)), None)

    @property
    def words(self) -> Words | None:
        return next((item for item in self.selectors if isinstance(item, Words)), None)

    @property
    def face(self) -> Path | None:
        return next((item.path for item in self.selectors if isinstance(item, Face)), None)

    def is_photo(self) -> bool:
        """Whether the file is itself an image, with nothing selected from it."""
        with _readable(self.name):
            return not self.selectors and is_photo(self.path)

    def with_words(self, words: FilePath, root: FilePath | None = None) -> Self:
        """Attach the timings named by `FILE` or `FILE:TIER`, in place of any it had."""
        others = (item for item in self.selectors if not isinstance(item, Words))
        return replace(self, selectors=(*others, _parse_words(words, root)))

    def digest(self) -> str:
        """Hash the file's bytes with the channel, times and words selected. Decodes nothing.

        It stands for the audio, so a face does not change it.
        """
        with _readable(self.name):
            selection = (self.channel, _select(self).spans, _read_words(self))
            return hashlib.sha256(_content_hash(self.path) + repr(selection).encode()).hexdigest()


RecordingLike: TypeAlias = FilePath | Source | Recording | tuple[ArrayLike, float]


def load_recording(source: RecordingLike, *, words: FilePath | None = None) -> Recording:
    """Decode a file named with its selectors, a `Source`, or a pair (samples, rate in Hz).

    Samples are integers or floats, on one axis or on two with the channels on the shorter.
    `words` names word timings as `FILE` or `FILE:TIER`.
    """
    if isinstance(source, str | os.PathLike):
        source = Source.parse(source)
    if isinstance(source, Source):
        face = None if source.face is None else load_photo(source.face)
        with _readable(source.name):
            loaded = _load_file(source if words is None else source.with_words(words))
        return replace(loaded, face=face)
    if isinstance(source, Recording) and words is None:
        return source
    if not isinstance(source, tuple) or len(source) != 2:
        raise InputError(
            f"expected a path or a pair (samples, rate in Hz), not {type(source).__name__}"
        )
    decoder = ArrayDecoder(*source, name="array")
    found = extract(lambda: nullcontext(decoder), "array", channel_hint="pass one channel only")
    if words is None:
        return found.recording
    timings = _parse_words(words, None)
    return _attach(found, read_words(timings.path, timings.label), timings.path)


def load_voice_and_face(source: RecordingLike, *, face: PhotoLike | None = None) -> Recording:
    """Like `load_recording`, but an image may stand alone, and `face` attaches one."""
    if isinstance(source, str | os.PathLike):
        source = Source.parse(source)
    photo = None if face is None else load_photo(face)
    if isinstance(source, Source) and source.is_photo():
        recording = Recording.of_face(replace(load_photo(source.path), name=source.name))
    else:
        recording = load_recording(source)
    if photo and recording.face:
        raise InputError(f"{recording.name}: has a face already, so {photo.name} is one too many")
    return replace(recording, face=photo or recording.face)


def read_recording(file: BinaryIO, name: str) -> Recording:
    """Decode an open, seekable file, such as an upload. `name` is only shown, never parsed."""
    hint = "send it as a mono file"
    return extract(lambda: open_decoder(file, name), name, channel_hint=hint).recording


@dataclass(frozen=True)
class _Selection:
    spans: Sequence[Span]
    last_turns: dict[Path, Span]


def _select(source: Source) -> _Selection:
    spans: Sequence[Span] = EVERYTHING
    last_turns = {}
    for selector in source.selectors:
        if isinstance(selector, Turns):
            turns = read_turns(selector.path, selector.label, recording=source.path.name)
            spans, last_turns[selector.path] = overlap(spans, turns), turns[-1]
        elif isinstance(selector, Span):
            spans = overlap(spans, [selector])
    if not spans:
        raise InputError(
            f"{source}: the selectors have no time in common; all count from the file's start"
        )
    return _Selection(spans, last_turns)


def _load_file(source: Source) -> Recording:
    @contextmanager
    def opener() -> Iterator[Decoder]:
        with source.path.open("rb") as file, open_decoder(file, source.name) as decoder:
            yield decoder

    selection, words = _select(source), _read_words(source)
    found = extract(
        opener,
        source.name,
        spans=selection.spans,
        channel=source.channel,
        channel_hint=f"{source}@ch1 or {source}@ch2",
    )
    for path, turn in selection.last_turns.items():
        _check_fit(found, turn, path)
    if 0 < found.file_seconds <= selection.spans[0].start:
        raise InputError(
            f"{source}: the selection starts at {selection.spans[0].start:g} s, "
            f"but the file ends at {found.file_seconds:.2f} s"
        )
    return found.recording if source.words is None else _attach(found, words, source.words.path)


def _parse_words(words: FilePath, root: FilePath | None) -> Words:
    return parse_words(os.fspath(words), Path(root or "").absolute())


def _read_words(source: Source) -> tuple[Word, ...]:
    if (words := source.words) is None:
        return ()
    return read_words(words.path, words.label, recording=source.path.name, channel=source.channel)


def _attach(found: Extract, words: Sequence[Word], path: Path) -> Recording:
    _check_fit(found, words[-1], path)
    spans = [part.span for part in found.recording.parts]
    return replace(found.recording, words=words_within(words, spans))


def _check_fit(found: Extract, last: Span, path: Path) -> None:
    """Tools round the last time up a little; more than that means another recording's timings."""
    if 0 < found.file_seconds < last.end - _OVERRUN:
        raise InputError(
            f"{path}: the timings run to {last.end:.2f} s, but the audio of "
            f"{found.recording.name} ends at {found.file_seconds:.2f} s. "
            "Do they belong to another recording, or count in another unit than seconds?"
        )


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or name}: {error.strerror}") from None


def _content_hash(path: Path) -> bytes:
    """Hash a long file once for all of its segments, unless it may just have been rewritten."""
    status = path.stat()
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    settled = time.time_ns() - changed > _TIMESTAMP_STEP_NS
    hash_file = _hash_file if settled else _hash_file.__wrapped__
    return hash_file(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=256)
def _hash_file(path: Path, version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
