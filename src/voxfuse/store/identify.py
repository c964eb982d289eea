"""Searching the enrolled speakers: a shortlist by one vector each, then full scores."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection, exists, insert, select

from voxfuse.errors import InputError
from voxfuse.features.spectral.audio_fingerprint import is_replay
from voxfuse.notices import notice
from voxfuse.store.cohort import Enrolled, VoiceScores, load_enrolled
from voxfuse.store.db import records, tables
from voxfuse.store.db.encryption import decrypt, encrypt
from voxfuse.store.db.records import Person
from voxfuse.store.db.tables import State, SystemLabels
from voxfuse.store.results import Candidate, Identification
from voxfuse.store.thresholds import DEFAULT_FAR
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

SHORTLIST_SIZE = 32
BATCH = 200
"""Speakers whose references are in memory at once."""
LEAD = 0.2
"""By how much, in log10 LR, the best candidate must lead the next."""
_COSINES_AT_ONCE = 1 << 23
_speakers, _references, _vectors = tables.speakers.c, tables.references.c, tables.vectors.c


@dataclass(frozen=True, eq=False)
class Ranking:
    """The enrolled speakers who match one voice best."""

    ranked: list[tuple[Enrolled, Candidate]]
    """Best first."""
    enrolled: int
    threshold: float | None
    """The unbounded log10 LR that the best needs, to be no stranger; None if there is nobody."""

    @property
    def found(self) -> bool:
        return self.threshold is not None and self.ranked[0][1].unbounded_log10_lr >= self.threshold


def add_vectors(
    connection: Connection,
    revision: int,
    system: System,
    layout: SystemLabels,
    people: Sequence[Person],
) -> None:
    """Store these speakers' search vectors, from their stored references."""
    references = records.load_references(connection, layout, people)
    vectors = system.search_vectors([records.pooled(system, stored) for stored in references])
    shared = {"system": layout.system, "revision": revision}
    rows = [
        shared | {"speaker": person.id, "vector": encrypt(person.key, vector.tobytes())}
        for person, vector in zip(people, vectors.astype("<f4"), strict=True)
    ]
    connection.execute(insert(tables.vectors), rows)


def add_missing_vectors(
    connection: Connection, revision: int, system: System, layout: SystemLabels, *, after: int
) -> list[int]:
    """Add vectors for a batch of those who lack one, and return their ids, all above `after`."""
    query = select(_speakers.id).where(
        _speakers.id > after,
        exists().where(_references.speaker == _speakers.id, _references.space == layout.space),
        ~exists().where(_vectors.speaker == _speakers.id, _vectors.system == layout.system),
    )
    if ids := list(connection.scalars(query.order_by(_speakers.id).limit(BATCH))):
        add_vectors(connection, revision, system, layout, records.people_by_id(connection, ids))
    return ids


def complete_vectors(
    connection: Connection, revision: int, system: System, layout: SystemLabels
) -> None:
    last = 0
    while ids := add_missing_vectors(connection, revision, system, layout, after=last):
        last = ids[-1]


class SpeakerIndex:
    """A system's search vectors in memory. After the first search it reads only what changed."""

    def __init__(self, system: System) -> None:
        self.system = system
        self._lock = threading.Lock()
        self._revision = 0
        self._ids: list[int] = []
        self._rows: dict[int, int] = {}
        self._matrix = np.empty((0, 0), np.float32)

    def identify(
        self, connection: Connection, state: State, probe: Extraction, *, closed: bool, top: int
    ) -> tuple[Identification, Person | None]:
        """Return the result, and whom it names."""
        system, probe = self.system, _voice_only(probe)
        search = self.search(connection, state, probe.voiceprint, SHORTLIST_SIZE)
        ranked, threshold, named, replay = search.ranked, None, None, False
        if search.threshold is not None:
            (best, candidate), *others = ranked
            leads = (other.unbounded_log10_lr + LEAD for _, other in others)
            threshold = None if closed else max([search.threshold, *leads])
            if threshold is None or candidate.unbounded_log10_lr >= threshold:
                named = best.person
            known = [each.audio_fingerprint for each in best.recordings]
            replay = is_replay(known, probe.audio_fingerprint)
        notices = list(checks.recording_notices(system, probe))
        if probe.photo_name:
            notices.append(notice("face_not_searched", name=probe.photo_name))
        result = Identification(
            speaker=named.name if named else None,
            outcome="named" if named else "ambiguous" if search.found else "unknown",
            candidates=tuple(candidate for _, candidate in ranked[:top]),
            threshold=threshold,
            enrolled=search.enrolled,
            same_audio=replay,
            speech_seconds=probe.quality.speech_seconds,
            system=system.name,
            fingerprint=system.fingerprints.calibration,
            notices=tuple(notices),
        )
        return result, named

    def search(
        self,
        connection: Connection,
        state: State,
        voice: Voiceprint,
        size: int,
        *,
        without: Collection[int] = (),
    ) -> Ranking:
        """Score the `size` nearest speakers in full, `without` those of these ids."""
        ids, count = self._shortlist(connection, state, voice, size + len(without))
        ids, count = [number for number in ids if number not in without], count - len(without)
        best: list[Enrolled] = []
        for start in range(0, len(ids), BATCH):
            best += load_enrolled(
                connection, self.system, state.current, ids[start : start + BATCH]
            )
            scores = VoiceScores.of(self.system, [each.voice for each in best], [voice])
            order = np.argsort(-scores.unbounded[:, 0], kind="stable")[:size]
            best = [best[row] for row in order]
        if not best:
            return Ranking([], 0, None)
        ratios = scores.log10_lr[order, 0].tolist(), scores.unbounded[order, 0].tolist()
        candidates = map(Candidate, (each.person.name for each in best), *ratios)
        threshold = scores.naming_threshold(DEFAULT_FAR, 0, order, unlisted=count - len(order))
        return Ranking(list(zip(best, candidates, strict=True)), count, round(threshold, 3))

    def closest_pairs(
        self, connection: Connection, state: State, count: int
    ) -> list[tuple[int, int]]:
        """Return the ids, lower first, of up to `count` pairs whose vectors are nearest."""
        with self._lock:
            self._catch_up(connection, state)
            ids, vectors = self._ids.copy(), self._matrix[: len(self._ids)].copy()
        if not vectors.size:
            return []
        nearest: list[tuple[float, int, int]] = []
        step = 1 + _COSINES_AT_ONCE // len(ids)
        for start in range(1, len(ids), step):
            cosines = vectors[start : start + step] @ vectors[: start + step].T
            for row, to_others in enumerate(cosines, start):
                other = int(to_others[:row].argmax())
                nearest.append((to_others[other], ids[other], ids[row]))
        return [(min(pair), max(pair)) for _, *pair in sorted(nearest, reverse=True)[:count]]

    def forget_removed(self, connection: Connection, state: State) -> None:
        if 0 < self._revision < state.removed_at:
            with self._lock:
                self._catch_up(connection, state)

    def _shortlist(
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
            for speaker in self._rows.keys() - connection.scalars(select(_speakers.id)):
                self._drop(speaker)
        changed = select(_speakers.id, _speakers.key, _vectors.vector).where(
            _vectors.speaker == _speakers.id,
            _vectors.system == state.current.system,
            _vectors.revision > self._revision,
        )
        for speaker, key, encrypted in connection.execute(changed):
            self._put(speaker, np.frombuffer(decrypt(key, encrypted), "<f4"))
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


def _voice_only(probe: Extraction) -> Extraction:
    """Drop any face: it is too weak to search by, and a mere picture would name its owner."""
    if probe.photo_name and not probe.quality.seconds:
        raise InputError(f"{probe.name}: is a face, but identify goes by the voice")
    return replace(probe.require_voice(), voiceprint=replace(probe.voiceprint, face=None))
