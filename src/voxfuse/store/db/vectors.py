"""The search vectors, one for each speaker and system, as rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, exists, insert, select

from voxfuse.store.db import records, tables
from voxfuse.store.db.encryption import decrypt, encrypt
from voxfuse.store.db.tables import SystemLabels
from voxfuse.store.errors import DamagedSpeakerError
from voxfuse.system.system import System
from voxfuse.types import Floats

_speakers, _references, _vectors = tables.speakers.c, tables.references.c, tables.vectors.c
_OWNER = _speakers.id, _speakers.name, _speakers.key


def add(
    connection: Connection, revision: int, system: System, labels: SystemLabels, ids: Sequence[int]
) -> None:
    """Store these speakers' vectors, from their stored references."""
    people = records.people_by_id(connection, ids)
    references = records.load_references(connection, labels, people)
    if not (people := [person for person in people if person.id in references]):
        return
    vectors = system.search_vectors([records.pooled(system, own) for own in references.values()])
    shared = {"system": labels.system, "revision": revision}
    rows = [
        shared | {"speaker": person.id, "vector": encrypt(person.key, vector.tobytes())}
        for person, vector in zip(people, vectors.astype("<f4"), strict=True)
    ]
    connection.execute(insert(tables.vectors), rows)


def renew(
    connection: Connection, revision: int, system: System, labels: SystemLabels, speaker_id: int
) -> None:
    """Replace a speaker's vector after a new recording, and drop that of any coming system."""
    connection.execute(delete(tables.vectors).where(_vectors.speaker == speaker_id))
    add(connection, revision, system, labels, [speaker_id])


def add_missing(
    connection: Connection, revision: int, system: System, labels: SystemLabels, *, after: int
) -> list[int]:
    """Add vectors for a batch of those who lack one, and return their ids, all above `after`."""
    query = select(_speakers.id).where(
        _speakers.id > after,
        exists().where(_references.speaker == _speakers.id, _references.space == labels.space),
        ~exists().where(_vectors.speaker == _speakers.id, _vectors.system == labels.system),
    )
    ids = list(connection.scalars(query.order_by(_speakers.id).limit(records.BATCH)))
    add(connection, revision, system, labels, ids)
    return ids


def complete(connection: Connection, revision: int, system: System, labels: SystemLabels) -> None:
    last = 0
    while ids := add_missing(connection, revision, system, labels, after=last):
        last = ids[-1]


def changed_since(
    connection: Connection, labels: SystemLabels, revision: int
) -> Iterator[tuple[int, Floats | None]]:
    """Yield each speaker who gained a recording after this revision, and their `_read` vector."""
    query = select(*_OWNER, _vectors.vector).where(
        _vectors.speaker == _speakers.id,
        _vectors.system == labels.system,
        _vectors.revision > revision,
    )
    return ((row.id, _read(row)) for row in connection.execute(query))


def around(
    connection: Connection, labels: SystemLabels, speaker_id: int, count: int
) -> dict[int, Floats]:
    """Return the vectors of up to `count` who were enrolled just before and after a speaker."""
    # With a join, SQLite would read every vector of the system and sort them.
    own = _vectors.speaker == _speakers.id, _vectors.system == labels.system
    vector = select(_vectors.vector).where(*own).scalar_subquery().label("vector")
    query = select(*_OWNER, vector).where(vector.is_not(None))
    before = query.where(_speakers.id < speaker_id).order_by(_speakers.id.desc())
    after = query.where(_speakers.id > speaker_id).order_by(_speakers.id)
    rows = [row for side in (before, after) for row in connection.execute(side.limit(count))]
    rows = sorted(rows, key=lambda row: (abs(row.id - speaker_id), row.id))[:count]
    return {row.id: found for row in rows if (found := _read(row)) is not None}


def _read(row: Any) -> Floats | None:
    """Return None for a damaged vector."""
    try:
        return np.frombuffer(decrypt(row.key, row.vector, row.name), "<f4")
    except DamagedSpeakerError:
        return None
