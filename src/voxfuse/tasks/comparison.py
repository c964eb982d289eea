"""One comparison, with all that a reader needs to weigh it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np

from voxfuse.errors import InputError
from voxfuse.features.audio_fingerprint import same_audio
from voxfuse.features.quality import Quality
from voxfuse.io.photo import PhotoLike, load_photos
from voxfuse.io.recording import Recording
from voxfuse.io.source import RecordingLike, load_voice_and_face
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.system.extraction import Extraction, extract
from voxfuse.system.faces.cue import FACE
from voxfuse.system.faces.warnings import face_warnings
from voxfuse.system.fusion import TrialResults, rounded
from voxfuse.system.system import System
from voxfuse.system.voices import TwoVoices
from voxfuse.tasks.checks import (
    mismatched_enrolments,
    quality_warnings,
    without_repeats,
    without_voice,
)
from voxfuse.tasks.verbal_scale import Supports, in_words

Role: TypeAlias = Literal["known", "questioned"]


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
    role: Role
    two_voices: TwoVoices | None = None
    """When each speaks, if the recording clearly holds two people."""


@dataclass(frozen=True)
class PhotoUsed:
    name: str
    role: Role


@dataclass(frozen=True)
class Comparison:
    """The fields of `voxfuse compare --json`."""

    log10_lr: float
    """How much likelier the evidence is with one speaker than with two, within `bounds`."""
    supports: Supports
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

    Examples:
        >>> compare("examples/john-1.flac", "examples/john-2.flac").supports
        'same'
    """
    system = System.load(system)
    given = [extract(system.extractor, one) for one in _known(known, known_face)]
    if not given:
        raise InputError("no known recording was given")
    probe = extract(system.extractor, load_voice_and_face(questioned, face=questioned_face))
    roles: dict[Extraction, Role] = {**dict.fromkeys(given, "known"), probe: "questioned"}
    voiced = [one for one in (*given, probe) if one.voiceprint.has_voice]
    enrolled, warnings = without_repeats([one for one in given if one in voiced])
    model = system.extractor.pool(
        [one.voiceprint if one in enrolled else replace(one.voiceprint, arrays={}) for one in given]
    )
    warnings += without_voice(system, [*given, probe], model)
    trial_results = system.score([model], [probe.voiceprint], Pairs.all(1, 1))

    copies = [one for one in given if same_audio(one.audio_fingerprint, probe.audio_fingerprint)]
    warnings += [
        f"{one.name} and {probe.name} hold the same audio, so the ratio says "
        "nothing about two separate occasions"
        for one in copies
    ]
    warnings += mismatched_enrolments(system, enrolled)
    used = (one for one in (*enrolled, probe) if one in voiced)
    warnings += [warning for one in used for warning in quality_warnings(system, one)]
    if system.faces:
        known_photos, questioned_photos = (
            [(one.photo_name, one.voiceprint) for one in side if one.photo_name]
            for side in (given, [probe])
        )
        warnings += face_warnings(system.faces, known_photos, questioned_photos)
    cues = {}
    for name, (score,) in trial_results.alone.items():
        reason = trial_results.reasons.get(name, "no score") if np.isnan(score) else None
        contribution = float(trial_results.contributions[name][0])
        cues[name] = Cue(None if reason else float(score), contribution, reason)
    log10_lr = float(trial_results.log10_lr[0])
    supports, strength = in_words(log10_lr)
    return Comparison(
        log10_lr=log10_lr,
        supports=supports,
        strength=strength,
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        cues=cues,
        offset=float(trial_results.offset[0]),
        bounds=_bounds(system, trial_results, voices=model.has_voice and probe in voiced),
        same_audio=bool(copies),
        recordings=tuple(
            RecordingQuality(
                **asdict(one.quality), name=one.name, role=roles[one], two_voices=one.two_voices
            )
            for one in voiced
        ),
        warnings=tuple(dict.fromkeys(warnings)),
        same_photo=any(one.voiceprint.shares_photo(probe.voiceprint) for one in given),
        photos=tuple(PhotoUsed(one.photo_name, roles[one]) for one in roles if one.photo_name),
    )


def _known(
    known: RecordingLike | list[RecordingLike], face: PhotoLike | list[PhotoLike] | None
) -> Iterator[Iterable[Recording]]:
    """Give each face to a recording that has none, so that it stands in if speech is lacking."""
    photos = load_photos(face)
    for pieces in map(load_voice_and_face, known if isinstance(known, list) else [known]):
        first = next(pieces)
        yield chain(
            [replace(first, face=photos.pop(0)) if photos and not first.face else first], pieces
        )
    yield from ([Recording.of_face(photo)] for photo in photos)


def _bounds(system: System, trial_results: TrialResults, *, voices: bool) -> tuple[float, float]:
    """The face's ratio is bounded already, so it moves the voice's bounds along with the sum."""
    if system.faces is None:
        return system.fusion.bounds
    if not voices:
        return system.faces.calibration.bounds
    low, high = rounded(np.add(system.fusion.bounds, trial_results.contributions[FACE])).tolist()
    return low, high
