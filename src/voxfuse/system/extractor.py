"""From recordings to voiceprints: the half of a system that stored references depend on."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import safetensors.numpy

from voxfuse.diarization.diarizer import Diarizer, load_spans
from voxfuse.diarization.result import Diarization, SeveralVoicesError
from voxfuse.errors import InputError, TooLittleSpeechError, VoxfuseError
from voxfuse.faces.matcher import FaceMatcher, Faceprint
from voxfuse.features.sample import PitchRange, Sample
from voxfuse.features.spectral.audio_fingerprint import AudioFingerprint
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.detection import SpeechDetection, SpeechDetector, default_detector
from voxfuse.features.speech.quality import Quality, QualityCheck
from voxfuse.io.photo import Photo, PhotoLike, load_photo
from voxfuse.io.selectors import NthVoice, OneVoice, parse_voice
from voxfuse.io.source import RecordingLike, Source, as_recording, load_pieces, load_voice_and_face
from voxfuse.io.timeline import Span
from voxfuse.matchers.base import Matcher, changed_settings
from voxfuse.notices import Notice, distinct, notice
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.threads import on_one_thread
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.types import Arrays, Ints, Seconds


@dataclass(frozen=True, eq=False)
class Extraction:
    """All that a system takes from one recording. It holds no samples."""

    name: str
    voiceprint: Voiceprint
    shortfall: Notice | None
    """Why the voiceprint holds no voice; None if it holds one."""
    quality: Quality
    speech: tuple[Span, ...]
    """Where there is speech, in seconds from the start of the file."""
    audio_fingerprint: Ints = field(repr=False)
    """Recognises another copy of the same audio."""
    fingerprints: Mapping[str, str]
    """Of the matchers that made the voiceprint."""
    diarization: Diarization | None = None
    """Who speaks when; None if voices were not counted, or one of them was selected."""
    photo_name: str | None = None
    taken_as_one: bool = False
    """Whether the user said that one person speaks, whatever the diarization finds."""
    is_file: bool = False
    """Whether `name` takes `@` selectors."""
    notices: tuple[Notice, ...] = ()
    """What was left out in reading it."""

    @property
    def several_voices(self) -> Diarization | None:
        """The diarization, if it found more than one voice."""
        return self.diarization if self.diarization and len(self.diarization.voices) > 1 else None

    @property
    def voice(self) -> Voiceprint | None:
        """The voiceprint, or None for too little speech."""
        return None if self.shortfall else self.voiceprint

    def require_voice(self) -> Self:
        """Return this extraction, or raise `TooLittleSpeechError` or `SeveralVoicesError`."""
        if self.shortfall:
            raise TooLittleSpeechError(self.shortfall.text)
        if self.several_voices and not self.taken_as_one:
            raise SeveralVoicesError(self.several_voices, self.is_file)
        return self

    def require_evidence(self) -> Self:
        """Like `require_voice`, but a face will do in place of too little speech."""
        return self if self.shortfall and self.voiceprint.face else self.require_voice()


Extractable: TypeAlias = RecordingLike | Sample | Iterator[Sample] | Extraction
"""A recording in any form. An iterator gives the pieces of a long one."""


def fingerprint(*parts: str | Arrays) -> str:
    """Return 16 hexadecimal digits of the parts' SHA-256."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode())
        else:
            digest.update(safetensors.numpy.save({name: v.copy() for name, v in part.items()}))
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Extractor:
    """A speech detector and the matchers' extractors. Workers get this, not the whole system."""

    matchers: Mapping[str, Matcher[Any]]
    min_speech_s: Seconds
    faces: FaceMatcher | None = None
    detector: SpeechDetector = field(default_factory=default_detector)
    diarizer: Diarizer | None = None
    """None while a system is being fitted; voices can then be neither counted nor selected."""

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
        parts = self.matchers, self.min_speech_s, self.faces, self.detector, self.diarizer
        return _received, (parts, self.fingerprints)

    @on_one_thread
    def extract(
        self,
        source: Extractable,
        *,
        face: PhotoLike | None = None,
        voice: str | None = None,
        pitch_range: PitchRange | None = None,
        count_voices: bool = False,
        cache: AnalysisCache | None = None,
        on_sample: Callable[[Sample], None] | None = None,
    ) -> Extraction:
        """Decode and analyse a recording once, holding one piece of it at a time.

        Neither too little speech nor a mix is an error here: `require_voice` raises those.
        `count_voices` diarizes too. Without it, a `Source` that holds audio can use a `cache`.
        A voice that a selector or `voice` names is first located, in a pass of its own.
        `on_sample` is called with each piece that is analysed.
        """
        source = as_recording(source)
        chosen = _chosen_voice(source, voice)
        count_voices = count_voices and not isinstance(chosen, NthVoice)

        def samples() -> Iterator[Sample]:
            for sample in map(self.sample, self._samples(source, chosen)):
                if pitch_range and pitch_range != sample.pitch_range:
                    sample = Sample(sample.recording, sample.detector, pitch_range)
                if on_sample:
                    on_sample(sample)
                yield sample

        if isinstance(source, Extraction):
            found = self._checked(source, pitch_range)
        elif cache and not count_voices and isinstance(source, Source) and not source.is_photo():
            located = isinstance(chosen, NthVoice) and self.diarizer
            key = f"{source.digest()} {pitch_range}"
            key += f" {chosen} {located.fingerprint}" if located else ""
            found = self.extract_cached(samples, key, cache, name=source.name)
            found = self._with_face(found, load_photo(source.face)) if source.face else found
        else:
            found = replace(
                self._analyse(samples(), count_voices), is_file=isinstance(source, Source)
            )
        if isinstance(chosen, OneVoice):
            found = replace(found, taken_as_one=True)
        return found if face is None else self._with_face(found, load_photo(face))

    def resolve(self, source: Source) -> Source:
        """Replace a `@voice2` selector by that voice's times."""
        return self.diarizer.resolve(source) if self.diarizer else source

    def _samples(self, source: Any, voice: NthVoice | OneVoice | None) -> Iterable[Sample]:
        if isinstance(source, Sample | Iterator):
            return [source] if isinstance(source, Sample) else source
        if isinstance(source, Source) and source.voice:
            return map(Sample, load_pieces(self.resolve(source)))
        if isinstance(voice, NthVoice) and self.diarizer:
            return map(Sample, load_spans(source, self.diarizer.locate(source, voice)))
        return map(Sample, load_voice_and_face(source))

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
        name: str = "",
    ) -> Extraction:
        """Extract the voice in the audio that `key` stands for, and `load` it only if needed.

        Each matcher has its own cache entry, so systems share what they have in common. A probe
        that holds frames is never cached.
        """
        key = f"{key} {self._detector_fingerprint} {self.min_speech_s}"
        facts = cache.get(key, "recording")
        entries = {matcher: cache.get(key, own) for matcher, own in self.fingerprints.items()}
        probes = {matcher: entry for matcher, entry in entries.items() if entry is not None}
        missing = {matcher: self.matchers[matcher] for matcher in entries if matcher not in probes}
        if facts is None or (missing and facts["has_voice"].item()):
            loaded = load()
            samples = [loaded] if isinstance(loaded, Sample) else loaded
            fresh = self._analyse(samples, False, missing, with_face=False)
            facts = {
                "has_voice": np.array([fresh.shortfall is None]),
                "quality": np.array(astuple(fresh.quality), float),
                "speech": np.reshape([astuple(span) for span in fresh.speech], (-1, 2)),
                "audio_fingerprint": fresh.audio_fingerprint,
            }
            cache.put(key, "recording", arrays=facts)
            for matcher, probe in fresh.voiceprint.arrays.items():
                probes[matcher] = probe
                if missing[matcher].reference(probe).keys() == probe.keys():
                    cache.put(key, self.fingerprints[matcher], arrays=probe)
        has_voice = facts["has_voice"].item()
        return self._extraction(
            name,
            {matcher: probes[matcher] for matcher in entries} if has_voice else None,
            Quality(*facts["quality"].tolist()),
            [Span(*times) for times in facts["speech"].tolist()],
            facts["audio_fingerprint"],
        )

    def _analyse(
        self,
        samples: Iterable[Sample],
        count_voices: bool,
        matchers: Mapping[str, Matcher[Any]] | None = None,
        *,
        with_face: bool = True,
    ) -> Extraction:
        matchers = self.matchers if matchers is None else matchers
        name, photo, qualities, voices, bits = "", None, [], [], []
        speech: list[Span] = []
        embedded, notices = [], []
        diarizer = self.diarizer if count_voices else None
        for sample in map(self.sample, samples):
            name, photo = name or sample.recording.name, photo or sample.recording.face
            qualities.append(quality := sample.derive(QualityCheck()))
            speech += sample.derive(SpeechDetection()).spans
            bits.append(sample.derive(AudioFingerprint()))
            if quality.speech_seconds >= self.min_speech_s:
                probes = {key: matcher.probe(sample) for key, matcher in matchers.items()}
                voices.append(Voiceprint(probes, Condition.of(quality)))
            if diarizer:
                embedded.append(diarizer.embed(sample))
            notices += [
                notice("timings", name=name, cause=why) for why in sample.recording.warnings
            ]
        arrays = _pool_voices(matchers, voices).arrays if voices else None
        quality = Quality.joined(qualities)
        found = self._extraction(name, arrays, quality, speech, np.concatenate(bits))
        diarization = diarizer.cluster(name, embedded) if diarizer else None
        found = replace(found, diarization=diarization, notices=distinct(notices))
        return self._with_face(found, photo) if photo and with_face else found

    def sample(self, sample: Sample) -> Sample:
        """Return a sample of the same recording whose speech this extractor's detector finds."""
        same = (sample.detector or default_detector()) == self.detector
        return sample if same else Sample(sample.recording, self.detector, sample.pitch_range)

    def _extraction(
        self,
        name: str,
        arrays: Mapping[str, Arrays] | None,
        quality: Quality,
        speech: Sequence[Span],
        audio_fingerprint: Ints,
    ) -> Extraction:
        if arrays is None:
            voiceprint = Voiceprint({}, NO_VOICE)
            shortfall = self.shortfall(name, quality.speech_seconds, quality.seconds)
        else:
            voiceprint, shortfall = Voiceprint(arrays, Condition.of(quality)), None
        return Extraction(
            name, voiceprint, shortfall, quality, (*speech,), audio_fingerprint, self.fingerprints
        )

    def shortfall(self, name: str, speech_seconds: Seconds, seconds: Seconds) -> Notice:
        """Return the notice for a recording with too little speech."""
        return notice(
            "too_little_speech",
            name=name,
            speech_seconds=speech_seconds,
            seconds=seconds,
            needed_seconds=self.min_speech_s,
        )

    def _checked(self, extraction: Extraction, pitch_range: PitchRange | None) -> Extraction:
        if pitch_range:
            raise InputError(f"{extraction.name}: is extracted already; give `extract` the range")
        if not self.fingerprints.items() <= extraction.fingerprints.items():
            raise InputError(
                f"{extraction.name}: was extracted by another system; extract it with this one"
            )
        return extraction

    def _with_face(self, extraction: Extraction, photo: Photo) -> Extraction:
        if extraction.voiceprint.face:
            raise InputError(
                f"{extraction.name}: has a face already, so {photo.name} is one too many"
            )
        voiceprint = replace(extraction.voiceprint, face=self.probe_face(photo))
        return replace(extraction, voiceprint=voiceprint, photo_name=photo.name)

    @on_one_thread
    def probe_face(self, photo: Photo) -> Faceprint:
        if self.faces is None:
            raise InputError(
                f"{photo.name}: is a face, but this system has no face matcher. "
                "Add one with `voxfuse add-faces FACES --out DIR`, and name it with --system"
            )
        return self.faces.probe(photo)

    def reference(self, probe: Voiceprint) -> Voiceprint:
        """Return the part of a probe that may be stored."""
        arrays = {name: self.matchers[name].reference(own) for name, own in probe.arrays.items()}
        return replace(probe, arrays=arrays)

    def pool(self, voiceprints: Sequence[Voiceprint]) -> Voiceprint:
        """Join the references or probes of several recordings of one speaker."""
        if len(voiceprints) == 1:
            return voiceprints[0]
        faces = [voiceprint.face for voiceprint in voiceprints if voiceprint.face]
        voices = [voiceprint for voiceprint in voiceprints if voiceprint.has_voice]
        pooled = _pool_voices(self.matchers, voices)
        return replace(pooled, face=Faceprint.pooled(faces) if faces else None)

    def join(self, pieces: Sequence[Voiceprint]) -> Voiceprint:
        """Pool stretches of one session, as if they were one long recording."""
        pooled = self.pool(pieces)
        return replace(pooled, condition=replace(pooled.condition, files=1))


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


def _pool_voices(matchers: Mapping[str, Matcher[Any]], voices: Sequence[Voiceprint]) -> Voiceprint:
    if len(voices) < 2:
        return voices[0] if voices else Voiceprint({}, NO_VOICE)
    arrays = {
        name: matcher.pool([voice.for_matcher(name) for voice in voices])
        for name, matcher in matchers.items()
    }
    return Voiceprint(arrays, Condition.pooled([voice.condition for voice in voices]))


def _received(parts: tuple[Any, ...], fingerprints: Mapping[str, str]) -> Extractor:
    """Rebuild an extractor in a worker, and check that it hashes as it did for the sender."""
    extractor = Extractor(*parts)
    if extractor.fingerprints != fingerprints:
        raise VoxfuseError(
            "a worker finds another fingerprint for the system than this command does; "
            "install the same versions on every machine, and start the workers again"
        )
    return extractor
