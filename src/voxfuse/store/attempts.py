"""The limit on failed attempts per speaker.

An attempt is counted in the transaction that lets its answer out. So however many run at once, in
however many processes, and whenever one is killed, no more rejections are told than the limit.
"""

import hashlib
import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, delete, insert, select

from voxfuse.store import tables

_failed = tables.failed_attempts.c


@dataclass(frozen=True)
class AttemptLimit:
    """At most so many failures in any stretch of so many seconds. A success does not reset it."""

    failures: int
    seconds: float

    def wait(self, connection: Connection, number: int) -> int:
        """The seconds until the speaker with this number has an attempt left."""
        start = self._start()
        recent = select(_failed.time).where(
            _failed.speaker == number, _failed.time > tables.timestamp(start)
        )
        decisive = recent.order_by(_failed.time.desc()).offset(self.failures - 1).limit(1)
        time = connection.scalar(decisive)
        return math.ceil((datetime.fromisoformat(time) - start).total_seconds()) if time else 0

    def count_failure(self, connection: Connection, number: int) -> None:
        expired = _failed.time <= tables.timestamp(self._start())
        connection.execute(delete(tables.failed_attempts).where(expired))
        row = {"speaker": number, "time": tables.timestamp()}
        connection.execute(insert(tables.failed_attempts), row)

    def _start(self) -> datetime:
        return datetime.now(UTC) - timedelta(seconds=self.seconds)


def stranger_number(name: str) -> int:
    """An unknown name must lock like a known one. It counts under a number that is nobody's."""
    return -1 - int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) // 2


def forget_failures(connection: Connection, *numbers: int) -> None:
    connection.execute(delete(tables.failed_attempts).where(_failed.speaker.in_(numbers)))
