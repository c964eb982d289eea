"""Speakers and their references as rows.

A row holds a voice or a face, never both. Its `space` names what made it: the system's references
fingerprint, or its face matcher. So either can change without the other.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import safetensors.numpy
from sqlalchemy import Connection, delete, func, insert, select, update

from voxfuse.features.audio_fingerprint import same_audio, thinned
from voxfuse.store import tables
from voxfuse.store.attempts import forget_failures, stranger_number
from voxfuse.store.encryption import keyed_digest, new_key, seal, unseal
from voxfuse.store.errors import UnknownSpeakerError
from voxfuse.store.extraction import Extraction
from voxfuse.store.results import Speaker
from voxfuse.store.state import State
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Ints

_speakers, _references = tables.speakers.c, tables.references.c
_FACE = "face "
IS_FACE = _references.space.startswith(_FACE)


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    key: bytes = field(repr=False)
    consent: list[str]
    created: str


@dataclass(frozen=True, eq=False)
class Stored:
    """One enrolled recording, or one face."""

    id: int
    created: str
    reference: Voiceprint
    key: bytes = field(repr=False)
    sealed_signature: bytes = field(repr=False)

    @cached_property
    def audio_fingerprint(self) -> Ints:
        """Unpacked on demand, as `identify` needs only its best candidate's."""
        packed = zlib.decompress(unseal(self.key, self.sealed_signature))
        return safetensors.numpy.load(packed)["signs"]

    def to_json(self) -> dict[str, Any]:
        arrays = self.reference.to_arrays() | {"signature": self.audio_fingerprint}
        return {"created": self.created} | {name: one.tolist() for name, one in arrays.items()}


def face_space(system: System) -> str:
    return _FACE + (system.faces.matcher.maker.tobytes().hex() if system.faces else "none")


def find_person(connection: Connection, name: str) -> Person | None:
    row = connection.execute(select(tables.speakers).where(_speakers.name == name)).first()
    return Person(*row) if row else None


def require_person(connection: Connection, name: str) -> Person:
    if (person := find_person(connection, name)) is None:
        raise UnknownSpeakerError(f"no speaker named {name!r} is enrolled")
    return person


def people_by_id(connection: Connection, ids: Sequence[int]) -> list[Person]:
    query = select(tables.speakers).where(_speakers.id.in_(ids)).order_by(_speakers.id)
    return [Person(*row) for row in connection.execute(query)]


def count_people(connection: Connection) -> int:
    return connection.execute(select(func.count(_speakers.id))).scalar_one()


def add_person(connection: Connection, name: str) -> Person:
    row = {"name": name, "key": new_key(), "consent": [], "created": tables.timestamp()}
    return Person(*connection.execute(insert(tables.speakers).returning(*_speakers), row).one())


def add_consent(connection: Connection, person: Person, consent: Sequence[str]) -> None:
    merged = list(dict.fromkeys([*person.consent, *consent]))
    if merged != person.consent:
        change = update(tables.speakers).where(_speakers.id == person.id)
        connection.execute(change.values(consent=merged))


def delete_person(connection: Connection, state: State, person: Person) -> None:
    forget_failures(connection, person.id, stranger_number(person.name))
    for table in (tables.references, tables.vectors):
        connection.execute(delete(table).where(table.c.speaker == person.id))
    connection.execute(delete(tables.speakers).where(_speakers.id == person.id))
    connection.execute(update(tables.state).values(removed_at=state.revision))


def add_references(
    connection: Connection, system: System, person: Person, heard: Sequence[Extraction]
) -> None:
    for one in heard:
        arrays = system.extractor.reference(one.voiceprint).to_arrays()
        voiceprint = safetensors.numpy.save({name: v.copy() for name, v in arrays.items()})
        signature = zlib.compress(safetensors.numpy.save({"signs": thinned(one.audio_fingerprint)}))
        row = {
            "speaker": person.id,
            "space": face_space(system) if one.voiceprint.face else system.fingerprints.references,
            "digest": keyed_digest(person.key, one.digest),
            "speech_seconds": one.voiceprint.condition.speech_seconds,
            "created": tables.timestamp(),
            "signature": seal(person.key, signature),
            "voiceprint": seal(person.key, voiceprint),
        }
        connection.execute(insert(tables.references), row)


def load_references(
    connection: Connection, space: str, people: Sequence[Person]
) -> list[list[Stored]]:
    """Return each person's recordings, oldest first."""
    keys, found = {person.id: person.key for person in people}, defaultdict(list)
    query = select(tables.references).where(_references.speaker.in_(keys))
    for row in connection.execute(query.where(_references.space == space)):
        key = keys[row.speaker]
        reference = Voiceprint.from_arrays(safetensors.numpy.load(unseal(key, row.voiceprint)))
        found[row.speaker].append(Stored(row.id, row.created, reference, key, row.signature))
    return [sorted(found[person.id], key=lambda one: one.id) for person in people]


def enrolled(
    connection: Connection, system: System, person: Person | None
) -> tuple[list[Stored], list[Stored]]:
    """Return a person's recordings and faces in this system."""
    if person is None:
        return [], []
    (voices,) = load_references(connection, system.fingerprints.references, [person])
    (faces,) = load_references(connection, face_space(system), [person]) if system.faces else [[]]
    return voices, faces


def repeats(stored: Sequence[Stored], heard: Extraction) -> bool:
    return any(same_audio(one.audio_fingerprint, heard.audio_fingerprint) for one in stored)


def pooled(system: System, stored: Sequence[Stored]) -> Voiceprint:
    return system.extractor.pool([one.reference for one in stored])


def known_digests(connection: Connection, space: str) -> dict[str, tuple[bytes, set[str]]]:
    """For each name, its key and the keyed digests of its recordings and faces."""
    query = select(_speakers.name, _speakers.key, _references.digest).where(
        _references.speaker == _speakers.id, (_references.space == space) | IS_FACE
    )
    known: dict[str, tuple[bytes, set[str]]] = {}
    for name, key, digest in connection.execute(query):
        known.setdefault(name, (key, set()))[1].add(digest)
    return known


def describe(
    connection: Connection,
    space: str,
    *,
    only: Person | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> list[Speaker]:
    """In order of enrolment."""
    own, is_voice = _references.speaker == _speakers.id, _references.space == space
    rows_of, seconds_of = func.count(_references.id), func.sum(_references.speech_seconds)
    totals = ((rows_of, is_voice), (seconds_of, is_voice), (rows_of, IS_FACE))
    query = select(
        *(_speakers.id, _speakers.name, _speakers.created, _speakers.consent),
        *(select(total).where(own, kind).scalar_subquery() for total, kind in totals),
    )
    if only:
        query = query.where(_speakers.id == only.id)
    rows = connection.execute(query.order_by(_speakers.id).offset(offset).limit(limit))
    return [
        Speaker(number, name, created, tuple(consent), count, round(seconds or 0.0, 2), faces)
        for number, name, created, consent, count, seconds, faces in rows
    ]
