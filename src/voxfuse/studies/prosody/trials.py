"""A split's trials: each session in turn is the test, and the speaker's others are the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.io.corpus import Entry
from voxfuse.io.scores.table import ScoreTable
from voxfuse.matchers.base import Pairs
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.studies.prosody.splits import (
    MIN_COHORT,
    MIN_TESTED,
    SIDES,
    Session,
    Speaker,
    Split,
    cut_into_sides,
)
from voxfuse.types import Floats, Seconds

Side = tuple[Entry, ...]
_IMPOSTORS_PER_MODEL = 50


@dataclass(frozen=True, eq=False)
class Trials:
    tests: Sequence[Session]
    models: Sequence[Sequence[Side]]
    """For each test, the sides of its speaker's other sessions."""
    cohort: Sequence[Sequence[Side]]
    pairs: Pairs

    @classmethod
    def of(cls, split: Split, speech: Mapping[Entry, Seconds], *, seed: int, source: str) -> Self:
        """`speech` holds the files that have enough of it. Impostors are not of the other sex."""
        random = np.random.default_rng(seed)
        tested = [own for one in split.tested if len(own := _heard(one, speech)) > 1]
        cohort = [own for one in split.cohort if (own := _heard(one, speech))]
        if 2 * len(tested) < MIN_TESTED or 2 * len(cohort) < MIN_COHORT:
            raise TooLittleSpeechError(
                f"{source}: too little speech: one split is left with {len(tested)} speakers to "
                f"test and {len(cohort)} as a cohort, need {MIN_TESTED // 2} and {MIN_COHORT // 2}"
            )
        tests = [session for own in tested for session in own]
        models = [
            _sides(own[:at] + own[at + 1 :], speech, random)
            for own in tested
            for at in range(len(own))
        ]
        owners = np.repeat(np.arange(len(tested)), list(map(len, tested)))
        sexes = np.array([{"F": 1, "M": -1}.get(own[0][0].sex, 0) for own in tested])[owners]
        pairs = []
        for model in range(len(models)):
            others = np.flatnonzero((owners != owners[model]) & (sexes * sexes[model] >= 0))
            drawn = others[spread_over_speakers(owners[others], _IMPOSTORS_PER_MODEL, random)]
            pairs += [(model, test) for test in (model, *drawn)]
        sides = [_sides(own, speech, random) for own in cohort]
        return cls(tests, models, sides, Pairs(*np.array(pairs).T))

    def table(self, columns: Mapping[str, Floats], *, source: str) -> ScoreTable:
        speakers = np.array([test[0].speaker for test in self.tests], object)
        sessions = np.array([test[0].session or str(test[0].source) for test in self.tests], object)
        model, probe = self.pairs.model, self.pairs.probe
        return ScoreTable.of(
            columns,
            model == probe,
            source=source,
            enrolments=(speakers + " without " + sessions)[model],
            probes=(speakers + " in " + sessions)[probe],
            enrolment_speakers=speakers[model],
            probe_speakers=speakers[probe],
        )


def _heard(speaker: Speaker, speech: Mapping[Entry, Seconds]) -> Speaker:
    sessions = (tuple(entry for entry in session if entry in speech) for session in speaker)
    return tuple(filter(None, sessions))


def _sides(
    sessions: Speaker, speech: Mapping[Entry, Seconds], random: np.random.Generator
) -> list[Side]:
    sides = [
        (at, tuple(session[row] for row in rows))
        for at, session in enumerate(sessions)
        for rows in cut_into_sides([speech[entry] for entry in session], sessions=len(sessions))
    ]
    kept = spread_over_speakers(np.array([at for at, _ in sides]), SIDES, random)
    return [sides[row][1] for row in kept]
