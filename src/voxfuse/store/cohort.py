"""Scoring a probe against enrolled speakers, and the cohort of others that sets its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from voxfuse.matchers.base import Pairs
from voxfuse.store.db import records, tables
from voxfuse.store.db.encryption import decrypt
from voxfuse.store.db.records import Person, Stored
from voxfuse.store.db.tables import SystemLabels
from voxfuse.store.thresholds import RIVALS, lowest_threshold, overconfidence, store_threshold
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Ints

COHORT_SIZE = 48
"""How many others a claim is measured against, so that its cost does not grow with the store."""
_FOREIGN = 0.6
"""A speaker's closeness to the others, relative to theirs among themselves, at no kinship."""
_TWIN_COSINE = 0.7
"""About one pair of different speakers in a thousand is closer than this."""

_speakers, _vectors = tables.speakers.c, tables.vectors.c


@dataclass(frozen=True, eq=False)
class Enrolled:
    """A speaker with a voice, ready to be scored."""

    person: Person
    recordings: list[Stored]
    voice: Voiceprint


def load_enrolled(
    connection: Connection, system: System, layout: SystemLabels, ids: Sequence[int]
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


@dataclass(frozen=True, eq=False)
class Cohort:
    """The others against whom one claim is measured, chosen by the cosines of search vectors."""

    nearest: Ints
    """The rows of those who are to be scored."""
    count: int
    kinship: float
    """From 0 to 1, how far they seem to be of the claimed speaker's population.

    Others who are much closer to each other than to the speaker are of another population, or were
    chosen to be unlike the speaker. Their low scores then say nothing about real impostors.
    """

    @classmethod
    def choose(cls, cosines: Floats, to_probe: Floats, model: int, others: Ints) -> "Cohort":
        """Take the (models, models) cosines, each model's to the probe, and rows of them.

        Somebody who is very near to the claimed model, and nearer than the probe is, seems to be
        the same speaker under another name, and is left out.
        """
        others = others[cosines[model, others] < max(to_probe[model], _TWIN_COSINE)]
        # A system without search vectors gives cosines of 0, and so scores everybody.
        nearest = others[np.argsort(to_probe[others])[-RIVALS:]] if to_probe.any() else others
        if (count := len(others)) < 2:
            return cls(nearest, count, 0.0)
        rows = np.r_[model, others]
        neighbours = np.sort(cosines[np.ix_(rows, rows)])[:, -max(count // 4, 1) - 1 : -1]
        own, *theirs = neighbours.mean(axis=1)
        closeness = own / max(np.median(theirs), 1e-9)
        return cls(nearest, count, float(np.interp(closeness, (_FOREIGN, 1), (0, 1))))

    def threshold(self, far: float, rivals: Floats, raised: float) -> float:
        """Return the unbounded log10 LR that a probe with these scores against `nearest` needs."""
        return store_threshold(far, rivals, self.count, raised=raised, kinship=self.kinship)


def load_cohort(
    connection: Connection,
    system: System,
    layout: SystemLabels,
    speaker_id: int,
    model: Voiceprint,
    probe: Voiceprint,
) -> tuple[Cohort, list[Voiceprint]]:
    """Return a claim's cohort, and the voices of its `nearest`.

    It is made of those enrolled just before and after the speaker, who likely share a microphone.
    """
    # With a join, SQLite would read every vector of the system and sort them.
    own = _vectors.speaker == _speakers.id, _vectors.system == layout.system
    vector = select(_vectors.vector).where(*own).scalar_subquery().label("vector")
    query = select(_speakers.id, _speakers.key, vector).where(vector.is_not(None))
    before = query.where(_speakers.id < speaker_id).order_by(_speakers.id.desc())
    after = query.where(_speakers.id > speaker_id).order_by(_speakers.id)
    rows = [row for side in (before, after) for row in connection.execute(side.limit(COHORT_SIZE))]
    rows = sorted(rows, key=lambda row: (abs(row.id - speaker_id), row.id))[:COHORT_SIZE]
    claimed, probed = system.search_vectors([model, probe])
    others = (np.frombuffer(decrypt(row.key, row.vector), "<f4") for row in rows)
    vectors = np.array([*others, claimed])
    cohort = Cohort.choose(vectors @ vectors.T, vectors @ probed, len(rows), np.arange(len(rows)))
    enrolled = load_enrolled(connection, system, layout, [rows[at].id for at in cohort.nearest])
    return cohort, [each.voice for each in enrolled]


@dataclass(frozen=True, eq=False)
class VoiceScores:
    """Every model, which has no face, against every probe. Arrays are (models, probes)."""

    log10_lr: Floats
    unbounded: Floats
    overconfidence: Floats
    cosines: Floats
    """Of the search vectors."""
    model_cosines: Floats
    """(models, models)."""

    @classmethod
    def of(
        cls, system: System, models: Sequence[Voiceprint], probes: Sequence[Voiceprint]
    ) -> "VoiceScores":
        results = system.score(models, probes, Pairs.all(len(models), len(probes)))
        left, right = system.search_vectors(models), system.search_vectors(probes)
        bounded, unbounded, raised = np.reshape(
            [results.log10_lr, results.unbounded_log10_lr, overconfidence(system, results)],
            (3, len(models), len(probes)),
        )
        return cls(bounded, unbounded, raised, left @ right.T, left @ left.T)

    def accepts(self, far: float, model: int, probe: int, *, claimed: int, others: Ints) -> bool:
        """Decide a trial as `verify` would, where the models are in order of enrolment."""
        scores, raised = self.unbounded[:, probe], self.overconfidence[model, probe]
        if scores[model] < lowest_threshold(far) + raised:
            return False
        others = others[np.argsort(abs(others - claimed), kind="stable")[:COHORT_SIZE]]
        cohort = Cohort.choose(self.model_cosines, self.cosines[:, probe], model, others)
        return bool(scores[model] >= cohort.threshold(far, scores[cohort.nearest], raised))

    def naming_threshold(self, far: float, probe: int, ranked: Ints, unlisted: int = 0) -> float:
        """Return what the first of the `ranked` models needs, in a store with `unlisted` more."""
        best, scores = int(ranked[0]), self.unbounded[:, probe]
        cohort = Cohort.choose(self.model_cosines, self.cosines[:, probe], best, ranked[1:])
        rivals, raised = scores[cohort.nearest], float(self.overconfidence[best, probe])
        # A shortlist is chosen for being near, so its kinship is not judged.
        return store_threshold(far, rivals, cohort.count + unlisted, raised=raised, searching=True)
