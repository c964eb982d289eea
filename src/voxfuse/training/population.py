"""Which recordings of a population stand for each side of a case."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.corpus import Corpus, Entry
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.system.recipe import Training
from voxfuse.training.plan import (
    FILES_PER_CALL,
    MIN_BACKGROUND,
    MIN_HELD_OUT,
    Utterance,
    by_speaker,
    is_marked,
    number_sessions,
)

_MOST_SESSIONS = 8


@dataclass(frozen=True)
class Population:
    """Speakers are numbered by their place in `entries`."""

    entries: Sequence[Sequence[Entry]]
    known: Sequence[Utterance]
    questioned: Sequence[Utterance]
    heard: frozenset[int]
    """The speakers that trained a network. They adapt the back ends, but are in no trial."""
    has_sessions: bool

    @property
    def sexes(self) -> list[str]:
        return [own[0].sex for own in self.entries]


def plan_population(
    corpus: Corpus,
    settings: Training,
    *,
    known: str | None,
    questioned: str | None,
    heard: Collection[str],
) -> Population:
    """`known` and `questioned` name a condition, or with None take every recording."""
    conditions = sorted({entry.condition for entry in corpus} - {""})
    for condition in {known, questioned} - {None, *conditions}:
        found = f"only {', '.join(conditions)}" if conditions else "as it has no condition column"
        raise InputError(f"{corpus.name}: has no condition {condition!r}, {found}")
    has_sessions = any(entry.session for entry in corpus)
    groups = by_speaker(corpus)
    planned = [_sides(own, has_sessions, (known, questioned)) for own in groups]
    present = np.array([any(sides) for sides in planned])
    crossing = np.array([crosses_sessions(*({at for at, _ in one} for one in s)) for s in planned])
    unheard = np.array([not is_marked(own, heard) for own in groups])
    usable = crossing & unheard
    if usable.sum() < MIN_HELD_OUT or present.sum() < MIN_HELD_OUT + MIN_BACKGROUND:
        first, second = (
            f"{one!r} recording" if one else "recording" for one in (known, questioned)
        )
        message = (
            f"{corpus.name}: calibration needs {MIN_HELD_OUT + MIN_BACKGROUND} speakers, "
            f"{MIN_HELD_OUT} of them with a {first} and a {second} from different "
            f"{'sessions' if has_sessions else 'files'}; it has {present.sum()} and "
            f"{crossing.sum()}"
        )
        if usable.sum() < min(crossing.sum(), MIN_HELD_OUT):
            message += f", but the network was trained on {(crossing & ~unheard).sum()} of those"
        raise InputError(message)

    order = np.random.default_rng(settings.seed).permutation(np.flatnonzero(present))
    chosen = np.sort(order[np.argsort(~usable[order], kind="stable")][: settings.max_speakers])
    utterances: tuple[list[Utterance], list[Utterance]] = [], []
    first_session = 0
    for speaker, at in enumerate(chosen):
        for side, own in zip(utterances, planned[at], strict=True):
            side += [Utterance(entry.source, speaker, first_session + n, 0) for n, entry in own]
        first_session += len(groups[at])
    marked = frozenset(np.flatnonzero(~unheard[chosen]).tolist())
    return Population([groups[at] for at in chosen], *utterances, marked, has_sessions)


def crosses_sessions(known: set[int], questioned: set[int]) -> bool:
    """Whether a speaker with these sessions on the two sides gives a same-speaker trial."""
    return bool(known and questioned and len(known | questioned) > 1)


def _sides(
    own: list[Entry], labelled: bool, conditions: Sequence[str | None]
) -> list[list[tuple[int, Entry]]]:
    numbered = list(zip(number_sessions(own, labelled).tolist(), own, strict=True))
    return [[pair for pair in numbered if one in (None, pair[1].condition)] for one in conditions]


def some_sessions(utterances: Sequence[Utterance]) -> Iterator[tuple[int, list[Utterance]]]:
    """Yield each speaker's first few sessions, with their place among those."""
    for _, own in groupby(utterances, lambda utterance: utterance.speaker):
        yield from enumerate(islice(_by_session(list(own)), _MOST_SESSIONS))


def some_files(utterances: Sequence[Utterance], settings: Training) -> Iterator[Utterance]:
    """Yield up to `max_files` of each speaker, spread over the sessions and grouped into calls."""
    random, first = np.random.default_rng(settings.seed), 0
    for _, group in groupby(utterances, lambda utterance: utterance.speaker):
        own = list(group)
        rows = spread_over_speakers(np.array([t.session for t in own]), settings.max_files, random)
        for session in _by_session([own[row] for row in rows]):
            for place, utterance in enumerate(session):
                yield replace(utterance, call=first + place // FILES_PER_CALL)
            first += len(session)


def _by_session(utterances: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    sessions: dict[int, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        sessions[utterance.session].append(utterance)
    return iter(sessions.values())
