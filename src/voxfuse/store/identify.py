"""Searching the enrolled speakers: a shortlist by one vector each, then full scores."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, exists, insert, select

from voxfuse.errors import InputError
from voxfuse.matchers.base import Pairs
from voxfuse.store import records, tables
from voxfuse.store.encryption import decrypt, encrypt
from voxfuse.store.records import Person
from voxfuse.store.results import Candidate, Identification
from voxfuse.store.tables import Layout, State
from voxfuse.store.verify import DEFAULT_LOG10_LR
from voxfuse.system.extractor import Extraction
from voxfuse.system.notices import notice, texts
from voxfuse.system.system import System
from voxfuse.tasks import checks
from voxfuse.types import Floats

SHORTLIST_SIZE = 32
BATCH = 200
"""Speakers whose references are in memory at once."""
_RATIO_PER_PERSON = 0.1
"""About the mean ratio of an impostor, so what each person adds to a stranger's total."""
_LEAD = 3.0
_speakers, _references, _vectors = tables.speakers.c, tables.references.c, tables.vectors.c


def crowd_threshold(enrolled: int) -> float:
    """Return the least log10 LR at which one of so many people is named; at least verify's."""
    return max(DEFAULT_LOG10_LR, math.log10(_RATIO_PER_PERSON * enrolled))


def rival_threshold(others: Floats) -> float:
    """Return the log10 LR that clearly outweighs all the other candidates together.

    It rises when two people match about equally, when the store holds many similar voices, and
    when a recording matches everybody well, as those from an unfamiliar population do.
    """
    total = np.logaddexp.reduce(others * math.log(10), initial=-np.inf) / math.log(10)
    return math.log10(_LEAD) + float(total)


def add_vectors(
    connection: Connection, revision: int, system: System, layout: Layout, people: Sequence[Person]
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
    connection: Connection, revision: int, system: System, layout: Layout, *, after: int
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


def complete_vectors(connection: Connection, revision: int, system: System, layout: Layout) -> None:
    last = 0
    while ids := add_missing_vectors(connection, revision, system, layout, after=last):
        last = ids[-1]


class Index:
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
        ids, enrolled = self._shortlist(connection, state, probe)
        ranked = _ranked(connection, system, state.current, ids, probe)
        threshold, named, ambiguous, replay = None, None, False, False
        if ranked:
            best, crowd = ranked[0][0], crowd_threshold(enrolled)
            values = np.array([candidate.unbounded_log10_lr for _, candidate in ranked])
            threshold = None if closed else max(crowd, rival_threshold(values[1:]))
            named = best if threshold is None or values[0] >= threshold else None
            ambiguous = values[0] >= crowd
            stored = records.references_of(connection, state.current, best)
            replay = records.is_replay(stored, probe)
        notices = list(checks.recording_notices(system, probe))
        if probe.photo_name:
            notices.append(notice("face_not_searched", name=probe.photo_name))
        result = Identification(
            speaker=named.name if named else None,
            outcome="named" if named else "ambiguous" if ambiguous else "unknown",
            candidates=tuple(candidate for _, candidate in ranked[:top]),
            threshold=threshold,
            enrolled=enrolled,
            same_audio=replay,
            speech_seconds=probe.quality.speech_seconds,
            system=system.name,
            fingerprint=system.fingerprints.calibration,
            warnings=texts(notices),
            notices=tuple(notices),
        )
        return result, named

    def forget_removed(self, connection: Connection, state: State) -> None:
        if 0 < self._revision < state.removed_at:
            with self._lock:
                self._catch_up(connection, state)

    def _shortlist(
        self, connection: Connection, state: State, probe: Extraction
    ) -> tuple[list[int], int]:
        """Return the ids to score in full, and the number of people with a voice."""
        (vector,) = self.system.search_vectors([probe.voiceprint]).astype(np.float32)
        with self._lock:
            self._catch_up(connection, state)
            count = len(self._ids)
            if count <= SHORTLIST_SIZE or not len(vector):
                return self._ids.copy(), count
            best = np.argpartition(self._matrix[:count] @ vector, -SHORTLIST_SIZE)
            return [self._ids[row] for row in best[-SHORTLIST_SIZE:]], count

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


def _ranked(
    connection: Connection, system: System, layout: Layout, ids: list[int], probe: Extraction
) -> list[tuple[Person, Candidate]]:
    """Score these speakers in full, and put the best first."""
    ranked: list[tuple[Person, Candidate]] = []
    for start in range(0, len(ids), BATCH):
        if people := records.people_by_id(connection, ids[start : start + BATCH]):
            references = records.load_references(connection, layout, people)
            models = [records.pooled(system, stored) for stored in references]
            results = system.score(models, [probe.voiceprint], Pairs.all(len(models), 1))
            names = (person.name for person in people)
            ratios = results.log10_lr.tolist(), results.unbounded_log10_lr.tolist()
            ranked += zip(people, map(Candidate, names, *ratios), strict=True)
    return sorted(ranked, key=lambda pair: (-pair[1].unbounded_log10_lr, pair[0].id))
