"""Which recordings `train` and `calibrate` use, and which speakers may be tested."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.source import Source
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.system.recipe import TrainingSettings

MIN_HELD_OUT, MIN_BACKGROUND = 8, 4
_FILES_PER_CALL = 16
_MOST_SESSIONS = 8


@dataclass(frozen=True)
class Utterance:
    """One recording. Speakers, sessions and calls are numbered across all the corpora."""

    source: Source
    speaker: int
    session: int
    call: int = 0
    """A few recordings of one session, which are degraded alike and also joined into a passage."""


@dataclass(frozen=True)
class PlannedSpeaker:
    entries: Sequence[Entry]
    corpus: int
    trained_network: bool
    """Such a speaker may shape a back end, but is in no trial."""
    testable: bool
    """Whether they give a same-speaker trial across sessions, and trained no network."""

    @property
    def sex(self) -> str:
        return self.entries[0].sex


@dataclass(frozen=True)
class Plan:
    """The chosen speakers, and their recordings for each side of a trial."""

    corpora: Sequence[Corpus]
    speakers: Sequence[PlannedSpeaker]
    known: Sequence[Utterance]
    questioned: Sequence[Utterance]

    @property
    def sexes(self) -> list[str]:
        return [speaker.sex for speaker in self.speakers]

    @property
    def has_sessions(self) -> bool:
        """Whether the first corpus has session labels."""
        return self.corpora[0].has_sessions

    def joinable(self) -> list[Utterance]:
        """Return the known side, in sessions whose files can be joined into long passages.

        Without session labels, a speaker's files are dealt into two sessions.
        """
        labelled, dealt = [corpus.has_sessions for corpus in self.corpora], []
        for speaker, group in groupby(self.known, lambda utterance: utterance.speaker):
            spoken = list(group)
            if not labelled[self.speakers[speaker].corpus]:
                first = spoken[0].session
                spoken = [replace(one, session=first + (one.session - first) % 2) for one in spoken]
            dealt += sorted(spoken, key=lambda utterance: utterance.session)
        return dealt


def session_hash(entry: Entry) -> str:
    """Return what a network records of a training session, so that it is never tested on it."""
    return hashlib.sha256(f"{entry.speaker}/{entry.session}".encode()).hexdigest()[:10]


def is_listed(entries: Iterable[Entry], hashes: Collection[str]) -> bool:
    return any(session_hash(entry) in hashes for entry in entries)


def network_sessions(matchers: Mapping[str, Matcher[Any]]) -> set[str]:
    """Return the hashes of the sessions that these matchers' networks were trained on."""
    networks = (each.network for each in matchers.values() if isinstance(each, EmbeddingMatcher))
    return {text for network in networks for text in network.metadata.get("sessions", "").split()}


def make_plan(
    corpora: Sequence[Corpus],
    settings: TrainingSettings,
    trained_on: Collection[str],
    conditions: tuple[str | None, str | None] = (None, None),
) -> Plan:
    """Choose up to `max_speakers` of each corpus, the testable ones first.

    `trained_on` holds the networks' session hashes. `conditions` name the known and the questioned
    recordings; None takes them all.
    """
    random, first_session = np.random.default_rng(settings.seed), 0
    speakers: list[PlannedSpeaker] = []
    utterances: tuple[list[Utterance], list[Utterance]] = [], []
    for number, corpus in enumerate(corpora):
        _check_conditions(corpus, conditions)
        found = list(_speakers(corpus, number, trained_on, conditions))
        _check_size(corpus, [speaker for speaker, _ in found], conditions)
        shuffled = random.permutation(len(found)).tolist()
        ranked = sorted(shuffled, key=lambda row: not found[row][0].testable)
        for speaker, sides in (found[row] for row in sorted(ranked[: settings.max_speakers])):
            for side, numbered in zip(utterances, sides, strict=True):
                side += [
                    Utterance(entry.source, len(speakers), first_session + session)
                    for session, entry in numbered
                ]
            speakers.append(speaker)
            first_session += len(speaker.entries)
    return Plan(corpora, speakers, *utterances)


def crosses_sessions(known: set[int], questioned: set[int]) -> bool:
    """Whether a speaker with these sessions on the two sides gives a same-speaker trial."""
    return bool(known and questioned and len(known | questioned) > 1)


def some_sessions(utterances: Sequence[Utterance]) -> Iterator[tuple[int, list[Utterance]]]:
    """Yield each speaker's first few sessions, with their place among those."""
    for _, spoken in groupby(utterances, lambda utterance: utterance.speaker):
        yield from enumerate(islice(_by_session(spoken), _MOST_SESSIONS))


def some_files(utterances: Sequence[Utterance], settings: TrainingSettings) -> Iterator[Utterance]:
    """Yield up to `max_files` of each speaker, spread over the sessions and grouped into calls."""
    random, first_call = np.random.default_rng(settings.seed), 0
    for _, group in groupby(utterances, lambda utterance: utterance.speaker):
        spoken = list(group)
        sessions = np.array([utterance.session for utterance in spoken])
        rows = spread_over_speakers(sessions, settings.max_files, random)
        for session in _by_session(spoken[row] for row in rows):
            for place, utterance in enumerate(session):
                yield replace(utterance, call=first_call + place // _FILES_PER_CALL)
            first_call += len(session)


def _by_session(utterances: Iterable[Utterance]) -> Iterator[list[Utterance]]:
    return (list(group) for _, group in groupby(utterances, lambda utterance: utterance.session))


def _speakers(
    corpus: Corpus, number: int, trained_on: Collection[str], conditions: Sequence[str | None]
) -> Iterator[tuple[PlannedSpeaker, list[list[tuple[int, Entry]]]]]:
    """Yield each speaker with their (session, entry) pairs on each side.

    Without session labels, each file counts as a session.
    """
    labelled, groups = corpus.has_sessions, defaultdict(list)
    for entry in sorted(corpus, key=lambda entry: (entry.speaker, entry.session)):
        groups[entry.speaker].append(entry)
    for entries in groups.values():
        names = [entry.session if labelled else str(entry.source.path) for entry in entries]
        sessions = np.unique(names, return_inverse=True)[1].tolist()
        numbered = sorted(zip(sessions, entries, strict=True), key=lambda pair: pair[0])
        sides = [
            [pair for pair in numbered if condition in (None, pair[1].condition)]
            for condition in conditions
        ]
        if any(sides):
            crosses = crosses_sessions(*({session for session, _ in side} for side in sides))
            trained = is_listed(entries, trained_on)
            yield PlannedSpeaker(entries, number, trained, crosses and not trained), sides


def _check_conditions(corpus: Corpus, conditions: Sequence[str | None]) -> None:
    present = sorted({entry.condition for entry in corpus} - {""})
    if missing := [name for name in conditions if name not in (None, *present)]:
        found = f"only {', '.join(present)}" if present else "as it has no condition column"
        raise InputError(f"{corpus.name}: has no condition {missing[0]!r}, {found}")


def _check_size(
    corpus: Corpus, speakers: list[PlannedSpeaker], conditions: Sequence[str | None]
) -> None:
    testable = sum(speaker.testable for speaker in speakers)
    if testable >= MIN_HELD_OUT and len(speakers) >= MIN_HELD_OUT + MIN_BACKGROUND:
        return
    first, second = (f"{name!r} recording" if name else "recording" for name in conditions)
    message = (
        f"{corpus.name}: needs {MIN_HELD_OUT + MIN_BACKGROUND} speakers, {MIN_HELD_OUT} of them "
        f"with a {first} and a {second} from different "
        f"{'sessions' if corpus.has_sessions else 'files'}; it has {len(speakers)} and {testable}"
    )
    if trained := sum(speaker.trained_network for speaker in speakers):
        message += (
            f". The network was trained on {trained} of its speakers, so they do not count: use "
            "other speakers, or a recipe without it, such as classic"
        )
    raise InputError(message)
