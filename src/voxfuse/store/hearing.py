"""The one place where a recording that is given to the store becomes a voiceprint."""

import hashlib
import os
from dataclasses import dataclass
from typing import TypeAlias

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.sample import Sample
from voxfuse.features.signature import Signature
from voxfuse.io.recording import Recording
from voxfuse.io.source import RecordingLike, Source, load_recording
from voxfuse.system.extractor import Extractor
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Ints

Audible: TypeAlias = RecordingLike | Recording
"""A path with any `@` selectors, a pair (samples, rate in Hz), or decoded audio."""


@dataclass(frozen=True, eq=False)
class Heard:
    name: str
    """For messages. It is not stored, as a path often names its speaker."""
    digest: str
    probe: Voiceprint
    signature: Ints


def hear(extractor: Extractor, given: Audible) -> Heard:
    """Analyse afresh: an entry in the analysis cache would outlive the speaker's removal."""
    if isinstance(given, str | os.PathLike):
        given = Source.parse(given)
    recording = given if isinstance(given, Recording) else load_recording(given)
    sample = Sample(recording)
    probe = extractor.probe(sample)
    digest = given.digest() if isinstance(given, Source) else _digest(recording)
    return Heard(recording.name, digest, probe, sample.derive(Signature()))


def hear_or_explain(extractor: Extractor, source: Source) -> Heard | str:
    """For batches, which go on after a file that cannot be used."""
    try:
        return hear(extractor, source)
    except (InputError, TooLittleSpeechError) as error:
        return str(error)


def _digest(recording: Recording) -> str:
    digest = hashlib.sha256()
    for part in recording.parts:
        digest.update(part.samples.tobytes())
    return digest.hexdigest()
