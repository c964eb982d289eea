"""The two splits of the speakers, their trials, and the cutting of sessions into sides."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Self, TypeAlias

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.scores import ScoreTable
from voxfuse.matchers.base import Pairs
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.types import Floats, Ints, Seconds

Session: TypeAlias = tuple[Entry, ...]
Speaker: TypeAlias = tuple[Session, ...]

MIN_TESTED = 8
MIN_COHORT = 4
SIDES = 8
"""Of a model. A side is one party's speech in a call."""
MIN_SIDES = 3
"""Enough for k = 3."""
_SIDE_S: Seconds = 10.0
_MAX_COHORT = 100
_UBM_FILES = 116


@dataclass(frozen=True)
class Split:
    """Half of the tested speakers, with a background that no trial of either half holds."""

    tested: tuple[Speaker, ...]
    cohort: tuple[Speaker, ...]
    ubm: tuple[Entry, ...]

    @property
    def measured(self) -> list[Entry]:
        return [entry for speaker in self.tested + self.cohort for entry in files(speaker)]


def files(speaker: Speaker) -> list[Entry]:
    return [entry for session in speaker for entry in session]


def make_splits(corpus: Corpus, *, seed: int) -> tuple[Split, Split]:
    """Test the speakers with several sessions, less those that must fill up the cohorts.

    Raises an `InputError` that says what is missing. No audio is read.
    """
    random = np.random.default_rng(seed)
    speakers = _speakers(corpus)
    speakers = [speakers[index] for index in random.permutation(len(speakers))]
    repeated: list[Speaker] = [speaker for speaker in speakers if len(speaker) > 1]
    others: list[Speaker] = [speaker for speaker in speakers if len(speaker) == 1]
    cohort = [speaker for speaker in others if len(files(speaker)) >= MIN_SIDES]
    wanted = min(max(MIN_COHORT, (len(repeated) + len(cohort)) // 4), _MAX_COHORT)
    spare = max(min(wanted - len(cohort), len(repeated) - MIN_TESTED), 0)
    lent = [speaker for speaker in repeated if len(files(speaker)) >= MIN_SIDES][:spare]
    tested = [speaker for speaker in repeated if speaker not in lent]
    cohort = (cohort + lent)[:_MAX_COHORT]
    if len(tested) < MIN_TESTED or len(cohort) < MIN_COHORT:
        raise InputError(
            f"{corpus.name}: too small: the study needs {MIN_TESTED} speakers with two or more "
            f"{'sessions' if corpus.has_sessions else 'files'} to test, and {MIN_COHORT} others "
            f"with {MIN_SIDES} or more files as a cohort; it has {len(tested)} and {len(cohort)}"
        )
    rest = [speaker for speaker in others if speaker not in cohort]
    first, second = (
        Split(half, its_cohort, _ubm_files(its_cohort + its_rest, random))
        for half, its_cohort, its_rest in zip(*map(_halves, (tested, cohort, rest)), strict=True)
    )
    return first, second


def cut_into_sides(seconds: Sequence[Seconds], *, sessions: int) -> list[Ints]:
    """Group a session's files, in order, into stretches with about equal seconds of speech.

    `sessions` of them make a model. With 8, each session is one side, as in the thesis.
    """
    most, least = (math.ceil(sides / sessions) for sides in (SIDES, MIN_SIDES))
    count = min(max(min(most, int(sum(seconds) / _SIDE_S)), least), len(seconds))
    ends, cuts = np.cumsum(seconds), [0]
    for side in range(1, count):
        nearest = 1 + int(np.abs(ends - ends[-1] * side / count).argmin())
        cuts.append(min(max(nearest, cuts[-1] + 1), len(seconds) - count + side))
    return np.split(np.arange(len(seconds)), cuts[1:])


def _speakers(corpus: Corpus) -> list[Speaker]:
    """Up to 9 sessions each: a model's and a test's. Without labels, each file is a session."""
    labelled = corpus.has_sessions
    found: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in sorted(corpus, key=lambda entry: (entry.speaker, entry.source.name)):
        found[entry.speaker][entry.session if labelled else str(entry.source.path)].append(entry)
    return [tuple(map(tuple, sessions.values()))[: SIDES + 1] for sessions in found.values()]


def _halves(speakers: Sequence[Speaker]) -> tuple[tuple[Speaker, ...], ...]:
    by_sex = tuple(sorted(speakers, key=lambda speaker: speaker[0][0].sex))
    return by_sex[::2], by_sex[1::2]


def _ubm_files(speakers: Sequence[Speaker], random: np.random.Generator) -> tuple[Entry, ...]:
    entries = [entry for speaker in speakers for entry in files(speaker)]
    owners = np.unique([entry.speaker for entry in entries], return_inverse=True)[1]
    return tuple(entries[index] for index in spread_over_speakers(owners, _UBM_FILES, random))


Side = tuple[Entry, ...]
_IMPOSTORS_PER_MODEL = 50


@dataclass(frozen=True, eq=False)
class SessionTrials:
    tests: Sequence[Session]
    models: Sequence[Sequence[Side]]
    """For each test, the sides of its speaker's other sessions."""
    cohort: Sequence[Sequence[Side]]
    pairs: Pairs

    @classmethod
    def of(cls, split: Split, speech: Mapping[Entry, Seconds], *, seed: int, source: str) -> Self:
        """`speech` holds the files that have enough of it. Impostors are not of the other sex."""
        random = np.random.default_rng(seed)
        tested = [sessions for sessions in _with_speech(split.tested, speech) if len(sessions) > 1]
        cohort = [sessions for sessions in _with_speech(split.cohort, speech) if sessions]
        if 2 * len(tested) < MIN_TESTED or 2 * len(cohort) < MIN_COHORT:
            raise TooLittleSpeechError(
                f"{source}: too little speech: one split is left with {len(tested)} speakers to "
                f"test and {len(cohort)} as a cohort, need {MIN_TESTED // 2} and {MIN_COHORT // 2}"
            )
        tests = [session for sessions in tested for session in sessions]
        models = [
            _sides(sessions[:index] + sessions[index + 1 :], speech, random)
            for sessions in tested
            for index in range(len(sessions))
        ]
        owners = np.repeat(np.arange(len(tested)), list(map(len, tested)))
        sexes = np.array([{"F": 1, "M": -1}.get(who[0][0].sex, 0) for who in tested])[owners]
        pairs = []
        for model in range(len(models)):
            others = np.flatnonzero((owners != owners[model]) & (sexes * sexes[model] >= 0))
            drawn = others[spread_over_speakers(owners[others], _IMPOSTORS_PER_MODEL, random)]
            pairs += [(model, test) for test in (model, *drawn)]
        sides = [_sides(sessions, speech, random) for sessions in cohort]
        return cls(tests, models, sides, Pairs(*np.array(pairs).T))

    def shortened(self, limit_s: Seconds, speech: Mapping[Entry, Seconds], *, seed: int) -> Self:
        """Return the same trials, with about `limit_s` of speech for each model.

        The speech is spread over the model's sessions. The tests stay whole, and so does the
        cohort, where one very short side would shift every score of the split.
        """
        random = np.random.default_rng(seed)
        kept = (_opening_files(sides, limit_s, speech) for sides in self.models)
        return replace(self, models=[_sides(sessions, speech, random) for sessions in kept])

    def table(self, columns: Mapping[str, Floats], *, source: str) -> ScoreTable:
        speakers = np.array([test[0].speaker for test in self.tests], object)
        sessions = np.array([_session_of(test[0]) for test in self.tests], object)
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


def _with_speech(speakers: Sequence[Speaker], speech: Mapping[Entry, Seconds]) -> Iterator[Speaker]:
    for speaker in speakers:
        sessions = (tuple(entry for entry in session if entry in speech) for session in speaker)
        yield tuple(filter(None, sessions))


def _opening_files(
    sides: Sequence[Side], limit_s: Seconds, speech: Mapping[Entry, Seconds]
) -> Speaker:
    """Take files from the sessions in turn, until their speech is nearest to the limit."""
    sessions = [tuple(run) for _, run in groupby(chain(*sides), _session_of)]
    turns = sorted(
        (pair for session in sessions for pair in enumerate(session)), key=lambda pair: pair[0]
    )
    totals = np.cumsum([speech[entry] for _, entry in turns])
    kept = {entry for _, entry in turns[: 1 + np.abs(totals - limit_s).argmin()]}
    return tuple(filter(None, (tuple(filter(kept.__contains__, session)) for session in sessions)))


def _session_of(entry: Entry) -> str:
    return entry.session or str(entry.source)


def _sides(
    sessions: Speaker, speech: Mapping[Entry, Seconds], random: np.random.Generator
) -> list[Side]:
    sides = [
        (index, tuple(session[row] for row in rows))
        for index, session in enumerate(sessions)
        for rows in cut_into_sides([speech[entry] for entry in session], sessions=len(sessions))
    ]
    kept = spread_over_speakers(np.array([index for index, _ in sides]), SIDES, random)
    return [sides[row][1] for row in kept]
