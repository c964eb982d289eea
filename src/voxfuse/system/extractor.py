"""From recordings to voiceprints: the half of a system that stored references depend on."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import safetensors.numpy
from threadpoolctl import ThreadpoolController

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.condition import Condition
from voxfuse.features.quality import Quality, QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.io.photo import Photo
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.face import FaceMatcher, Faceprint
from voxfuse.system.cache import AnalysisCache
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.types import Arrays, Seconds

_on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
"""Matrix products round differently on several threads, and workers have one."""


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
            name: fingerprint(matcher.reference_settings, matcher.front)
            for name, matcher in self.matchers.items()
        }

    @_on_one_thread
    def probe(self, sample: Sample) -> Voiceprint:
        """Return all that scoring needs. Raises `TooLittleSpeechError`, unless there is a face."""
        photo = sample.recording.face
        face = None if photo is None else self.probe_face(photo)
        quality = sample.derive(QualityCheck())
        if quality.speech_seconds < self.min_speech_s:
            if face is None:
                raise TooLittleSpeechError(self.shortfall(sample.recording.name, quality))
            return Voiceprint({}, NO_VOICE, face)
        arrays = {name: matcher.probe(sample) for name, matcher in self.matchers.items()}
        return Voiceprint(arrays, Condition.of(quality), face)

    def shortfall(self, name: str, quality: Quality) -> str:
        return (
            f"{name}: too little speech: found {quality.speech_seconds:.2f} s in "
            f"{quality.seconds:.2f} s of audio, need {self.min_speech_s:g} s"
        )

    @_on_one_thread
    def probe_face(self, photo: Photo) -> Faceprint:
        if self.faces is None:
            raise InputError(
                f"{photo.name}: is a face, but this system has no face matcher. "
                "Add one with `voxfuse add-faces FACES --out DIR`, and name it with --system"
            )
        return self.faces.probe(photo)

    @_on_one_thread
    def cached_probe(
        self, load: Callable[[], Sample], key: str, kept: AnalysisCache
    ) -> Voiceprint | None:
        """Like `probe`, for the audio that `key` stands for; None for too little speech.

        Each matcher has its own entry, so systems share what they have in common. Frames are
        never cached.
        """
        sample = cache(load)
        found = kept.get(key, "condition")
        if found is None:
            found = {"condition": Condition.of(sample().derive(QualityCheck())).to_array()}
            kept.put(key, "condition", arrays=found)
        condition = Condition(*found["condition"].tolist())
        if condition.speech_seconds < self.min_speech_s:
            return None
        arrays = {}
        for name, matcher in self.matchers.items():
            probe = kept.get(key, self.fingerprints[name])
            if probe is None:
                probe = matcher.probe(sample())
                if matcher.reference(probe).keys() == probe.keys():
                    kept.put(key, self.fingerprints[name], arrays=probe)
            arrays[name] = probe
        return Voiceprint(arrays, condition)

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
