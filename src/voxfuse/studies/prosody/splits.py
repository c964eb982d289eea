"""Who is tested, against which background, and how sessions are cut into the thesis's sides."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.corpus import Corpus, Entry
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.types import Ints, Seconds

Session: TypeAlias = tuple[Entry, ...]
Speaker: TypeAlias = tuple[Session, ...]

MIN_TESTED, MIN_COHORT = 8, 4
SIDES, MIN_SIDES = 8, 3
"""A model has the thesis's 8 sides where there is speech for them, and else enough for k = 3."""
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
    speakers = [speakers[at] for at in random.permutation(len(speakers))]
    repeated: list[Speaker] = [one for one in speakers if len(one) > 1]
    others: list[Speaker] = [one for one in speakers if len(one) == 1]
    cohort = [one for one in others if len(files(one)) >= MIN_SIDES]
    wanted = min(max(MIN_COHORT, (len(repeated) + len(cohort)) // 4), _MAX_COHORT)
    spare = max(min(wanted - len(cohort), len(repeated) - MIN_TESTED), 0)
    lent = [one for one in repeated if len(files(one)) >= MIN_SIDES][:spare]
    tested, cohort = [one for one in repeated if one not in lent], (cohort + lent)[:_MAX_COHORT]
    if len(tested) < MIN_TESTED or len(cohort) < MIN_COHORT:
        raise InputError(
            f"{corpus.name}: too small: the study needs {MIN_TESTED} speakers with two or more "
            f"{'sessions' if has_sessions(corpus) else 'files'} to test, and {MIN_COHORT} others "
            f"with {MIN_SIDES} or more files as a cohort; it has {len(tested)} and {len(cohort)}"
        )
    rest = [one for one in others if one not in cohort]
    first, second = (
        Split(own, its_cohort, _ubm_files(its_cohort + its_rest, random))
        for own, its_cohort, its_rest in zip(*map(_halves, (tested, cohort, rest)), strict=True)
    )
    return first, second


def has_sessions(corpus: Corpus) -> bool:
    return any(entry.session for entry in corpus)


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
    labelled = has_sessions(corpus)
    found: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in sorted(corpus, key=lambda entry: (entry.speaker, entry.source.name)):
        found[entry.speaker][entry.session if labelled else str(entry.source.path)].append(entry)
    return [tuple(map(tuple, own.values()))[: SIDES + 1] for own in found.values()]


def _halves(speakers: Sequence[Speaker]) -> tuple[tuple[Speaker, ...], ...]:
    by_sex = tuple(sorted(speakers, key=lambda speaker: speaker[0][0].sex))
    return by_sex[::2], by_sex[1::2]


def _ubm_files(speakers: Sequence[Speaker], random: np.random.Generator) -> tuple[Entry, ...]:
    entries = [entry for speaker in speakers for entry in files(speaker)]
    owners = np.unique([entry.speaker for entry in entries], return_inverse=True)[1]
    return tuple(entries[at] for at in spread_over_speakers(owners, _UBM_FILES, random))
