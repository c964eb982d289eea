"""The voices in an archive's files, kept in the analysis cache so that each is analysed once."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np

from voxfuse.errors import DiskError, TooLittleSpeechError, VoxfuseError
from voxfuse.io.corpora.archive import Failure, Listed
from voxfuse.io.timeline import Span
from voxfuse.matchers.packing import nested, under
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractor
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.tasks.diarization import extract_voices
from voxfuse.types import Arrays, Floats, Ints, Progress, Seconds

_PAUSE_S: Seconds = 5
"""A longer silence of a voice ends its passage, even if nobody else speaks."""


@dataclass(frozen=True, eq=False)
class FileVoice:
    """One voice in a file."""

    selector: str | None
    """Such as `voice2`; None if the file holds no other."""
    passages: tuple[Span, ...]
    """Its turns, joined where nobody else speaks between them."""
    voiceprint: Voiceprint


@dataclass(frozen=True, eq=False)
class FileVoices:
    """What was found in one file: its voices, or why it has none."""

    voices: tuple[FileVoice, ...] = ()
    seconds: Seconds = 0.0
    failure: Failure | None = None

    def to_arrays(self) -> Arrays:
        voices = [(voice.selector, [*map(astuple, voice.passages)]) for voice in self.voices]
        arrays = {"facts": _encoded([voices, self.seconds, self.failure and astuple(self.failure)])}
        for number, voice in enumerate(self.voices):
            arrays |= nested(str(number), voice.voiceprint.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        listed, seconds, failure = json.loads(arrays["facts"].tobytes())
        voices = (
            FileVoice(
                selector,
                tuple(Span(*times) for times in passages),
                Voiceprint.from_arrays(under(str(number), arrays)),
            )
            for number, (selector, passages) in enumerate(listed)
        )
        return cls(tuple(voices), seconds, failure and Failure(*failure))


def _encoded(document: Any) -> Ints:
    return np.frombuffer(json.dumps(document).encode(), np.uint8)


def file_voices(
    system: System,
    recordings: Sequence[Listed],
    cache: AnalysisCache,
    *,
    as_probes: bool = False,
    jobs: Workers,
    progress: Progress,
) -> Iterator[FileVoices]:
    """Yield each file's voices, as references or as probes. Frames are never cached."""
    work = partial(_cached, system.extractor, cache, system.fingerprints.calibration, as_probes)
    return map_in_workers(work, recordings, jobs=jobs, stage="Analysing", progress=progress)


def _cached(
    extractor: Extractor, cache: AnalysisCache, system: str, as_probes: bool, listed: Listed
) -> FileVoices:
    key = "voices", system, listed.stamp()
    if (kept := cache.get(*key)) and (kept["are_probes"].item() or not as_probes):
        return FileVoices.from_arrays(kept)
    try:
        probes = _analyse(extractor, listed)
    except VoxfuseError as error:
        probes = FileVoices(failure=Failure.of(listed.name, error))
    voices = (replace(v, voiceprint=extractor.reference(v.voiceprint)) for v in probes.voices)
    references = replace(probes, voices=tuple(voices))
    arrays = references.to_arrays()
    if _is_lasting(listed, probes):
        are_probes = np.array([arrays.keys() == probes.to_arrays().keys()])
        cache.put(*key, arrays=arrays | {"are_probes": are_probes})
    return probes if as_probes else references


def _is_lasting(listed: Listed, found: FileVoices) -> bool:
    """False for a failure that may be mended without a change to the file."""
    if found.failure is None:
        return True
    return found.failure.exit_status != DiskError.exit_status and os.access(listed.path, os.R_OK)


def _analyse(extractor: Extractor, listed: Listed) -> FileVoices:
    whole = extractor.extract(listed.source, count_voices=True)
    if whole.shortfall:
        failure = Failure.of(listed.name, TooLittleSpeechError(whole.shortfall.text))
        return FileVoices(seconds=whole.quality.seconds, failure=failure)
    if (mix := whole.several_voices) is None or whole.taken_as_one:
        only = FileVoice(None, _joined(whole.speech), _voice(whole))
        return FileVoices((only,), whole.quality.seconds)
    passages: dict[str, list[Span]] = {speaker: [] for speaker in mix.speakers}
    for speaker, turns in groupby(mix.turns, key=lambda turn: turn.speaker):
        passages[speaker] += _joined(list(turns))
    extractions = extract_voices(extractor, listed.source, mix)
    voices = (
        FileVoice(voice.selector, tuple(passages[voice.speaker]), _voice(extraction))
        for voice, extraction in zip(mix.voices, extractions, strict=True)
        if extraction
    )
    return FileVoices(tuple(voices), whole.quality.seconds)


def _voice(extraction: Extraction) -> Voiceprint:
    return replace(extraction.voiceprint, face=None)


def _joined(spans: Sequence[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for span in spans:
        start = (
            joined.pop().start if joined and span.start - joined[-1].end < _PAUSE_S else span.start
        )
        joined.append(Span(round(start, 3), round(span.end, 3)))
    return tuple(joined)


@dataclass(frozen=True, eq=False)
class Index:
    """A search vector for each voice in an archive, as one entry of the cache."""

    vectors: Floats
    counts: Ints
    """How many of the vectors are each file's, in the order of the files."""
    seconds: Floats
    failures: dict[int, Failure]
    """By the file's place."""

    @classmethod
    def of(
        cls,
        system: System,
        name: str,
        recordings: Sequence[Listed],
        *,
        cache: bool,
        jobs: Workers,
        progress: Progress,
    ) -> "Index":
        """Read the index that is kept under `name`, and analyse only new and changed files."""
        stamps = [listed.stamp() for listed in recordings]
        key = "index", system.fingerprints.calibration, name
        kept = AnalysisCache.open(enabled=cache, trim=False).get(*key)
        rows: dict[str, tuple[Floats, Seconds, Failure | None]] = {}
        if kept:
            known, failures = json.loads(kept.pop("facts").tobytes())
            old = cls(**kept, failures={place: Failure(*why) for place, *why in failures})
            if known == stamps:
                return old
            blocks = np.split(old.vectors, np.cumsum(old.counts)[:-1])
            for place, stamp in enumerate(known):
                rows[stamp] = blocks[place], old.seconds[place], old.failures.get(place)
        store, lasting = AnalysisCache.open(enabled=cache), stamps.copy()
        new = [place for place, stamp in enumerate(stamps) if stamp not in rows]
        found = file_voices(
            system, [recordings[place] for place in new], store, jobs=jobs, progress=progress
        )
        for place, file in zip(new, found, strict=True):
            vectors = system.search_vectors([voice.voiceprint for voice in file.voices])
            rows[stamps[place]] = vectors.astype(np.float16), file.seconds, file.failure
            if not _is_lasting(recordings[place], file):
                lasting[place] = ""
        blocks, seconds, errors = map(list, zip(*map(rows.__getitem__, stamps), strict=True))
        arrays = {
            "vectors": np.concatenate(blocks),
            "counts": np.array(list(map(len, blocks))),
            "seconds": np.array(seconds, float),
        }
        failed = {place: error for place, error in enumerate(errors) if error}
        facts = [lasting, [(place, *astuple(error)) for place, error in failed.items()]]
        store.put(*key, arrays=arrays | {"facts": _encoded(facts)})
        return cls(**arrays, failures=failed)

    def nearest(self, vector: Floats, count: int) -> list[int]:
        """Return the files of the `count` closest voices; all of them without vectors."""
        files = np.arange(len(self.counts)).repeat(self.counts)
        if len(vector):
            cosines = self.vectors.astype(np.float32) @ vector.astype(np.float32)
            files = files[np.argsort(-cosines)[:count]]
        return np.unique(files).tolist()
