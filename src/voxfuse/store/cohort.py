"""Scoring a probe against enrolled speakers, and the cohort of others that sets its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection, select

from voxfuse.matchers.base import Pairs
from voxfuse.store import records, tables
from voxfuse.store.encryption import decrypt
from voxfuse.store.records import Person, Stored
from voxfuse.store.tables import Layout
from voxfuse.store.thresholds import (
    RANKS,
    lowest_threshold,
    overconfidence,
    store_threshold,
    usual_spread,
)
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Ints

COHORT_SIZE = 48
"""How many others a claim is measured against, so that its cost does not grow with the store."""
_SCORED = RANKS + 4
_NEIGHBOURS = 4
_KINSHIP_RAMP = (0.65, 0.85)
"""A speaker's closeness to the others, relative to the usual, at which kinship is 0 and 1."""
_PROBE_SHARE = 0.55
"""The usual closeness counts as at least this share of the probe's, so junk is nobody's kin."""
_TWIN_STEP, _TWIN_COSINE = 0.3, 0.8
"""A twin lies this part of the way from the usual cosine to 1, or else beyond this cosine."""

_speakers, _vectors = tables.speakers.c, tables.vectors.c


@dataclass(frozen=True, eq=False)
class Enrolled:
    """A speaker with a voice, ready to be scored."""

    person: Person
    recordings: list[Stored]
    voice: Voiceprint


def load_enrolled(
    connection: Connection, system: System, layout: Layout, ids: Sequence[int]
) -> list[Enrolled]:
    """Return those of these speakers who have a voice, in order of enrolment."""
    people = records.people_by_id(connection, ids)
    voices = (
        [each for each in stored if each.reference.has_voice]
        for stored in records.load_references(connection, layout, people)
    )
    return [
        Enrolled(person, stored, records.pooled(system, stored))
        for person, stored in zip(people, voices, strict=True)
        if stored
    ]


@dataclass(frozen=True)
class Crowd:
    """How a claimed speaker lies among the others, by the cosines of their search vectors.

    Others who are much closer to each other than to the speaker are of another population, or were
    chosen to be unlike the speaker. Their low scores then say nothing about real impostors.
    """

    count: int
    own: float = 0.0
    """The mean cosine of the speaker's nearest neighbours."""
    usual: float = 0.0
    """The median of that over the others, among themselves."""

    @classmethod
    def of(cls, to_others: Floats, among_others: Floats) -> "Crowd":
        if (count := len(to_others)) < 2:
            return cls(count)
        near = min(_NEIGHBOURS, count // 2)
        theirs = np.sort(among_others)[:, -near - 1 : -1].mean(axis=1)
        return cls(count, float(np.sort(to_others)[-near:].mean()), float(np.median(theirs)))


@dataclass(frozen=True, eq=False)
class VoiceScores:
    """Every model against every probe, by the voice alone. Arrays are (models, probes)."""

    log10_lr: Floats
    unbounded: Floats
    overconfidence: Floats
    cosines: Floats
    """Of the search vectors."""
    model_cosines: Floats
    """(models, models)."""
    spread: float

    @classmethod
    def of(
        cls, system: System, models: Sequence[Voiceprint], probes: Sequence[Voiceprint]
    ) -> "VoiceScores":
        probes = [replace(probe, face=None) for probe in probes]
        results = system.score(models, probes, Pairs.all(len(models), len(probes)))
        left, right = system.search_vectors(models), system.search_vectors(probes)
        bounded, unbounded, raised = np.reshape(
            [results.log10_lr, results.unbounded_log10_lr, overconfidence(system, results)],
            (3, len(models), len(probes)),
        )
        return cls(bounded, unbounded, raised, left @ right.T, left @ left.T, usual_spread(system))

    def threshold(
        self, far: float, model: int, probe: int, others: Ints, crowd: Crowd, *, chances: float = 1
    ) -> float:
        """Return one trial's threshold. `others` are the models of the crowd, or its nearest.

        A model is left out if it seems to be the claimed speaker under another name: it matches
        the probe, and is nearer to the claimed model than the probe or a mere neighbour is.
        """
        to_probe = self.cosines[model, probe]
        if to_probe:  # A system without search vectors gives 0.
            others = others[np.argsort(self.cosines[others, probe])[-_SCORED:]]
        rivals = self.unbounded[others, probe]
        nearer = (
            min(crowd.usual + _TWIN_STEP * (1 - crowd.usual), _TWIN_COSINE) if crowd.usual else 0
        )
        twins = self.model_cosines[model, others] >= max(to_probe, nearer)
        twins &= rivals >= lowest_threshold(far) + self.overconfidence[others, probe]
        closeness = crowd.own / max(crowd.usual, _PROBE_SHARE * to_probe, 1e-9)
        return store_threshold(
            far,
            rivals[~twins],
            crowd.count - int(twins.sum()),
            raised=float(self.overconfidence[model, probe]),
            kinship=float(np.interp(closeness, _KINSHIP_RAMP, (0, 1))),
            chances=chances,
            spread=self.spread,
        )

    def crowd(self, model: int, others: Ints) -> Crowd:
        return Crowd.of(self.model_cosines[model, others], self.model_cosines[others][:, others])

    def accepts(self, far: float, model: int, probe: int, *, claimed: int, others: Ints) -> bool:
        """Decide a trial as `verify` would, where the models are in order of enrolment."""
        score = self.unbounded[model, probe]
        if score < lowest_threshold(far):
            return False
        others = others[np.argsort(abs(others - claimed), kind="stable")[:COHORT_SIZE]]
        return bool(score >= self.threshold(far, model, probe, others, self.crowd(model, others)))


@dataclass(frozen=True, eq=False)
class Cohort:
    """The others against whom one probe is measured."""

    nearest: list[Voiceprint]
    """The voices of those who are nearest to the probe."""
    vectors: Floats
    """Everybody's search vectors."""

    @classmethod
    def load(
        cls,
        connection: Connection,
        system: System,
        layout: Layout,
        speaker_id: int,
        probe: Voiceprint,
    ) -> "Cohort":
        """Take those enrolled just before and after a speaker, who likely share a microphone."""
        # With a join, SQLite would read every vector of the system and sort them.
        own = _vectors.speaker == _speakers.id, _vectors.system == layout.system
        vector = select(_vectors.vector).where(*own).scalar_subquery().label("vector")
        query = select(_speakers.id, _speakers.key, vector).where(vector.is_not(None))
        before = query.where(_speakers.id < speaker_id).order_by(_speakers.id.desc())
        after = query.where(_speakers.id > speaker_id).order_by(_speakers.id)
        rows = [
            row for side in (before, after) for row in connection.execute(side.limit(COHORT_SIZE))
        ]
        rows = sorted(rows, key=lambda row: (abs(row.id - speaker_id), row.id))[:COHORT_SIZE]
        vectors = np.array([np.frombuffer(decrypt(row.key, row.vector), "<f4") for row in rows])
        ids = [row.id for row in rows]
        if vectors.size:
            cosines = vectors @ system.search_vectors([probe])[0]
            ids = [ids[row] for row in np.argsort(cosines)[-_SCORED:]]
        enrolled = load_enrolled(connection, system, layout, ids)
        return cls([each.voice for each in enrolled], vectors)

    def threshold(self, system: System, far: float, model: Voiceprint, probe: Voiceprint) -> float:
        """Return the unbounded log10 LR that the probe needs against the claimed model."""
        scores = VoiceScores.of(system, [model, *self.nearest], [probe])
        (vector,) = system.search_vectors([model])
        vectors = self.vectors.reshape(len(self.vectors), len(vector))
        crowd = Crowd.of(vectors @ vector, vectors @ vectors.T)
        return scores.threshold(far, 0, 0, 1 + np.arange(len(self.nearest)), crowd)
