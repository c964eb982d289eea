"""Finding and reading a recording's transcript, and giving each word or segment its speaker."""

import math
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxfuse.diarization.result import Diarization, SpokenWord, Turn
from voxfuse.errors import InputError
from voxfuse.io.annotations.phrases import divided, ends_sentence, joined, sentences
from voxfuse.io.annotations.timing_formats import kind_of, read_ctm
from voxfuse.io.annotations.timings import Passages, is_speech, read_passages
from voxfuse.io.audio.reading import EVERYTHING
from voxfuse.io.corpora.archive import Failure
from voxfuse.io.file_names import relative_stems
from voxfuse.io.selectors import ChannelOf, Words, parse_words
from voxfuse.io.source import Source, check_fit
from voxfuse.io.text import FilePath
from voxfuse.io.timeline import Span, Word, merged
from voxfuse.notices import notice
from voxfuse.types import Floats, Seconds

_SUFFIXES = (".json", ".ctm", ".TextGrid", ".textgrid", ".eaf", ".vtt", ".srt")
"""Those that usually time each word come first."""
_SENTENCE_WEIGHT = 0.5
"""How much a speaker's share of a sentence counts, beside their share of one word in it."""
_SENTENCE_PAUSE_S: Seconds = 0.5
"""A longer pause ends a sentence, as not every recogniser writes full stops."""
_MARGIN_S: Seconds = 0.01
"""Added to both ends of a word, which may have no length."""


def _transcripts_in(folder: Path, sources: Sequence[Source]) -> list[list[Path]]:
    """Return the files in a folder that are named after each recording, the best first.

    One may lie beside its recording, in subfolders like the recordings', or at the top.
    """
    paths, found = [source.path for source in sources], []
    stems = Counter(path.stem for path in {*paths})
    for path, relative in zip(paths, relative_stems(paths), strict=True):
        places = [path.parent] if path.parent.resolve().is_relative_to(folder.resolve()) else []
        places += [folder / relative.parent, *([folder] if stems[path.stem] == 1 else [])]
        named = (
            place / f"{name}{suffix}"
            for place in places
            for suffix in _SUFFIXES
            for name in (path.name, path.stem)
        )
        found.append([file for file in named if os.path.isfile(file)])  # noqa: PTH113 (Too long.)
    return found


def with_transcripts(
    sources: Sequence[Source], words: FilePath | None
) -> tuple[dict[Source, Source], list[Failure], list[Path]]:
    """Attach timings to recordings: one file, or each one's own from a folder.

    Returns:
        Each recording with its timings, the recordings that have none, and all files of timings.
    """
    if words is None:
        return {source: source for source in sources}, [], []
    if os.path.isdir(words):  # noqa: PTH112 (Path's method raises for a name that is too long.)
        files = dict(zip(sources, _transcripts_in(Path(words), sources), strict=True))
        found = {source: source.with_words(own[0]) for source, own in files.items() if own}
        cause = "{0}: {1} holds no transcript for it, such as {0.path.stem}.json"
        lacking = (source for source in sources if source not in found)
        failed = [Failure.of(one.name, InputError(cause.format(one, words))) for one in lacking]
        return found, failed, [file for own in files.values() for file in own]
    path = parse_words(words).path
    if len({source.path for source in sources}) > 1 and not _covers_several(path):
        raise InputError(
            f"{words}: is the transcript of one recording. For several, give a folder with a "
            "transcript named after each"
        )
    return {source: source.with_words(words) for source in sources}, [], [path]


def _covers_several(path: Path) -> bool:
    return kind_of(path) == "ctm" and len(read_ctm(path)) > 1


@dataclass(frozen=True)
class TimedText:
    """A recording's transcript, read before the audio so that a faulty one costs no time."""

    path: Path
    passages: Passages

    @classmethod
    def split_from(cls, recording: Any, words: FilePath | None) -> tuple[Any, Self | None]:
        """Return a recording without its word timings, and those or else `words`, if any."""
        if not isinstance(recording, Source):
            if words is None:
                return recording, None
            named = parse_words(words)
            return recording, cls(named.path, read_passages(named.path, named.label))
        source = recording if words is None else recording.with_words(words)
        if (own := source.words) is None:
            return source, None
        channel = source.selection().annotated_channel
        others = (item for item in source.selectors if not isinstance(item, Words))
        passages = read_passages(own.path, own.label, recording=source.path, channel=channel)
        plain = replace(source, selectors=(*others, ChannelOf(own.path, own.label)))
        return plain, cls(own.path, passages)

    def added_to(self, found: Diarization, recording: Any) -> Diarization:
        """Give the speakers their words. Those outside the selection or the audio are left out."""
        every = [word for words in self.passages.values() for word in words]
        spans = recording.selection().spans if isinstance(recording, Source) else EVERYTHING
        if math.isinf(spans[-1].end):
            check_fit(found.name, found.seconds, max(every, key=attrgetter("end")), self.path)
        spoken: list[SpokenWord] = []
        for channel, words in self.passages.items():
            side = {voice.speaker for voice in found.voices if voice.channel == channel}
            turns = [turn for turn in found.turns if turn.speaker in side] or found.turns
            heard = [word for word in words if word.start < found.seconds and _is_in(word, spans)]
            spoken += attribute(heard, turns) if heard else ()
        found = replace(found, words=tuple(sorted(spoken, key=attrgetter("start"))))
        if not (late := sum(word.start >= found.seconds and _is_in(word, spans) for word in every)):
            return found
        cause = (
            f"{self.path.name}: left out {late} of {len(every)} words, which run past the end of "
            f"the audio at {found.seconds:.2f} s"
        )
        if late == len(every):
            raise InputError(f"{cause}. Do they belong to another recording?")
        return replace(
            found, notices=(*found.notices, notice("timings", name=found.name, cause=cause))
        )


def _is_in(word: Word, spans: Sequence[Span]) -> bool:
    middle = (word.start + word.end) / 2
    place = bisect_right(spans, middle, key=attrgetter("start"))
    return place > 0 and middle < spans[place - 1].end


def attribute(segments: Sequence[Word], turns: Sequence[Turn]) -> Iterator[SpokenWord]:
    """Give each word to whoever speaks in most of it, or else to the nearest turn.

    Where people overlap or take over, the rest of its sentence decides. A segment is split between
    two sentences if their speakers differ. A sound such as `[Music]` outside all turns has none.
    """
    speakers = list(dict.fromkeys(turn.speaker for turn in turns))
    parts = [(place, part) for place, one in enumerate(segments) for part in _sentences_of(one)]
    words = [word for _, word in parts]
    shares = np.column_stack([_shares(words, turns, speaker) for speaker in speakers])
    context = [np.tile(shares[rows].mean(axis=0), (len(rows), 1)) for rows in _phrases(words)]
    scores, named = shares + _SENTENCE_WEIGHT * np.concatenate(context), []
    for (place, word), own, score in zip(parts, shares, scores, strict=True):
        speaker = speakers[score.argmax()] if score.any() else _nearest(word, turns)
        is_sound = not is_speech(word.text) and own.max() < 0.5
        named.append((place, "" if is_sound else speaker, word))
    for (_, speaker), run in groupby(named, key=itemgetter(0, 1)):
        said = [word for *_, word in run]
        yield SpokenWord(said[0].start, said[-1].end, joined(word.text for word in said), speaker)


def _sentences_of(segment: Word) -> list[Word]:
    return divided(segment, sentences(segment.text))


def _shares(words: Sequence[Word], turns: Sequence[Turn], speaker: str) -> Floats:
    """Return the share of each word's time that lies in this speaker's turns."""
    own = merged(turn for turn in turns if turn.speaker == speaker)
    edges = np.array([0, *(time for span in own for time in (span.start, span.end))], float)
    spoken = np.r_[0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2))]
    times = np.array([(word.start - _MARGIN_S, word.end + _MARGIN_S) for word in words])
    return (np.diff(np.interp(times, edges, spoken)) / np.diff(times)).ravel()


def _phrases(words: Sequence[Word]) -> Iterator[list[int]]:
    """Yield the places of each sentence's words."""
    first = 0
    for after, word in enumerate(words, 1):
        is_last = after == len(words) or words[after].start - word.end > _SENTENCE_PAUSE_S
        if is_last or ends_sentence(word.text) or " " in word.text:
            yield list(range(first, after))
            first = after


def _nearest(word: Word, turns: Sequence[Turn]) -> str:
    return min(turns, key=lambda turn: max(turn.start - word.end, word.start - turn.end)).speaker
