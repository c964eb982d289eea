"""One short vector per speaker, held in memory, to pick the few who are worth scoring in full."""

import threading
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, insert, select

from voxfuse.store import tables
from voxfuse.store.encryption import seal, unseal
from voxfuse.store.records import Person
from voxfuse.store.state import State
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

SIZE = 32


def short_vectors(system: System, voiceprints: Sequence[Voiceprint]) -> Floats:
    return system.search_vectors(voiceprints).astype("<f4")


def add_vectors(
    connection: Connection,
    state: State,
    system: System,
    people: Sequence[Person],
    models: Sequence[Voiceprint],
) -> None:
    shared = {"system": system.fingerprints.calibration, "revision": state.revision}
    rows = [
        shared | {"speaker": person.id, "vector": seal(person.key, vector.tobytes())}
        for person, vector in zip(people, short_vectors(system, models), strict=True)
    ]
    connection.execute(insert(tables.vectors), rows)


class Shortlist:
    """Loaded on first use; from then on it reads only what has changed."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._lock = threading.Lock()
        self._revision: int | None = None
        self._ids: list[int] = []
        self._rows: dict[int, int] = {}
        self._matrix = np.empty((0, 0), np.float32)

    def nearest(
        self, connection: Connection, state: State, probe: Voiceprint
    ) -> tuple[list[int], int]:
        """Return the ids to score in full, and the number of people enrolled."""
        (vector,) = short_vectors(self._system, [probe])
        with self._lock:
            self._catch_up(connection, state)
            count = len(self._ids)
            if count <= SIZE or not len(vector):
                return self._ids.copy(), count
            best = np.argpartition(self._matrix[:count] @ vector, -SIZE)[-SIZE:]
            return [self._ids[row] for row in best], count

    def forget_removed(self, connection: Connection, state: State) -> None:
        if self._revision is not None and state.removed_at > self._revision:
            with self._lock:
                self._catch_up(connection, state)

    def _catch_up(self, connection: Connection, state: State) -> None:
        seen = self._revision or 0
        if state.revision <= seen:
            return
        vectors, speakers = tables.vectors.c, tables.speakers.c
        if self._ids and state.removed_at > seen:
            for speaker in self._rows.keys() - connection.scalars(select(speakers.id)):
                self._drop(speaker)
        changed = select(speakers.id, speakers.key, vectors.vector).where(
            vectors.speaker == speakers.id, vectors.system == state.system, vectors.revision > seen
        )
        for speaker, key, sealed in connection.execute(changed):
            self._put(speaker, np.frombuffer(unseal(key, sealed), "<f4"))
        self._revision = state.revision

    def _put(self, speaker: int, vector: Floats) -> None:
        row = self._rows.setdefault(speaker, len(self._ids))
        if row == len(self._ids):
            self._ids.append(speaker)
        if row == len(self._matrix):
            grown = np.zeros((64 + row + row // 2, len(vector)), np.float32)
            if row:
                grown[:row], self._matrix[:] = self._matrix, 0
            self._matrix = grown
        self._matrix[row] = vector

    def _drop(self, speaker: int) -> None:
        row, last = self._rows.pop(speaker), self._ids.pop()
        if last != speaker:
            self._ids[row], self._rows[last] = last, row
            self._matrix[row] = self._matrix[len(self._ids)]
        self._matrix[len(self._ids)] = 0
