"""Random digits that a speaker must say, valid once and briefly, so that no recording will do."""

import secrets
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, delete, insert, select

from voxfuse.store.db import tables
from voxfuse.store.results import Challenge

DIGITS = 8
VALID_S = 120

_challenges = tables.challenges.c


def issue(connection: Connection, speaker_id: int) -> Challenge:
    """Store a new challenge for one name, and delete everybody's expired ones."""
    connection.execute(delete(tables.challenges).where(_challenges.expires <= tables.timestamp()))
    expires = tables.timestamp(datetime.now(UTC) + timedelta(seconds=VALID_S))
    challenge = Challenge(secrets.token_hex(16), _random_digits(), expires, VALID_S)
    row = {"id": challenge.id, "digits": challenge.digits, "expires": expires}
    connection.execute(insert(tables.challenges), row | {"speaker": speaker_id})
    return challenge


def spend(connection: Connection, challenge_id: str, speaker_id: int) -> str | None:
    """Delete a valid challenge of this speaker's and return its digits; None if there is none."""
    if not (challenge_id.isascii() and challenge_id.isalnum()):  # PostgreSQL's text has no NUL.
        return None
    valid = (
        _challenges.id == challenge_id,
        _challenges.speaker == speaker_id,
        _challenges.expires > tables.timestamp(),
    )
    digits: str | None = connection.scalar(select(_challenges.digits).where(*valid))
    return digits if connection.execute(delete(tables.challenges).where(*valid)).rowcount else None


def _random_digits() -> str:
    """Draw digits of which no two in a row are equal, since those run together in speech."""
    digits = [secrets.randbelow(10)]
    while len(digits) < DIGITS:
        digits.append((digits[-1] + 1 + secrets.randbelow(9)) % 10)
    return "".join(map(str, digits))
