"""From recordings to voiceprints: the half of a system that stored references depend on."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import safetensors.numpy

from voxfuse.errors import InputError, TooLittleSpeechError, VoxfuseError
from voxfuse.features.condition import Condition
from voxfuse.features.quality import Quality, QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.io.photo import Photo
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.face import FaceMatcher, Faceprint
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.threads import on_one_thread
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.types import Arrays, Seconds

_Piece: TypeAlias = tuple[Voiceprint | None, Quality]


def fingerprint(*parts: str | Arrays) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode())
        else:
            digest.update(safetensors.numpy.save({name: v.copy() for name, v in part.items()}))
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Extractor:
    matchers: Mapping[str, Matcher[Any]]
    min_speech_s: Seconds
    faces: FaceMatcher | None = None

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {
            name: fingerprint(matcher.reference_settings, matcher.extractor_params)
            for name, matcher in self.matchers.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.matchers, self.min_speech_s, self.faces, self.fingerprints)

    def probe(self, sample: Sample) -> Voiceprint:
        """Return all that scoring needs. Raises `TooLittleSpeechError`, unless there is a face."""
        return self.probe_pieces([sample])[0]

    @on_one_thread
    def probe_pieces(self, samples: Iterable[Sample]) -> tuple[Voiceprint, Quality]:
        """Like `probe`, for the pieces of one recording, of which it holds one at a time."""
        name, face, pieces = "", None, []
        for sample in samples:
            name, photo = sample.recording.name, sample.recording.face
            face = face if photo is None else self.probe_face(photo)
            pieces.append(self._probe_voice(sample))
        voice, quality = self._joined(pieces)
        if voice is None and face is None:
            raise TooLittleSpeechError(self.shortfall(name, quality))
        return replace(voice or Voiceprint({}, NO_VOICE), face=face), quality

    def _probe_voice(self, sample: Sample) -> _Piece:
        quality = sample.derive(QualityCheck())
        if quality.speech_seconds < self.min_speech_s:
            return None, quality
        arrays = {name: matcher.probe(sample) for name, matcher in self.matchers.items()}
        return Voiceprint(arrays, Condition.of(quality)), quality

    def _joined(self, pieces: Sequence[_Piece]) -> _Piece:
        quality = Quality.joined([quality for _, quality in pieces])
        voices = [voice for voice, _ in pieces if voice]
        if not voices:
            return None, quality
        return Voiceprint(self.pool(voices).arrays, Condition.of(quality)), quality

    def shortfall(self, name: str, quality: Quality) -> str:
        return (
            f"{name}: too little speech: found {quality.speech_seconds:.2f} s in "
            f"{quality.seconds:.2f} s of audio, need {self.min_speech_s:g} s"
        )

    @on_one_thread
    def probe_face(self, photo: Photo) -> Faceprint:
        if self.faces is None:
            raise InputError(
                f"{photo.name}: is a face, but this system has no face matcher. "
                "Add one with `voxfuse add-faces FACES --out DIR`, and name it with --system"
            )
        return self.faces.probe(photo)

    @on_one_thread
    def cached_probe(
        self, load: Callable[[], Sample | Iterable[Sample]], key: str, kept: AnalysisCache
    ) -> Voiceprint | None:
        """Like `probe`, for the audio that `key` stands for; None for too little speech.

        `load` gives a sample or its pieces. Each matcher has its own entry, so systems share what
        they have in common. Frames are never cached.
        """
        known = kept.get(key, "condition")
        condition = Condition(*known["condition"].tolist()) if known else None
        if condition and condition.speech_seconds < self.min_speech_s:
            return None
        entries = ((name, kept.get(key, mark)) for name, mark in self.fingerprints.items())
        found = {name: probe for name, probe in entries if probe is not None}
        missing = {name: one for name, one in self.matchers.items() if name not in found}
        if missing or not condition:
            rest, loaded = replace(self, matchers=missing), load()
            samples = [loaded] if isinstance(loaded, Sample) else loaded
            voice, quality = rest._joined([rest._probe_voice(sample) for sample in samples])
            condition = Condition.of(quality)
            kept.put(key, "condition", arrays={"condition": condition.to_array()})
            if voice is None:
                return None
            for name, probe in voice.arrays.items():
                found[name] = probe
                if missing[name].reference(probe).keys() == probe.keys():
                    kept.put(key, self.fingerprints[name], arrays=probe)
        return Voiceprint({name: found[name] for name in self.matchers}, condition)

    def reference(self, probe: Voiceprint) -> Voiceprint:
        """Return the part of a probe that may be stored."""
        arrays = {name: self.matchers[name].reference(own) for name, own in probe.arrays.items()}
        return replace(probe, arrays=arrays)

    def pool(self, voiceprints: Sequence[Voiceprint]) -> Voiceprint:
        """Join the references or probes of several recordings of one speaker."""
        if len(voiceprints) == 1:
            return voiceprints[0]
        faces = [one.face for one in voiceprints if one.face]
        voices = [one for one in voiceprints if one.has_voice]
        return replace(self._pool_voices(voices), face=Faceprint.pooled(faces) if faces else None)

    def _pool_voices(self, voiceprints: Sequence[Voiceprint]) -> Voiceprint:
        if len(voiceprints) < 2:
            return voiceprints[0] if voiceprints else Voiceprint({}, NO_VOICE)
        arrays = {
            name: matcher.pool([one.for_matcher(name) for one in voiceprints])
            for name, matcher in self.matchers.items()
        }
        return Voiceprint(arrays, Condition.pooled([one.condition for one in voiceprints]))

    def join(self, pieces: Sequence[Voiceprint]) -> Voiceprint:
        """Pool stretches of one session, as if they were one long recording."""
        pooled = self.pool(pieces)
        return replace(pooled, condition=replace(pooled.condition, files=1))


def _received(
    matchers: Mapping[str, Matcher[Any]],
    min_speech_s: Seconds,
    faces: FaceMatcher | None,
    sent: Mapping[str, str],
) -> Extractor:
    """In a worker, take the fingerprints again from what has arrived."""
    extractor = Extractor(matchers, min_speech_s, faces)
    if extractor.fingerprints != sent:
        raise VoxfuseError(
            "a worker finds another fingerprint for the system than this command does; "
            "install the same versions on every machine, and start the workers again"
        )
    return extractor
