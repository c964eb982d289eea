"""Who did what, and when. Events name a speaker by number only, so removal leaves no name."""

from sqlalchemy import Connection, insert, select

from voxfuse.store import tables
from voxfuse.store.results import Event


def record(
    connection: Connection,
    actor: str | None,
    action: str,
    speaker_id: int | None = None,
    outcome: str = "done",
) -> None:
    """`outcome` must hold nothing about the speaker: no name, path or score."""
    row = {"actor": actor, "action": action, "speaker": speaker_id, "outcome": outcome}
    connection.execute(insert(tables.audit), row | {"time": tables.timestamp()})


def events(connection: Connection, speaker_id: int | None, limit: int | None) -> list[Event]:
    """The latest `limit`, oldest first."""
    audit, speakers = tables.audit.c, tables.speakers.c
    query = select(
        audit.time, audit.actor, audit.action, audit.speaker, speakers.name, audit.outcome
    ).outerjoin_from(tables.audit, tables.speakers, audit.speaker == speakers.id)
    if speaker_id is not None:
        query = query.where(audit.speaker == speaker_id)
    rows = connection.execute(query.order_by(audit.id.desc()).limit(limit)).all()
    return [Event(*row) for row in reversed(rows)]
