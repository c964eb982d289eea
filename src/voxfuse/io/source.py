"""From the name of a recording, an array, bytes or an open file to a `Recording`."""

from __future__ import annotations

import hashlib
import io
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, Self, TypeAlias

from numpy.typing import ArrayLike

from voxfuse.errors import InputError, file_errors
from voxfuse.io.annotations.timings import (
    allowed_overrun,
    annotated_channel,
    read_turns,
    read_words,
    words_within,
)
from voxfuse.io.audio.decoder import ArrayDecoder, Decoder, LimitedDecoder
from voxfuse.io.audio.formats import open_decoder
from voxfuse.io.audio.reading import (
    EVERYTHING,
    PIECE_S,
    AudioSelection,
    Opener,
    Piece,
    decode_pieces,
)
from voxfuse.io.photo import is_photo
from voxfuse.io.recording import Audio, Recording
from voxfuse.io.selectors import (
    AudioTrack,
    Channel,
    ChannelOf,
    Face,
    NthVoice,
    OneVoice,
    Ranges,
    Selector,
    TimeSelector,
    Turns,
    Words,
    parse_words,
    pasteable,
    split_selectors,
)
from voxfuse.io.text import FilePath, content_hash
from voxfuse.io.timeline import Span, Word, overlap
from voxfuse.types import Seconds

_NO_FILE = Path()
"""The path of an array or of bytes. Its name is empty, so it matches no recording in timings."""
_EXCERPT_S: Seconds = 60
"""How much audio is held at once, at a rate that may be high."""


@dataclass(frozen=True, slots=True)
class Source:
    """An audio file and what selects from it. How it was named does not affect equality."""

    name: str = field(compare=False)
    path: Path
    selectors: tuple[Selector, ...] = ()

    @classmethod
    def parse(cls, text: FilePath, root: FilePath | None = None) -> Self:
        """Parse `call.wav@ch2@12.5-40`, with paths relative to `root` or the working folder.

        Without a `root`, `-` is standard input. Raises an `InputError` if a file that it names
        does not exist.
        """
        if not isinstance(text, str | os.PathLike):
            raise not_a_path(text)
        name = os.fspath(text)
        folder = Path(root or "").absolute()
        return cls(name, *split_selectors(name, folder, allow_stdin=root is None))

    def __str__(self) -> str:
        return self.name

    @property
    def channel(self) -> int | None:
        return next((item.index for item in self.selectors if isinstance(item, Channel)), None)

    @property
    def track(self) -> int | None:
        return next((item.index for item in self.selectors if isinstance(item, AudioTrack)), None)

    @property
    def words(self) -> Words | None:
        return next((item for item in self.selectors if isinstance(item, Words)), None)

    @property
    def face(self) -> Path | None:
        return next((item.path for item in self.selectors if isinstance(item, Face)), None)

    @property
    def voice(self) -> NthVoice | OneVoice | None:
        voices = (item for item in self.selectors if isinstance(item, NthVoice | OneVoice))
        return next(voices, None)

    def before_voice(self) -> Self:
        """Return what is diarized: no voice is selected, nor any time that is named after it."""
        if (voice := self.voice) is None:
            return self
        place = self.selectors.index(voice)
        later = (item for item in self.selectors[place + 1 :] if not isinstance(item, TimeSelector))
        return replace(self, selectors=(*self.selectors[:place], *later))

    def with_voice_at(self, spans: Sequence[Span], channel: int | None = None) -> Self:
        """Replace the selector of a voice by the stretches in which it speaks, and its channel."""
        found, side = Ranges(tuple(spans)), () if channel is None else (Channel(channel),)
        selectors = (found if isinstance(item, NthVoice) else item for item in self.selectors)
        return replace(self, selectors=(*selectors, *side))

    def is_photo(self) -> bool:
        """Whether the file is itself an image, with nothing selected from it."""
        with file_errors(self.name):
            return not self.selectors and is_photo(self.path)

    def with_words(self, words: FilePath, root: FilePath | None = None) -> Self:
        """Attach the timings named by `FILE` or `FILE:TIER`, in place of any it had."""
        others = (item for item in self.selectors if not isinstance(item, Words))
        return replace(self, selectors=(*others, parse_words(words, root)))

    def selection(self) -> AudioSelection:
        """Return the times, track and channel that the selectors leave. Decodes nothing."""
        return _select(self)[0]

    def digest(self) -> str:
        """Hash the file's bytes with the channel, times and words selected. Decodes nothing.

        It stands for the audio, so a face does not change it.
        """
        with file_errors(self.name):
            chosen, _ = _select(self)
            channel = chosen.annotated_channel
            selection: tuple[object, ...] = (channel, chosen.spans, _read_words(self, channel))
            if self.track is not None:
                selection += (f"track {self.track}",)
            if isinstance(self.voice, NthVoice):
                selection += (self.voice, _select(self.before_voice())[0].spans)
            return hashlib.sha256(content_hash(self.path) + repr(selection).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Encoded:
    """An audio file that has no path: its bytes, or an open file that can seek."""

    name: str
    file: BinaryIO
    selectors: tuple[Selector, ...] = ()
    max_seconds: Seconds | None = None
    """A longer file raises `TooLongError`, and its rest is not decoded."""

    @contextmanager
    def decoder(self, track: int | None) -> Iterator[Decoder]:
        with open_decoder(self.file, self.name, track) as decoder:
            limit = self.max_seconds
            yield decoder if limit is None else LimitedDecoder(decoder, self.name, limit)


RecordingLike: TypeAlias = (
    FilePath | bytes | IO[bytes] | Source | Encoded | Recording | tuple[ArrayLike, float]
)


def not_a_path(given: object) -> InputError:
    """Return the error of a call that names its results by their files."""
    return InputError(
        f"expected a path, not {type(given).__name__}: this call takes files only. `compare`, "
        "`embed`, `diarize` and `analyze` also take audio in memory"
    )


def as_recording(source: Any) -> Any:
    """Turn a path into a `Source`, and bytes or an open file into `Encoded`; return others as is.

    The result can be loaded more than once, even if it came from a pipe.
    """
    if isinstance(source, str | os.PathLike):
        return Source.parse(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return Encoded("bytes", io.BytesIO(source))
    if not hasattr(source, "read"):
        return source
    name = given if isinstance(given := getattr(source, "name", None), str) else "open file"
    with file_errors(name):
        if getattr(source, "closed", False) or not isinstance(source.read(0), bytes):
            raise InputError(f"{name}: the file must be open for reading, in binary mode ('rb')")
        can_seek = hasattr(source, "seekable") and source.seekable()
        return Encoded(name, source if can_seek else io.BytesIO(source.read()))


def load_recording(source: RecordingLike, *, words: FilePath | None = None) -> Recording:
    """Decode one channel of a recording at 16 kHz.

    Args:
        source: A path with any selectors, `-` for standard input, a file's bytes, an open binary
            file, or a pair (samples, rate in Hz). Samples are integers or floats, on one axis or
            on two with the channels on the shorter.
        words: Word timings, named as `FILE` or `FILE:TIER`.

    Examples:
        >>> load_recording("examples/john-1.flac@1-3.5").seconds
        2.5
        >>> load_recording(Path("examples/john-1.flac").read_bytes()).source_rate
        16000
    """
    (whole,) = load_pieces(source, words=words, piece_s=math.inf)
    return whole


def load_pieces(
    source: RecordingLike,
    *,
    words: FilePath | None = None,
    channel: int | None = None,
    piece_s: Seconds = PIECE_S,
) -> Iterator[Recording]:
    """Like `load_recording`, but a long recording comes in pieces. `channel` counts from 0."""
    source, side = as_recording(source), () if channel is None else (Channel(channel),)
    if isinstance(source, Recording) and words is None:
        yield source
        return
    with _opened(source, side) as (selected, opener):
        yield from _load(selected, opener, words, piece_s)


def load_excerpts(
    source: RecordingLike, spans: Sequence[Span], *, channel: int | None = None
) -> Iterator[Audio]:
    """Yield stretches of one channel at the recording's own rate, for listening.

    They take the place of any voice that is selected.
    """
    source, side = as_recording(source), () if channel is None else (Channel(channel),)
    source = source.before_voice() if isinstance(source, Source) else source
    with _opened(source, (Ranges(tuple(spans)), *side)) as (selected, opener):
        selection = replace(selected.selection(), keeps_rate=True)
        hint = partial(_hint, selected)
        for piece in decode_pieces(opener, selected.name, selection, hint=hint, piece_s=_EXCERPT_S):
            yield from piece.recording.parts


@contextmanager
def _opened(source: Any, selectors: tuple[Selector, ...]) -> Iterator[tuple[Source, Opener]]:
    """Give any form of recording as a `Source` with further selectors, and what opens it."""
    if isinstance(source, Source):
        with file_errors(source.name), source.path.open("rb") as file:
            selected = replace(source, selectors=(*source.selectors, *selectors))
            yield selected, partial(open_decoder, file, source.name)
    elif isinstance(source, Encoded):
        yield Source(source.name, _NO_FILE, (*source.selectors, *selectors)), source.decoder
    elif isinstance(source, tuple) and len(source) == 2:
        decoder = ArrayDecoder(*source, name="array")
        yield Source("array", _NO_FILE, selectors), lambda _: nullcontext(decoder)
    else:
        raise InputError(
            "expected a path, bytes, an open file or a pair (samples, rate in Hz), "
            f"not {type(source).__name__}"
        )


def _select(source: Source) -> tuple[AudioSelection, dict[Path, Span]]:
    """Return what to decode, and the last turn in each file of turns."""
    channel, name = source.channel, source.path
    for selector in source.selectors:
        if isinstance(selector, Turns | Words | ChannelOf):
            channel = annotated_channel(
                selector.path, selector.label, recording=name, channel=channel
            )
    spans: Sequence[Span] = EVERYTHING
    last_turns = {}
    for selector in source.selectors:
        if isinstance(selector, Turns):
            turns = read_turns(selector.path, selector.label, recording=name, channel=channel)
            spans, last_turns[selector.path] = overlap(spans, turns), turns[-1]
        elif isinstance(selector, Span | Ranges):
            spans = overlap(spans, selector.spans if isinstance(selector, Ranges) else [selector])
    if not spans:
        raise InputError(
            f"{source}: the selectors have no time in common; all count from the file's start"
        )
    return AudioSelection(spans, source.track, source.channel, channel), last_turns


def _load(
    source: Source, opener: Opener, timings: FilePath | None, piece_s: Seconds
) -> Iterator[Recording]:
    source = source if timings is None else source.with_words(timings)
    if isinstance(source.voice, NthVoice):
        raise InputError(
            f"{source}: a voice cannot be selected here. Write the turns with `voxfuse diarize "
            f"--rttm who.rttm`, and select with @who.rttm:voice{source.voice.number}"
        )
    selection, last_turns = _select(source)
    words = _read_words(source, selection.annotated_channel)
    hint = partial(_hint, source)
    for found in decode_pieces(opener, source.name, selection, hint=hint, piece_s=piece_s):
        for path, turn in last_turns.items():
            check_fit(found.recording.name, found.file_seconds, turn, path)
        if source.words is None:
            yield found.recording
        else:
            yield _attach(found, words, source.words.path, selection.spans)


def _hint(source: Source, selector: str) -> str:
    if source.path == _NO_FILE:
        return "give it by itself, in mono"
    return " or ".join(pasteable(source.name, f"{selector}{number}") for number in (1, 2))


def _read_words(source: Source, channel: int | None) -> tuple[Word, ...]:
    if (words := source.words) is None:
        return ()
    return read_words(words.path, words.label, recording=source.path, channel=channel)


def _attach(found: Piece, words: Sequence[Word], path: Path, spans: Sequence[Span]) -> Recording:
    """Add a piece's words. One that the selection cuts is left out; its middle picks the piece."""
    check_fit(found.recording.name, found.file_seconds, words[-1], path)
    whole = [Span(0, found.file_seconds)]
    start, end = found.recording.parts[0].start, found.recording.parts[-1].span.end
    selected = words_within(words, overlap(spans, whole) or spans)
    inside = (word for word in selected if start <= (word.start + word.end) / 2 < end)
    recording = replace(found.recording, words=tuple(inside))
    late = [
        word for word in words if word.end > found.file_seconds and not words_within([word], whole)
    ]
    if not late or spans[-1].end < found.file_seconds:
        return recording
    warning = (
        f"{path.name}: left out {len(late)} of {len(words)} words, which run past the end of the "
        f"audio at {found.file_seconds:.2f} s"
    )
    if len(late) == len(words) and found.file_seconds:
        raise InputError(f"{warning}. Do they belong to another recording?")
    return replace(recording, warnings=(warning,))


def check_fit(name: str, file_seconds: Seconds, last: Span, path: Path) -> None:
    """Refuse timings that overrun the audio by more than their maker's habits explain."""
    if 0 < file_seconds < last.end and last.end - file_seconds > allowed_overrun(path):
        raise InputError(
            f"{path}: the timings run to {last.end:.2f} s, but the audio of {name} ends at "
            f"{file_seconds:.2f} s. Do they belong to another recording, or count in another unit "
            "than seconds?"
        )


LONGEST_IN_STUDY_S: Seconds = 1800


def load_whole(
    source: Source, *, longest_s: Seconds = LONGEST_IN_STUDY_S, what: str = "a study's recording"
) -> Recording:
    """Decode a recording in one piece, or refuse it as soon as it passes `longest_s`."""
    if not any(isinstance(selector, TimeSelector) for selector in source.selectors):
        source = replace(source, selectors=(*source.selectors, Span(0, longest_s + 1)))
    recording = next(load_pieces(source, piece_s=longest_s + 1))
    if recording.seconds > longest_s:
        raise InputError(
            f"{source}: {what} may last {longest_s:g} s at most; "
            "cut it, or select a part, as in call.wav@12.5-40"
        )
    return recording
