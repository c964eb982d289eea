"""What a face does in a store: it is enrolled apart, weighed in a claim, and never searched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection, select

from voxfuse.errors import InputError, some_names
from voxfuse.faces import FACE, screen_faces
from voxfuse.io.photo import load_photo
from voxfuse.io.selectors import Face
from voxfuse.io.source import Source
from voxfuse.notices import Notice, notice
from voxfuse.store.db import records, tables
from voxfuse.store.db.records import Person, Stored
from voxfuse.store.db.tables import SystemLabels
from voxfuse.store.decision import Evidence
from voxfuse.store.errors import ConflictError
from voxfuse.system.extraction import Extraction
from voxfuse.system.fusion import TrialResults
from voxfuse.system.system import System
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint

_SHOWN = 10


def split_source(source: Source) -> list[Source]:
    """Split `FILE@face=IMAGE` into the recording and the image."""
    if source.face is None:
        return [source]
    photo = Source(str(source.face), source.face)
    if not photo.is_photo():
        load_photo(source.face)  # This raises. The file would otherwise be enrolled as a voice.
    selectors = tuple(selector for selector in source.selectors if not isinstance(selector, Face))
    return [replace(source, selectors=selectors), photo]


def split_extraction(whole: Extraction) -> list[Extraction]:
    """Split an extraction that holds both audio and a face."""
    if not (whole.photo_name and whole.quality.seconds):
        return [whole]
    face = Voiceprint({}, NO_VOICE, whole.voiceprint.face)
    no_audio = whole.audio_fingerprint[:0]
    return [_voice_only(whole), replace(whole, voiceprint=face, audio_fingerprint=no_audio)]


def for_search(probe: Extraction) -> Extraction:
    """Drop any face: it is too weak to search by, and a mere picture would name its owner."""
    if not probe.photo_name:
        return probe.require_voice()
    if not probe.quality.seconds:
        raise InputError(f"{probe.name}: is a face, but identify goes by the voice")
    unused = notice("face_not_searched", name=probe.photo_name)
    return replace(_voice_only(probe), notices=(*probe.notices, unused))


def _voice_only(whole: Extraction) -> Extraction:
    return replace(whole.require_voice(), voiceprint=whole.voiceprint.voice_only())


def screened(
    system: System, stored: Sequence[Stored], additions: Iterable[Extraction]
) -> tuple[list[Extraction], list[Notice]]:
    """Return the new faces that are no repeats, and the notices on them all."""
    known = [each.reference.face for each in stored if each.reference.face]
    photos = {new.voiceprint.face: new for new in additions if new.voiceprint.face}
    kept, notices = screen_faces(system.faces, list(photos), known)
    return [photos[face] for face in kept], notices


def screened_for_merge(
    system: System, stored: Sequence[Stored], moved: Sequence[Stored], speaker: str
) -> tuple[list[Stored], list[Notice]]:
    """Like `screened`, for the faces that are stored under another name."""
    known = [each.reference.face for each in stored if each.reference.face]
    name = f"a face of {speaker!r}"
    photos = {replace(face, name=name): one for one in moved if (face := one.reference.face)}
    kept, notices = screen_faces(system.faces, list(photos), known)
    return [photos[face] for face in kept], notices


def add(
    connection: Connection, system: System, person: Person, digests: Mapping[Extraction, str]
) -> None:
    labels = SystemLabels(system.fingerprints.calibration, _space(system), {})
    for new, digest in digests.items():
        records.add_reference(connection, system, labels, person, new, digest)


def _space(system: System) -> str:
    """Return the label of the faces that this system can use."""
    return tables.ADD_ON + (system.faces.matcher.maker.tobytes().hex() if system.faces else "none")


def unusable(connection: Connection, system: System, *, force: bool) -> str:
    """Name those whose faces this system cannot use. Unless forced, there must be none."""
    speakers, references = tables.speakers.c, tables.references.c
    others = select(references.speaker).where(tables.IS_ADD_ON, references.space != _space(system))
    query = select(speakers.name).where(speakers.id.in_(others)).order_by(speakers.id)
    names = some_names(map(repr, connection.scalars(query)), _SHOWN)
    if names and not force:
        raise ConflictError(
            f"the system {system.name!r} lacks the face matcher that enrolled {names}. "
            "With --force their faces are dropped, and can be enrolled again"
        )
    return names


def drop_unusable(connection: Connection, system: System, *, force: bool) -> list[Notice]:
    """Before a move to this system, delete the faces if it cannot use them, and say whose."""
    if not (names := unusable(connection, system, force=force)):
        return []
    records.delete_references(connection, tables.IS_ADD_ON)
    return [notice("faces_dropped", speakers=names)]


def hashes(voiceprint: Voiceprint) -> list[list[float]]:
    """Return what recognises its photos, as an audio fingerprint does a recording."""
    return voiceprint.face.hashes.tolist() if voiceprint.face else []


def unless_enrolled(model: Voiceprint, probe: Voiceprint) -> Voiceprint:
    """Return the probe, without its face if that is a photo that was enrolled."""
    return probe.voice_only() if model.shares_photo(probe) else probe


def log10_lr(results: TrialResults, model: Voiceprint, probe: Voiceprint) -> float | None:
    """Return the face's part of the first trial; None without two faces."""
    return float(results.alone[FACE][0]) if model.face and probe.face else None


def added_to(evidence: Evidence, face: float | None, total: float) -> Evidence:
    """Add the face's log10 LR to the voice's score. The sum is at least the trial's `total`."""
    if face is None:
        return evidence
    return replace(evidence, with_face=max(evidence.score + face, total))


def incomparable(speaker: str, probe: Extraction) -> InputError:
    """Return the error for a claim that has neither two voices nor two faces."""
    if probe.voice:
        return InputError(f"{speaker!r} has only a face enrolled; enrol their voice too")
    if probe.quality.seconds:
        probe.require_voice()
    return InputError(
        f"{probe.name}: is a face without a voice, and {speaker!r} has no face enrolled"
    )


def claim_notices(
    system: System, speaker: str, model: Voiceprint, probe: Extraction
) -> Iterator[Notice]:
    if probe.shortfall and probe.quality.seconds:
        yield probe.shortfall
    if not (model.has_voice and probe.voice):
        yield notice("face_never_accepted")
    if probe.photo_name and not model.face:
        yield notice("no_face_enrolled", name=probe.photo_name, speaker=speaker)
    elif model.shares_photo(probe.voiceprint):
        yield notice("enrolled_photo", name=probe.photo_name)
    elif probe.voiceprint.face:
        yield from screen_faces(system.faces, [probe.voiceprint.face])[1]
