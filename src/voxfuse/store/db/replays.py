"""The audio fingerprints of each speaker's latest accepted recordings, which may not pass again."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Connection, delete, insert, select

from voxfuse.store.db import records, tables
from voxfuse.store.db.records import Person
from voxfuse.types import Ints

MOST_PROBES = 100
MOST_FRAMES = 60_000
"""Ten minutes of audio. The latest recording is kept whatever its length."""

_probes = tables.probes.c


@dataclass(frozen=True, eq=False)
class AcceptedProbe:
    id: int
    created: str
    audio_fingerprint: Ints


def accepted_probes(
    connection: Connection, person: Person, *, without: Collection[int] = ()
) -> list[AcceptedProbe]:
    """Return a speaker's remembered recordings, oldest first, `without` those of these ids."""
    query = select(_probes.id, _probes.created, _probes.signature).where(
        _probes.speaker == person.id, _probes.id.not_in(without)
    )
    return [
        AcceptedProbe(number, created, records.unpack_fingerprint(person.decrypt(signature)))
        for number, created, signature in connection.execute(query.order_by(_probes.id))
    ]


def remember(connection: Connection, person: Person, audio_fingerprint: Ints) -> None:
    """Keep an accepted recording's fingerprint, and forget the oldest beyond the limits."""
    row = {
        "speaker": person.id,
        "created": tables.timestamp(),
        "frames": len(audio_fingerprint),
        "signature": records.encrypt_fingerprint(person.key, audio_fingerprint),
    }
    connection.execute(insert(tables.probes), row)
    theirs = _probes.speaker == person.id
    query = select(_probes.id, _probes.frames).where(theirs).order_by(_probes.id.desc())
    latest = connection.execute(query.limit(MOST_PROBES)).all()
    fitting = sum(total <= MOST_FRAMES for total in accumulate(row.frames for row in latest))
    oldest_kept = latest[max(fitting, 1) - 1].id
    connection.execute(delete(tables.probes).where(theirs, _probes.id < oldest_kept))
