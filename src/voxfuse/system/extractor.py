"""From recordings to voiceprints: the half of a system that stored references depend on."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import safetensors.numpy

from voxfuse.errors import InputError, TooLittleSpeechError, VoxfuseError
from voxfuse.features.audio_fingerprint import AudioFingerprint
from voxfuse.features.condition import Condition
from voxfuse.features.quality import Quality, QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection, SpeechDetector, default_detector
from voxfuse.io.photo import Photo, PhotoLike, load_photo
from voxfuse.io.source import RecordingLike, Source, load_pieces, load_voice_and_face
from voxfuse.io.timeline import Span
from voxfuse.matchers.base import Matcher, changed_settings
from voxfuse.matchers.face import FaceMatcher, Faceprint
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.threads import on_one_thread
from voxfuse.system.notices import Notice, notice
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.system.voices import TwoVoices, Window, checking_network, two_voices, voice_windows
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
    two_voices: TwoVoices | None = None
    """The speakers' turns, if voices were counted and there are clearly two."""
    photo_name: str | None = None

    @property
    def voice(self) -> Voiceprint | None:
        """The voiceprint, or None for too little speech."""
        return None if self.shortfall else self.voiceprint

    def require_voice(self) -> Self:
        """Return this extraction, or raise `TooLittleSpeechError` if it has no voice."""
        if self.shortfall:
            raise TooLittleSpeechError(self.shortfall.text)
        return self

    def require_evidence(self) -> Self:
        """Like `require_voice`, but a face will do."""
        return self if self.voiceprint.face else self.require_voice()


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
        parts = self.matchers, self.min_speech_s, self.faces, self.detector
        return _received, (parts, self.fingerprints)

    @on_one_thread
    def extract(
        self,
        source: Extractable,
        *,
        face: PhotoLike | None = None,
        count_voices: bool = False,
        cache: AnalysisCache | None = None,
    ) -> Extraction:
        """Decode and analyse a recording once, holding one piece of it at a time.

        Too little speech is no error here: the result's `shortfall` reports it. `count_voices`
        makes the check for two voices. Without it, a `Source` that holds audio can use a `cache`.
        """
        if isinstance(source, Extraction):
            found = self._checked(source)
        elif isinstance(source, Sample | Iterator):
            found = self._analyse([source] if isinstance(source, Sample) else source, count_voices)
        elif cache and not count_voices and isinstance(source, Source) and not source.is_photo():
            voice = self.extract_cached(
                lambda: map(Sample, load_pieces(source)), source.digest(), cache, name=source.name
            )
            found = self._with_face(voice, load_photo(source.face)) if source.face else voice
        else:
            found = self._analyse(map(Sample, load_voice_and_face(source)), count_voices)
        return found if face is None else self._with_face(found, load_photo(face))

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
        windows: list[Window] = []
        for sample in map(self.sample, samples):
            name, photo = name or sample.recording.name, photo or sample.recording.face
            qualities.append(quality := sample.derive(QualityCheck()))
            speech += sample.derive(SpeechDetection()).spans
            bits.append(sample.derive(AudioFingerprint()))
            if quality.speech_seconds >= self.min_speech_s:
                probes = {key: matcher.probe(sample) for key, matcher in matchers.items()}
                voices.append(Voiceprint(probes, Condition.of(quality)))
            if count_voices:
                windows += voice_windows(sample, checking_network(self.matchers))
        arrays = _pool_voices(matchers, voices).arrays if voices else None
        quality = Quality.joined(qualities)
        found = self._extraction(name, arrays, quality, speech, np.concatenate(bits))
        if windows:
            found = replace(found, two_voices=two_voices(windows, checking_network(self.matchers)))
        return self._with_face(found, photo) if photo and with_face else found

    def sample(self, sample: Sample) -> Sample:
        """Return a sample of the same recording whose speech this extractor's detector finds."""
        same = (sample.detector or default_detector()) == self.detector
        return sample if same else Sample(sample.recording, self.detector)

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
            shortfall = notice(
                "too_little_speech",
                name=name,
                speech_seconds=quality.speech_seconds,
                seconds=quality.seconds,
                needed_seconds=self.min_speech_s,
            )
        else:
            voiceprint, shortfall = Voiceprint(arrays, Condition.of(quality)), None
        return Extraction(
            name, voiceprint, shortfall, quality, (*speech,), audio_fingerprint, self.fingerprints
        )

    def _checked(self, extraction: Extraction) -> Extraction:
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
