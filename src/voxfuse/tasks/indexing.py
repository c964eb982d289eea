"""The voices in an archive's files, kept in the analysis cache so that each is analysed once."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxfuse.diarization.result import Diarization
from voxfuse.errors import (
    ChoiceNeededError,
    InputError,
    MissingDecoderError,
    TooLittleSpeechError,
    VoxfuseError,
    unexpected_errors,
)
from voxfuse.io.corpora.archive import Archive, Failure
from voxfuse.io.corpora.listed import files_of
from voxfuse.io.source import Source
from voxfuse.io.text import file_version
from voxfuse.io.timeline import Span
from voxfuse.matchers.packing import nested, under
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.system.extractor import Extractor
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.tasks.diarization import extract_voices
from voxfuse.types import Arrays, Floats, Ints, Progress, Seconds

_PAUSE_S: Seconds = 5
"""A longer silence of a voice ends its passage, even if nobody else speaks."""
_CLIP_S: Seconds = 30
_CLIP_PAUSE_S: Seconds = 0.5


@dataclass(frozen=True, eq=False)
class FileVoice:
    """One voice in a file."""

    selector: str | None
    """Such as `voice2`; None if the file holds no other."""
    passages: tuple[Span, ...]
    """Its turns, joined where nobody else speaks between them."""
    voiceprint: Voiceprint
    clip: tuple[Span, ...]
    """Its longest sure stretches, enough to recognise it by ear."""
    channel: int | None = None
    """Its side of a stereo call, from 0."""


@dataclass(frozen=True, eq=False)
class FileVoices:
    """What was found in one file: its voices, or why it has none."""

    voices: tuple[FileVoice, ...] = ()
    seconds: Seconds = 0.0
    failure: Failure | None = None
    may_change: bool = False
    """Whether the failure is not the file's own, and so may end while the file stays the same."""

    def to_arrays(self) -> Arrays:
        voices = [
            (one.selector, [*map(astuple, one.passages)], [*map(astuple, one.clip)], one.channel)
            for one in self.voices
        ]
        arrays = {"facts": _encoded([voices, self.seconds])}
        for number, voice in enumerate(self.voices):
            arrays |= nested(str(number), voice.voiceprint.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        listed, seconds = json.loads(arrays["facts"].tobytes())
        voices = (
            FileVoice(
                selector,
                tuple(Span(*times) for times in passages),
                Voiceprint.from_arrays(under(str(number), arrays)),
                tuple(Span(*times) for times in clip),
                channel,
            )
            for number, (selector, passages, clip, channel) in enumerate(listed)
        )
        return cls(tuple(voices), seconds)


def _encoded(document: Any) -> Ints:
    return np.frombuffer(json.dumps(document).encode(), np.uint8)


def file_voices(
    system: System,
    recordings: Sequence[Source],
    cache: AnalysisCache,
    *,
    as_probes: bool = False,
    jobs: Workers,
    progress: Progress,
) -> Iterator[FileVoices]:
    """Yield each file's voices, as references or as probes. Frames are never cached."""
    work = partial(_cached, system.extractor, cache, system.diarizer.fingerprint, as_probes)
    return map_in_workers(work, recordings, jobs=jobs, stage="Analysing", progress=progress)


def _cached(
    extractor: Extractor, cache: AnalysisCache, system: str, as_probes: bool, source: Source
) -> FileVoices:
    """Keep the voices under the audio's digest. A failure is returned, but not kept."""
    is_readable = False  # A file that cannot even be opened may be so only for now.
    try:
        with unexpected_errors(source):
            key = "voices", system, _digest(source, cache), repr(source.voice)
            if (kept := cache.get(*key)) and (kept["are_probes"].item() or not as_probes):
                return FileVoices.from_arrays(kept)
            is_readable = True
            probes = _analyse(extractor, source)
    except VoxfuseError as error:
        is_own = isinstance(error, InputError) and not isinstance(error, MissingDecoderError)
        failure = Failure.of(source.name, error)
        return FileVoices(failure=failure, may_change=not (is_readable and is_own))
    if probes.failure:
        return probes
    voices = (replace(v, voiceprint=extractor.reference(v.voiceprint)) for v in probes.voices)
    references = replace(probes, voices=tuple(voices))
    arrays = references.to_arrays()
    are_probes = np.array([arrays.keys() == probes.to_arrays().keys()])
    cache.put(*key, arrays=arrays | {"are_probes": are_probes})
    return probes if as_probes else references


def _stamp(source: Source) -> str:
    """Hash a source's name and the versions of its files, without opening them.

    It is empty if a file is missing, or too fresh to have a version.
    """
    try:
        versions = [file_version(path.stat()) for path in files_of([source])]
    except OSError:
        return ""
    described = ascii((source.name, source.selectors, versions)).encode()
    return hashlib.blake2b(described, digest_size=16).hexdigest() if all(versions) else ""


def _digest(source: Source, cache: AnalysisCache) -> str:
    """Return `source.digest()`, and read the file for it only once in each version."""
    stamp = _stamp(source)
    if stamp and (kept := cache.get("digest", stamp)):
        return json.loads(kept["digest"].tobytes())
    digest = source.digest()
    if stamp:
        cache.put("digest", stamp, arrays={"digest": _encoded(digest)})
    return digest


def _analyse(extractor: Extractor, source: Source) -> FileVoices:
    try:
        whole = extractor.extract(source, count_voices=True)
    except ChoiceNeededError:
        if source.voice or not extractor.diarizer:
            raise
        call = extractor.diarizer.diarize(source)  # It takes two channels, and refuses any more.
        return FileVoices(_voices_of(extractor, source, call), call.seconds)
    if whole.shortfall:
        failure = Failure.of(source.name, TooLittleSpeechError(whole.shortfall.text))
        return FileVoices(seconds=whole.quality.seconds, failure=failure)
    if (mix := whole.diarization) is None or len(mix.voices) < 2 or whole.taken_as_one:
        clip = _clip(_joined(whole.speech, _CLIP_PAUSE_S))
        only = FileVoice(None, _joined(whole.speech), whole.voiceprint.voice_only(), clip)
        return FileVoices((only,), whole.quality.seconds)
    return FileVoices(_voices_of(extractor, source, mix), whole.quality.seconds)


def _voices_of(extractor: Extractor, source: Source, mix: Diarization) -> tuple[FileVoice, ...]:
    passages: dict[str, list[Span]] = {speaker: [] for speaker in mix.speakers}
    for speaker, turns in groupby(mix.turns, key=lambda turn: turn.speaker):
        passages[speaker] += _joined(list(turns))
    return tuple(
        FileVoice(
            voice.selector,
            tuple(passages[voice.speaker]),
            extraction.voiceprint.voice_only(),
            _clip(voice.spans),
            voice.channel,
        )
        for voice, extraction in zip(
            mix.voices, extract_voices(extractor, source, mix), strict=True
        )
        if extraction
    )


def _joined(spans: Sequence[Span], pause_s: Seconds = _PAUSE_S) -> tuple[Span, ...]:
    joined: list[Span] = []
    for span in spans:
        continues = joined and span.start - joined[-1].end < pause_s
        start = joined.pop().start if continues else span.start
        joined.append(Span(round(start, 3), round(span.end, 3)))
    return tuple(joined)


def _clip(spans: Sequence[Span]) -> tuple[Span, ...]:
    chosen, left = [], _CLIP_S
    for span in sorted(spans, key=lambda span: -span.seconds):
        if left > _CLIP_PAUSE_S:
            chosen.append(Span(span.start, min(span.end, span.start + left)))
            left -= chosen[-1].seconds
    return tuple(sorted(chosen))


@dataclass(frozen=True, eq=False)
class SearchIndex:
    """A search vector for each voice in an archive, as one entry of the cache."""

    vectors: Floats
    counts: Ints
    """How many of the vectors are each file's, in the order of the files."""
    seconds: Floats
    failures: dict[int, Failure]
    """By the file's place."""

    @classmethod
    def of(
        cls, system: System, archive: Archive, *, cache: bool, jobs: Workers, progress: Progress
    ) -> Self:
        """Read the index that is kept for these inputs, and analyse only new and changed files."""
        stamps = [_stamp(source) for source in archive.recordings]
        inputs = [str(Path(str(each)).absolute()) for each in archive.inputs]
        key = "index", system.diarizer.fingerprint, repr(inputs)
        kept = AnalysisCache.open(enabled=cache, trim=False).get(*key)
        rows: dict[str, tuple[Floats, Seconds, Failure | None]] = {}
        if kept:
            known, failures = json.loads(kept.pop("facts").tobytes())
            old = cls(**kept, failures={place: Failure(*why) for place, *why in failures})
            if known == stamps and all(stamps):
                return old
            split = np.split(old.vectors, np.cumsum(old.counts)[:-1])
            for place, stamp in enumerate(known):
                rows[stamp] = split[place], old.seconds[place], old.failures.get(place)
        store = AnalysisCache.open(enabled=cache)
        files = {
            place: rows[stamp] for place, stamp in enumerate(stamps) if stamp and stamp in rows
        }
        new = [place for place in range(len(stamps)) if place not in files]
        changed = [archive.recordings[place] for place in new]
        found = file_voices(system, changed, store, jobs=jobs, progress=progress)
        for place, file in zip(new, found, strict=True):
            vectors = system.search_vectors([voice.voiceprint for voice in file.voices])
            files[place] = vectors.astype(np.float16), file.seconds, file.failure
            if file.may_change:
                stamps[place] = ""
        blocks, seconds, errors = zip(*(files[place] for place in sorted(files)), strict=True)
        arrays = {
            "vectors": np.concatenate(blocks),
            "counts": np.array(list(map(len, blocks))),
            "seconds": np.array(seconds, float),
        }
        failed = {place: error for place, error in enumerate(errors) if error}
        facts = [stamps, [(place, *astuple(error)) for place, error in failed.items()]]
        store.put(*key, arrays=arrays | {"facts": _encoded(facts)})
        return cls(**arrays, failures=failed)

    def nearest(self, vector: Floats, count: int) -> list[int]:
        """Return the files of the `count` closest voices; all of them without vectors."""
        files = np.arange(len(self.counts)).repeat(self.counts)
        if len(vector):
            cosines = self.vectors.astype(np.float32) @ vector.astype(np.float32)
            files = files[np.argsort(-cosines)[:count]]
        return np.unique(files).tolist()
