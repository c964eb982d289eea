"""What the store adds to hearing a recording: a digest, and faces kept apart from voices."""

import hashlib
import os
from dataclasses import dataclass, replace

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.photo import PhotoLike, load_photo
from voxfuse.io.recording import Recording
from voxfuse.io.selectors import Face
from voxfuse.io.source import RecordingLike, Source
from voxfuse.system import extractor as extraction
from voxfuse.system.extractor import Extractor


@dataclass(frozen=True, eq=False, kw_only=True)
class Extraction(extraction.Extraction):
    """Its name is for messages only. It is not stored, as a path often names its speaker."""

    digest: str
    """Of a file's content and selection, so that a batch can skip it without decoding it."""
    takes_selectors: bool


def extract(
    extractor: Extractor,
    given: RecordingLike,
    *,
    face: PhotoLike | None = None,
    count_voices: bool = False,
) -> Extraction:
    """Analyse afresh: an entry in the analysis cache would outlive the speaker's removal."""
    if isinstance(given, str | os.PathLike):
        given = Source.parse(given)
    heard = extractor.extract(given, face=face, count_voices=count_voices).require_evidence()
    if isinstance(given, Source):
        return Extraction(**vars(heard), digest=given.digest(), takes_selectors=True)
    digest = hashlib.sha256(heard.audio_fingerprint.tobytes()).hexdigest()
    return Extraction(**vars(heard), digest=digest, takes_selectors=False)


def extract_or_explain(
    extractor: Extractor, count_voices: bool, source: Source
) -> Extraction | str:
    """For batches, which go on after a file that cannot be used."""
    try:
        return extract(extractor, source, count_voices=count_voices)
    except (InputError, TooLittleSpeechError) as error:
        return str(error)


def apart(given: RecordingLike) -> list[RecordingLike]:
    """Split a recording from its face, since each is enrolled, and repeated, on its own."""
    if isinstance(given, str | os.PathLike):
        given = Source.parse(given)
    if isinstance(given, Source):
        return [*sources_apart(given)]
    if isinstance(given, Recording) and given.face and given.seconds:
        return [replace(given, face=None), Recording.of_face(given.face)]
    return [given]


def sources_apart(source: Source) -> list[Source]:
    if source.face is None:
        return [source]
    photo = Source(str(source.face), source.face)
    if not photo.is_photo():
        load_photo(source.face)  # Raises, where the file might else be enrolled as a voice.
    selectors = tuple(one for one in source.selectors if not isinstance(one, Face))
    return [replace(source, selectors=selectors), photo]
