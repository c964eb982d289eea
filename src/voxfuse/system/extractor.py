"""From recordings to voiceprints: the half of a system that stored references depend on."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from functools import cache as once, cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from pydantic import TypeAdapter

from voxfuse.diarization.diarizer import Diarizer, load_voice, only_spans
from voxfuse.diarization.result import Diarization
from voxfuse.diarization.segmenters import NetworkMap, in_turn
from voxfuse.errors import InputError, VoxfuseError
from voxfuse.faces import FaceCue, Faceprint
from voxfuse.features.sample import PitchRange, Sample
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetector, default_detector
from voxfuse.features.speech.quality import Quality
from voxfuse.io.photo import Photo, PhotoLike, load_photo
from voxfuse.io.recording import Recording
from voxfuse.io.selectors import NthVoice, OneVoice, parse_voice
from voxfuse.io.source import RecordingLike, Source, as_recording, load_pieces
from voxfuse.io.timeline import Span
from voxfuse.kernels import preloading
from voxfuse.matchers.base import Matcher, changed_settings
from voxfuse.matchers.packing import to_safetensors
from voxfuse.notices import distinct
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.threads import on_one_thread
from voxfuse.system.accumulator import Accumulator
from voxfuse.system.extraction import Extraction
from voxfuse.system.voiceprint import Voiceprint, pooled
from voxfuse.types import Arrays, Seconds

Extractable: TypeAlias = RecordingLike | Photo | Sample | Iterator[Sample] | Extraction
"""A recording in any form, or a photo in its place. An iterator gives the pieces of a long one."""
Pieces: TypeAlias = Callable[[], Iterable[Sample]]
"""Gives the pieces of a recording anew at each call."""


def fingerprint(*parts: str | Arrays) -> str:
    """Return 16 hexadecimal digits of the parts' SHA-256."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else to_safetensors(part))
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Extractor:
    """A speech detector and the matchers' extractors. Workers get this, not the whole system."""

    matchers: Mapping[str, Matcher[Any]]
    min_speech_s: Seconds
    faces: FaceCue | None = None
    detector: SpeechDetector = field(default_factory=default_detector)
    diarizer: Diarizer | None = None
    """Without one, voices are neither counted nor selected."""
    cues: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The matchers that each cue rests on."""

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A hash for each matcher, which changes when its references would."""
        detector = self._detector_fingerprint
        return {
            name: fingerprint(detector, matcher.reference_settings, matcher.extractor_params)
            for name, matcher in self.matchers.items()
        }

    @cached_property
    def _detector_fingerprint(self) -> str:
        weights = hashlib.sha256(self.detector.weights).hexdigest()
        return fingerprint(changed_settings(self.detector.settings), weights)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = tuple(getattr(self, one.name) for one in fields(self))
        return _received, (parts, self.fingerprints)

    def accumulator(
        self, *, cues: Collection[str] | None = None, confirm_speech: bool = False
    ) -> Accumulator:
        """Return an empty `Accumulator`. The arguments are those of `extract`."""
        fingerprints = self._fingerprints_for(cues)
        is_doubted = confirm_speech and isinstance(self.detector.settings, EnergyDetection)
        return Accumulator(
            {name: self.matchers[name] for name in fingerprints},
            fingerprints,
            self.min_speech_s,
            self.detector,
            default_detector() if is_doubted else None,
        )

    def _fingerprints_for(self, cues: Collection[str] | None) -> dict[str, str]:
        """Return the fingerprints of the matchers that these cues, or matchers, need."""
        if cues is None:
            return self.fingerprints
        known = dict.fromkeys([*self.cues, *self.matchers])
        if unknown := [name for name in cues if name not in known]:
            raise InputError(f"no cue {unknown[0]!r} among {', '.join(known)}")
        needed = {matcher for cue in cues for matcher in (cue, *self.cues.get(cue, ()))}
        return {name: one for name, one in self.fingerprints.items() if name in needed}

    @on_one_thread
    def extract(
        self,
        source: Extractable,
        *,
        cues: Collection[str] | None = None,
        face: PhotoLike | None = None,
        voice: str | None = None,
        pitch_range: PitchRange | None = None,
        count_voices: bool = False,
        confirm_speech: bool = False,
        cache: AnalysisCache | None = None,
        on_sample: Callable[[Sample], None] | None = None,
        run: NetworkMap = in_turn,
    ) -> Extraction:
        """Decode and analyse a recording once, holding one piece of it at a time.

        Neither too little speech nor a mix is an error here: `require_voice` raises those.
        `cues` names the only cues or matchers to compute. `count_voices` diarizes first, and leaves
        out a doubtful second voice; it holds all the pieces of an iterator. With `confirm_speech`
        an energy detector, which takes music for speech, needs the learned one to agree. Without
        that, a `Source` can use a `cache`. A voice that a selector or `voice` names is located in a
        pass of its own. `on_sample` gets each piece that goes into the voiceprint. `run` applies
        the networks that find the voices.
        """
        source = as_recording(source)
        chosen, wanted = _chosen_voice(source, voice), self._fingerprints_for(cues)
        source, photo = _audio_and_photo(source)
        if isinstance(source, Extraction):
            if pitch_range:
                raise InputError(f"{source.name}: is extracted already; give `extract` the range")
            found = source.require_matchers(wanted)
        else:
            cache = cache if isinstance(source, Source) and not confirm_speech else None
            key = f"{source.digest()} {pitch_range}" if cache else ""
            pieces: Pieces = partial(self._pieces, source, chosen, pitch_range, run)
            if count_voices and isinstance(source, Iterator):
                pieces = partial(iter, list(pieces()))
            facts: dict[str, Any] = {"is_file": isinstance(source, Source)}
            notices = (
                self.diarizer.notices if self.diarizer and isinstance(chosen, NthVoice) else ()
            )
            if self.diarizer and isinstance(chosen, NthVoice):
                key += f" {chosen} {self.diarizer.fingerprint}"
            elif self.diarizer and count_voices:
                pieces = _kept_if_single(pieces)
                needs_numba = any(self.matchers[name].runs_kernels for name in wanted)
                counted = _count(self.diarizer, pieces, cache, key, run, preload=needs_numba)
                counted = replace(counted, name=source.name) if cache else counted
                facts["diarization"], notices = counted, counted.notices
                if counted.voices[1:] and not (counted.is_clear_mix or chosen):
                    spans, facts["main_voice_only"] = counted.main_voice.spans, True
                    pieces, key = partial(_within, pieces, spans), f"{key} {spans}"
                    notices += (counted.describe("voice_left_out"),)
            pieces = partial(_watched, pieces, on_sample)
            if cache:
                found = self.extract_cached(pieces, key, cache, cues=cues, name=source.name)
            else:
                accumulator = self.accumulator(cues=cues, confirm_speech=confirm_speech)
                found = accumulator.extend(pieces()).result()
            found = replace(found, notices=distinct([*found.notices, *notices]), **facts)
        if isinstance(chosen, OneVoice):
            found = replace(found, taken_as_one=True)
        for one in (photo, face):
            found = found if one is None else self._with_face(found, load_photo(one))
        return found

    def _pieces(
        self,
        source: Any,
        voice: NthVoice | OneVoice | None,
        pitch_range: PitchRange | None,
        run: NetworkMap,
    ) -> Iterator[Sample]:
        for sample in map(self.detector.applied_to, self._samples(source, voice, run)):
            is_other = pitch_range and pitch_range != sample.pitch_range
            yield Sample(sample.recording, sample.detector, pitch_range) if is_other else sample

    def _samples(
        self, source: Any, voice: NthVoice | OneVoice | None, run: NetworkMap
    ) -> Iterable[Sample]:
        if isinstance(source, Sample | Iterator):
            return [source] if isinstance(source, Sample) else map(_checked_piece, source)
        if self.diarizer and isinstance(source, Source) and source.voice:
            return map(Sample, load_pieces(self.diarizer.resolve(source, run)))
        if self.diarizer and isinstance(voice, NthVoice):
            return map(Sample, load_voice(source, self.diarizer.locate(source, voice, run)))
        return map(Sample, load_pieces(source))

    def probe(self, source: Extractable) -> Voiceprint:
        """Return just the voiceprint. Raises `TooLittleSpeechError`, unless there is a face."""
        return self.extract(source).require_evidence().voiceprint

    @on_one_thread
    def extract_cached(
        self,
        load: Callable[[], Sample | Iterable[Sample]],
        key: str,
        cache: AnalysisCache,
        *,
        cues: Collection[str] | None = None,
        name: str = "",
    ) -> Extraction:
        """Extract the voice in the audio that `key` stands for, and `load` it only if needed.

        Each matcher has its own cache entry, so systems share what they have in common. A probe
        that holds frames is never cached.
        """
        key = f"{key} {self._detector_fingerprint} {self.min_speech_s}"
        facts, wanted = cache.get(key, "recording"), self._fingerprints_for(cues)
        entries = {matcher: cache.get(key, own) for matcher, own in wanted.items()}
        probes = {matcher: entry for matcher, entry in entries.items() if entry is not None}
        missing = [matcher for matcher in wanted if matcher not in probes]
        if facts is None or (missing and facts["has_voice"].item()):
            loaded = load()
            samples = [loaded] if isinstance(loaded, Sample) else loaded
            fresh = self.accumulator(cues=missing).extend(samples).result()
            facts = {
                "has_voice": np.array([fresh.shortfall is None]),
                "quality": np.array(astuple(fresh.quality), float),
                "speech": np.reshape([astuple(span) for span in fresh.speech], (-1, 2)),
                "audio_fingerprint": fresh.audio_fingerprint,
            }
            cache.put(key, "recording", arrays=facts)
            for matcher, probe in fresh.voiceprint.arrays.items():
                probes[matcher] = probe
                if self.matchers[matcher].reference(probe).keys() == probe.keys():
                    cache.put(key, self.fingerprints[matcher], arrays=probe)
        has_voice = facts["has_voice"].item()
        return Extraction.of(
            name,
            {matcher: probes[matcher] for matcher in wanted} if has_voice else None,
            Quality(*facts["quality"].tolist()),
            [Span(*times) for times in facts["speech"].tolist()],
            facts["audio_fingerprint"],
            wanted,
            needed_seconds=self.min_speech_s,
        )

    @on_one_thread
    def is_clear_mix(
        self, sources: Iterable[Source], load: Callable[[], Sample], key: str, cache: AnalysisCache
    ) -> bool:
        """Count the voices in the part of the sources that `load` gives and `key` stands for."""
        if not self.diarizer or all(isinstance(source.voice, OneVoice) for source in sources):
            return False
        return _count(self.diarizer, lambda: [load()], cache, f"{key} part").is_clear_mix

    def _with_face(self, extraction: Extraction, photo: Photo) -> Extraction:
        if extraction.voiceprint.face:
            raise InputError(
                f"{extraction.name}: has a face already, so {photo.name} is one too many"
            )
        voiceprint = replace(extraction.voiceprint, face=self.probe_face(photo))
        return replace(extraction, voiceprint=voiceprint)

    @on_one_thread
    def probe_face(self, photo: Photo) -> Faceprint:
        if self.faces is None:
            raise InputError(
                f"{photo.name}: is a face, but this system has no face matcher. "
                "Add one with `voxfuse add-faces FACES --out DIR`, and name it with --system"
            )
        return self.faces.matcher.probe(photo)

    def reference(self, probe: Voiceprint) -> Voiceprint:
        """Return the part of a probe that may be stored."""
        arrays = {name: self.matchers[name].reference(own) for name, own in probe.arrays.items()}
        return replace(probe, arrays=arrays)

    def pool(self, voiceprints: Sequence[Voiceprint]) -> Voiceprint:
        """Join the references or probes of several recordings of one speaker."""
        return pooled(self.matchers, voiceprints)

    def join(self, pieces: Sequence[Voiceprint]) -> Voiceprint:
        """Pool stretches of one session, as if they were one long recording."""
        whole = self.pool(pieces)
        return replace(whole, condition=replace(whole.condition, files=1))


def _checked_piece(piece: object) -> Sample:
    if not isinstance(piece, Sample):
        raise InputError(
            f"expected one recording, not an iterator of {type(piece).__name__}. Join its chunks "
            "into a pair (samples, rate in Hz), or give them to `stream`"
        )
    return piece


def _kept_if_single(pieces: Pieces) -> Pieces:
    """Keep a recording that has only one piece, so that it is decoded and analysed once."""
    kept: list[Sample] = []

    def again() -> Iterator[Sample]:
        if kept:
            yield from kept
            return
        for count, sample in enumerate(pieces(), 1):  # noqa: B007
            yield sample
        kept.extend([sample] if count == 1 else [])

    return again


def _count(
    diarizer: Diarizer,
    pieces: Pieces,
    cache: AnalysisCache | None,
    key: str,
    run: NetworkMap = in_turn,
    *,
    preload: bool = False,
) -> Diarization:
    """Diarize one channel, unless the cache holds the result. `preload` starts numba meanwhile."""
    if cache and (kept := cache.get(key, diarizer.fingerprint)):
        found = _diarizations().validate_json(kept["json"].tobytes())
        return replace(found, notices=diarizer.notices)
    embedded, name = [], ""
    with preloading(is_needed=preload):
        for sample in pieces():
            name = sample.recording.name
            embedded.append(diarizer.embed(sample, run=run))
    found = diarizer.cluster(name, embedded or [diarizer.embed(Sample(Recording.empty(name)))])
    if cache:
        content = np.frombuffer(_diarizations().dump_json(found), np.uint8)
        cache.put(key, diarizer.fingerprint, arrays={"json": content})
    return found


@once
def _diarizations() -> TypeAdapter[Diarization]:
    return TypeAdapter(Diarization)


def _within(pieces: Pieces, spans: tuple[Span, ...]) -> Iterator[Sample]:
    for sample in pieces():
        if part := only_spans(sample.recording, spans):
            yield sample.with_recording(part)


def _watched(pieces: Pieces, on_sample: Callable[[Sample], None] | None) -> Iterator[Sample]:
    for sample in pieces():
        if on_sample:
            on_sample(sample)
        yield sample


def _chosen_voice(source: object, voice: str | None) -> NthVoice | OneVoice | None:
    """Return the voice that a file's selector or the argument `voice` names."""
    selected = source.voice if isinstance(source, Source) else None
    if voice is None:
        return selected
    if (named := parse_voice(voice)) is None:
        raise InputError(f"{voice!r} names no voice; write voice2, voice2of3 or one-voice")
    if selected:
        raise InputError(f"{source}: name only one voice")
    if isinstance(named, NthVoice) and isinstance(source, Extraction | Sample | Iterator):
        raise InputError(f"{voice} can be selected in a recording, but not in what was made of one")
    return named


def _audio_and_photo(source: Any) -> tuple[Any, Photo | None]:
    """Take any photo from a source. One that stands in place of audio leaves an empty recording."""
    if isinstance(source, Source) and source.is_photo():
        source = replace(load_photo(source.path), name=source.name)
    if isinstance(source, Photo):
        return Recording.empty(source.name), source
    return source, load_photo(source.face) if isinstance(source, Source) and source.face else None


def _received(parts: tuple[Any, ...], fingerprints: Mapping[str, str]) -> Extractor:
    """Rebuild an extractor in a worker, and check that it hashes as it did for the sender."""
    extractor = Extractor(*parts)
    if extractor.fingerprints != fingerprints:
        raise VoxfuseError(
            "a worker finds another fingerprint for the system than this command does; "
            "install the same versions on every machine, and start the workers again"
        )
    return extractor
