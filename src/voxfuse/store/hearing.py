"""The one place where a recording that is given to the store becomes a voiceprint."""

import hashlib
import os
from dataclasses import dataclass

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.source import RecordingLike, Source, load_pieces
from voxfuse.system import hearing
from voxfuse.system.extractor import Extractor


@dataclass(frozen=True, eq=False)
class Heard(hearing.Heard):
    """Its name is for messages only. It is not stored, as a path often names its speaker."""

    digest: str
    """Of a file's content and selection, so that a batch can skip it without decoding it."""


def hear(extractor: Extractor, given: RecordingLike) -> Heard:
    """Analyse afresh: an entry in the analysis cache would outlive the speaker's removal."""
    if isinstance(given, str | os.PathLike):
        given = Source.parse(given)
    heard = hearing.hear(extractor, load_pieces(given), count_voices=False)
    if heard.voiceprint.face:
        raise InputError(f"{heard.name}: has a face, but the store takes voices only")
    if isinstance(given, Source):
        return Heard(**vars(heard), digest=given.digest())
    return Heard(**vars(heard), digest=hashlib.sha256(heard.signature.tobytes()).hexdigest())


def hear_or_explain(extractor: Extractor, source: Source) -> Heard | str:
    """For batches, which go on after a file that cannot be used."""
    try:
        return hear(extractor, source)
    except (InputError, TooLittleSpeechError) as error:
        return str(error)
