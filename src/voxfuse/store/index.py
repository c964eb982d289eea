"""Every speaker's search vector in memory, for the shortlist of a search, and recent voices."""

import threading
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, select

from voxfuse.store.cohort import LoadedVoice, load_enrolled
from voxfuse.store.db import tables, vectors
from voxfuse.store.db.tables import State
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

_COSINES_AT_ONCE = 1 << 23
_MOST_LOADED_VOICES = 200


class SpeakerIndex:
    """A system's search vectors. After the first search it reads only what changed."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.damaged: frozenset[int] = frozenset()
        """The ids of those whose vector cannot be read."""
        self._lock = threading.Lock()
        self._revision = 0
        self._ids: list[int] = []
        self._rows: dict[int, int] = {}
        self._matrix = np.empty((0, 0), np.float32)
        self._loaded: tuple[int, dict[int, LoadedVoice]] = 0, {}

    def voices(self, connection: Connection, state: State, ids: Sequence[int]) -> list[LoadedVoice]:
        """Return the voices of `load_enrolled`. Those of this revision are read only once."""
        revision, voices = self._loaded
        if revision != state.revision or len(voices) > _MOST_LOADED_VOICES:
            voices = {}
            self._loaded = state.revision, voices
        if lacking := [number for number in ids if number not in voices]:
            found = load_enrolled(connection, self.system, state.current, lacking)
            voices |= {each.person.id: LoadedVoice(each.person, each.voice) for each in found}
        return [voices[number] for number in sorted(ids) if number in voices]

    def closest_pairs(
        self, connection: Connection, state: State, count: int
    ) -> list[tuple[int, int]]:
        """Return the ids, lower first, of up to `count` pairs whose vectors are nearest."""
        with self._lock:
            self._catch_up(connection, state)
            ids, matrix = self._ids.copy(), self._matrix[: len(self._ids)].copy()
        if not matrix.size:
            return []
        nearest: list[tuple[float, int, int]] = []
        step = 1 + _COSINES_AT_ONCE // len(ids)
        for start in range(1, len(ids), step):
            cosines = matrix[start : start + step] @ matrix[: start + step].T
            for row, to_others in enumerate(cosines, start):
                other = int(to_others[:row].argmax())
                nearest.append((to_others[other], ids[other], ids[row]))
        return [(min(pair), max(pair)) for _, *pair in sorted(nearest, reverse=True)[:count]]

    def forget_removed(self, connection: Connection, state: State) -> None:
        if self._loaded[0] < state.removed_at:
            self._loaded = state.revision, {}
        if 0 < self._revision < state.removed_at:
            with self._lock:
                self._catch_up(connection, state)

    def shortlist(
        self, connection: Connection, state: State, voice: Voiceprint, size: int
    ) -> tuple[list[int], int]:
        """Return the ids to score in full, and the number of people with a voice."""
        (vector,) = self.system.search_vectors([voice]).astype(np.float32)
        with self._lock:
            self._catch_up(connection, state)
            count = len(self._ids)
            if count <= size or not len(vector):
                return self._ids.copy(), count
            best = np.argpartition(self._matrix[:count] @ vector, -size)
            return [self._ids[row] for row in best[-size:]], count

    def _catch_up(self, connection: Connection, state: State) -> None:
        if state.revision <= self._revision:
            return
        if self._ids and state.removed_at > self._revision:
            for speaker in self._rows.keys() - connection.scalars(select(tables.speakers.c.id)):
                self._drop(speaker)
        for speaker, vector in vectors.changed_since(connection, state.current, self._revision):
            if vector is None:
                self.damaged |= {speaker}
            else:
                self.damaged -= {speaker}
                self._put(speaker, vector)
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
