"""One comparison, with all that a reader needs to weigh it."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.quality import Quality, QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.features.signature import Signature, same_audio
from voxfuse.io.photo import PhotoLike, load_photo
from voxfuse.io.recording import Recording
from voxfuse.io.source import RecordingLike, load_voice_and_face
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.system.face_cue import FACE
from voxfuse.system.face_warnings import face_warnings
from voxfuse.system.judge import Verdicts, rounded
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Ints

_SCALE = {
    math.log10(2): "weak",
    1: "moderate",
    2: "moderately strong",
    3: "strong",
    4: "very strong",
    6: "extremely strong",
}
"""The verbal scale of ENFSI's "Guideline for evaluative reporting in forensic science"."""
_CLIPPED_SHARE, _LOW_SNR_DB, _LITTLE_SPEECH_S = 0.005, 10, 1.5
_ODD_LOG10_LR = -1.0


@dataclass(frozen=True)
class Cue:
    score: float | None
    """The log10 LR from this cue alone; None if it could not be measured."""
    contribution: float
    """What it adds to the log10 LR, given the other cues."""
    reason: str | None = None
    """Why it could not be measured."""


@dataclass(frozen=True)
class RecordingQuality(Quality):
    name: str
    role: Literal["known", "questioned"]


@dataclass(frozen=True)
class PhotoUsed:
    name: str
    role: Literal["known", "questioned"]


@dataclass(frozen=True)
class Comparison:
    """The fields of `voxfuse compare --json`."""

    log10_lr: float
    """How much likelier the evidence is with one speaker than with two, within `bounds`."""
    supports: Literal["same", "different", "neither"]
    strength: str
    system: str
    fingerprint: str
    cues: dict[str, Cue]
    offset: float
    """With the cues' contributions, it sums to the value before bounding."""
    bounds: tuple[float, float]
    same_audio: bool
    recordings: tuple[RecordingQuality, ...]
    warnings: tuple[str, ...]
    same_photo: bool = False
    photos: tuple[PhotoUsed, ...] = ()


@dataclass(frozen=True, eq=False)
class _Heard:
    """What outlives a recording's samples, so that only one is in memory at a time."""

    quality: RecordingQuality
    voiceprint: Voiceprint
    signature: Ints
    photo: PhotoUsed | None


def compare(
    known: RecordingLike | list[RecordingLike],
    questioned: RecordingLike,
    *,
    system: System | FilePath | None = None,
    known_face: PhotoLike | list[PhotoLike] | None = None,
    questioned_face: PhotoLike | None = None,
) -> Comparison:
    """Weigh "one speaker" against "two speakers".

    A recording is a path with any `@` selectors, or a pair (samples, rate in Hz). `known` may be a
    list of recordings of one speaker. A face is an image's path or its bytes; an image may also
    stand in place of a recording. Raises `InputError` or `TooLittleSpeechError`.
    """
    system = system if isinstance(system, System) else System.load(system)
    given = [_hear(system, one, "known") for one in _known(known, known_face)]
    if not given:
        raise InputError("no known recording was given")
    probe = _hear(system, load_voice_and_face(questioned, face=questioned_face), "questioned")
    voiced = [one for one in (*given, probe) if one.voiceprint.has_voice]
    enrolled, warnings = _without_repeats([one for one in given if one in voiced])
    model = system.extractor.pool(
        [one.voiceprint if one in enrolled else replace(one.voiceprint, arrays={}) for one in given]
    )
    warnings += _without_voice(system, [*given, probe], model)
    verdicts = system.score([model], [probe.voiceprint], Pairs.all(1, 1))

    copies = [one for one in given if same_audio(one.signature, probe.signature)]
    warnings += [
        f"{one.quality.name} and {probe.quality.name} hold the same audio, so the ratio says "
        "nothing about two separate occasions"
        for one in copies
    ]
    warnings += _odd_ones(system, enrolled)
    used = (one for one in (*enrolled, probe) if one in voiced)
    warnings += [warning for one in used for warning in _doubts(system, one)]
    if system.faces:
        known_photos, questioned_photos = (
            [(one.photo.name, one.voiceprint) for one in side if one.photo]
            for side in (given, [probe])
        )
        warnings += face_warnings(system.faces, known_photos, questioned_photos)
    cues = {}
    for name, (score,) in verdicts.alone.items():
        reason = verdicts.reasons.get(name, "no score") if np.isnan(score) else None
        contribution = float(verdicts.contributions[name][0])
        cues[name] = Cue(None if reason else float(score), contribution, reason)
    log10_lr = float(verdicts.log10_lr[0])
    level = bisect_right(list(_SCALE), abs(log10_lr))
    return Comparison(
        log10_lr=log10_lr,
        supports="neither" if level == 0 else "same" if log10_lr > 0 else "different",
        strength=["inconclusive", *_SCALE.values()][level],
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        cues=cues,
        offset=float(verdicts.offset[0]),
        bounds=_bounds(system, verdicts, voices=model.has_voice and probe in voiced),
        same_audio=bool(copies),
        recordings=tuple(one.quality for one in voiced),
        warnings=tuple(dict.fromkeys(warnings)),
        same_photo=any(one.voiceprint.shares_photo(probe.voiceprint) for one in given),
        photos=tuple(one.photo for one in (*given, probe) if one.photo),
    )


def _known(
    known: RecordingLike | list[RecordingLike], face: PhotoLike | list[PhotoLike] | None
) -> Iterator[Recording]:
    """Give each face to a recording that has none, so that it stands in if speech is lacking."""
    faces = face if isinstance(face, list) else [] if face is None else [face]
    photos = list(map(load_photo, faces))
    for recording in map(load_voice_and_face, known if isinstance(known, list) else [known]):
        yield replace(recording, face=photos.pop(0)) if photos and not recording.face else recording
    yield from map(Recording.of_face, photos)


def _hear(system: System, recording: Recording, role: Literal["known", "questioned"]) -> _Heard:
    sample = Sample(recording)
    voiceprint, name = system.extractor.probe(sample), sample.recording.name
    quality = RecordingQuality(**asdict(sample.derive(QualityCheck())), name=name, role=role)
    photo = PhotoUsed(recording.face.name, role) if recording.face else None
    return _Heard(quality, voiceprint, sample.derive(Signature()), photo)


def _without_voice(system: System, heard: list[_Heard], model: Voiceprint) -> list[str]:
    """Say where a face stands in for a voice, or raise if there is nothing to compare."""
    probe = heard[-1].voiceprint
    short = [
        system.extractor.shortfall(one.quality.name, one.quality)
        for one in heard
        if one.quality.seconds and not one.voiceprint.has_voice
    ]
    if not model.comparable(probe):
        cause = "one side has only a voice and the other only a face, so nothing can be compared"
        if short:
            raise TooLittleSpeechError(f"{short[0]}; {cause}")
        raise InputError(f"{heard[0].quality.name} and {heard[-1].quality.name}: {cause}")
    if model.has_voice and probe.has_voice:
        return [f"{one}: only its face is used" for one in short]
    return [*short, "the result rests on the faces alone, as there are not two voices to compare"]


def _bounds(system: System, verdicts: Verdicts, *, voices: bool) -> tuple[float, float]:
    """The face's ratio is bounded already, so it moves the voice's bounds along with the sum."""
    if system.faces is None:
        return system.judge.bounds
    if not voices:
        return system.faces.calibration.bounds
    low, high = rounded(np.add(system.judge.bounds, verdicts.contributions[FACE])).tolist()
    return low, high


def _without_repeats(given: list[_Heard]) -> tuple[list[_Heard], list[str]]:
    """Counting the same audio twice would overstate how well the speaker is known."""
    repeats: dict[_Heard, str] = {}
    longest_first = sorted(given, key=lambda one: -one.quality.speech_seconds)
    for longer, shorter in combinations(longest_first, 2):
        if longer not in repeats and same_audio(longer.signature, shorter.signature):
            repeats[shorter] = f"{shorter.quality.name} repeats {longer.quality.name}: left out"
    return [one for one in given if one not in repeats], list(repeats.values())


def _odd_ones(system: System, enrolled: list[_Heard]) -> Iterator[str]:
    if len(enrolled) < 2:
        return
    voiceprints = [one.voiceprint for one in enrolled]
    count = len(enrolled)
    ratios = system.score(voiceprints, voiceprints, Pairs.all(count, count)).log10_lr
    others = ratios.reshape(count, count)[~np.eye(count, dtype=bool)].reshape(count, -1)
    for one, against in zip(enrolled, others, strict=True):
        if (against <= max(_ODD_LOG10_LR, system.judge.bounds[0])).mean() > 0.5:
            yield f"{one.quality.name} does not sound like the other known recordings"


def _doubts(system: System, heard: _Heard) -> Iterator[str]:
    quality, coverage = heard.quality, system.judge.coverage
    strangeness = system.scorer.strangeness([heard.voiceprint])
    if unlike := [name for name, excess in coverage.excess(strangeness).items() if excess[0] > 0]:
        yield (
            f"{quality.name} is unlike the calibration data in its {' and '.join(unlike)}, so "
            f"log10 LR is cut to {coverage.trust(strangeness)[0]:.0%} or less of what it would be"
        )
    if quality.speech_seconds < _LITTLE_SPEECH_S:
        yield f"{quality.name} holds only {quality.speech_seconds:.1f} s of speech"
    if quality.snr_db < _LOW_SNR_DB:
        yield f"{quality.name} is noisy: its SNR is {quality.snr_db:.0f} dB"
    if quality.clipped_fraction > _CLIPPED_SHARE:
        yield f"{quality.name} is clipped in {quality.clipped_fraction:.1%} of its samples"
