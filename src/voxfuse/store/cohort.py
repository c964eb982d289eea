"""Scoring a probe against enrolled speakers, and the cohort of others that sets its threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sqlalchemy import Connection

from voxfuse.matchers.base import Pairs
from voxfuse.store.db import records, vectors
from voxfuse.store.db.records import Person, Stored
from voxfuse.store.db.tables import SystemLabels
from voxfuse.store.decision import SCORED_COHORT, Evidence
from voxfuse.system.fusion import TrialResults
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Ints

COHORT_SIZE = 48
"""How many others a claim is measured against, so that its cost does not grow with the store."""
_TWIN_COSINE = 0.7
"""About one pair of different speakers in a thousand is closer than this."""


@dataclass(frozen=True, eq=False)
class LoadedVoice:
    """A speaker with a voice, ready to be scored."""

    person: Person
    voice: Voiceprint


@dataclass(frozen=True, eq=False)
class Enrolled(LoadedVoice):
    recordings: list[Stored]


def load_enrolled(
    connection: Connection, system: System, labels: SystemLabels, ids: Sequence[int]
) -> list[Enrolled]:
    """Return those of these speakers whose voice can be read, in order of enrolment."""
    people = records.people_by_id(connection, ids)
    references = records.load_references(connection, labels, people)
    return [
        Enrolled(person, records.pooled(system, voices), voices)
        for person in people
        if (voices := [one for one in references.get(person.id, ()) if one.reference.has_voice])
    ]


@dataclass(frozen=True, eq=False)
class ImpostorCohort:
    """The others against whom one claim is measured, chosen by the cosines of search vectors."""

    nearest: Ints
    """The rows of those who are to be scored."""
    size: int
    cosine: float
    """Of the claimed speaker's and the probe's."""
    cosines: Floats
    """Of the `nearest` and the probe's."""

    @classmethod
    def choose(cls, to_claimed: Floats, to_probe: Floats, cosine: float, others: Ints) -> Self:
        """Take each row's cosines to the claimed speaker and to the probe, and the rows to use.

        Somebody who is very near to the claimed speaker, and nearer than the probe is, is that
        speaker under another name, and so no impostor.
        """
        others = others[to_claimed[others] < max(cosine, _TWIN_COSINE)]
        # A system without search vectors gives cosines of 0, and so scores everybody.
        nearest = (
            others[np.argsort(to_probe[others])[-SCORED_COHORT:]] if to_probe.any() else others
        )
        return cls(nearest, len(others), float(cosine), to_probe[nearest])

    def evidence(self, score: float, margin_log10: float, cohort_scores: Floats) -> Evidence:
        """Take a probe's scores against the claimed model, and against the `nearest`."""
        return Evidence(
            score=float(score),
            margin_log10=float(margin_log10),
            cohort_scores=cohort_scores.tolist(),
            cohort_size=self.size,
            cosine=self.cosine,
            cohort_cosines=self.cosines.tolist(),
        )


def choose_cohort(
    connection: Connection,
    system: System,
    labels: SystemLabels,
    speaker_id: int,
    model: Voiceprint,
    probe: Voiceprint,
) -> tuple[ImpostorCohort, list[int]]:
    """Return a claim's cohort, and the ids of its `nearest`.

    It is made of those enrolled just before and after the speaker, who likely share a microphone.
    """
    others = vectors.around(connection, labels, speaker_id, COHORT_SIZE)
    ids, (claimed, probed) = list(others), system.search_vectors([model, probe])
    rows = np.reshape([*others.values()], (len(ids), len(claimed)))
    cohort = ImpostorCohort.choose(
        rows @ claimed, rows @ probed, claimed @ probed, np.arange(len(ids))
    )
    return cohort, [ids[at] for at in cohort.nearest]


def margin_log10(system: System, results: TrialResults) -> Floats:
    """Return by how much each trial's ratio may overstate the voice on a shared microphone.

    It is 0 unless the system has a margin. Then it is that, plus what the other cues add to the
    searching matcher's ratio, as they follow the microphone more.
    """
    voice, margin = system.unbounded_voice(results), system.fusion.store_margin_log10
    if not margin:
        return np.zeros(len(voice))
    column = f"{system.search_matcher}.score"
    alone = [
        results.unbounded_alone[cue] for cue, own in system.recipe.cues.items() if own == column
    ]
    return margin + np.fmax(voice - (alone[0] if alone else voice), 0)


@dataclass(frozen=True, eq=False)
class VoiceScores:
    """Every enrolled voice against every probe. Arrays are (models, probes)."""

    log10_lr: Floats
    unbounded: Floats
    margin_log10: Floats
    cosines: Floats
    """Of the search vectors."""
    model_cosines: Floats
    """(models, models)."""
    by_network: bool

    @classmethod
    def of(cls, system: System, models: Sequence[Voiceprint], probes: Sequence[Voiceprint]) -> Self:
        results = system.deciding.score(models, probes, Pairs.all(len(models), len(probes)))
        left, right = system.search_vectors(models), system.search_vectors(probes)
        bounded, unbounded, margins = np.reshape(
            [results.log10_lr, results.unbounded_log10_lr, margin_log10(system, results)],
            (3, len(models), len(probes)),
        )
        return cls(
            bounded, unbounded, margins, left @ right.T, left @ left.T, system.searches_by_network
        )

    def of_claim(self, model: int, probe: int, *, claimed: int, others: Ints) -> Evidence:
        """Return what `verify` would find, where the models are in order of enrolment."""
        others = others[np.argsort(abs(others - claimed), kind="stable")[:COHORT_SIZE]]
        return self._evidence(model, probe, others)

    def of_search(self, probe: int, ranked: Ints, *, unlisted: int = 0) -> Evidence:
        """Return the evidence for the first `ranked` model, in a store with `unlisted` more."""
        best = self._evidence(int(ranked[0]), probe, ranked[1:])
        runner_up = float(self.unbounded[ranked[1:], probe].max(initial=-math.inf))
        size = best.cohort_size + unlisted
        return replace(best, cohort_size=size, runner_up=runner_up, by_network=self.by_network)

    def _evidence(self, model: int, probe: int, others: Ints) -> Evidence:
        scores, margin = self.unbounded[:, probe], self.margin_log10[model, probe]
        to_probe = self.cosines[:, probe]
        cohort = ImpostorCohort.choose(self.model_cosines[model], to_probe, to_probe[model], others)
        return cohort.evidence(scores[model], margin, scores[cohort.nearest])
