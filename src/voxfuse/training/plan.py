"""Which recordings of a corpus a training uses, and which speakers do what."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.corpus import Corpus, Entry
from voxfuse.io.source import Source
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.matchers.packing import spread_over_speakers
from voxfuse.system.recipe import Training

MIN_HELD_OUT, MIN_BACKGROUND = 8, 4
FILES_PER_CALL = 4


@dataclass(frozen=True)
class Utterance:
    """One recording. Speakers, sessions and calls are numbered across the corpus."""

    source: Source
    speaker: int
    session: int
    call: int
    """A few recordings of one session, which are degraded alike and also used as one long one."""


@dataclass(frozen=True)
class Plan:
    utterances: tuple[Utterance, ...]
    held_out: frozenset[int]
    """The speakers that calibrate. No network or background mixture has learnt from them."""
    sexes: tuple[str, ...]
    has_sessions: bool


def speaker_mark(entry: Entry) -> str:
    """What a network records of a training session, so that it is never calibrated on it."""
    return hashlib.sha256(f"{entry.speaker}/{entry.session}".encode()).hexdigest()[:10]


def is_marked(own: Iterable[Entry], marks: Collection[str]) -> bool:
    return any(speaker_mark(entry) in marks for entry in own)


def network_marks(matchers: Mapping[str, Matcher[Any]]) -> set[str]:
    """The `speaker_mark`s of the sessions that these matchers' networks were trained on."""
    networks = (one.network for one in matchers.values() if isinstance(one, EmbeddingMatcher))
    return {mark for network in networks for mark in network.metadata.get("sessions", "").split()}


def by_speaker(entries: Iterable[Entry]) -> list[list[Entry]]:
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.speaker, entry.session)):
        groups[entry.speaker].append(entry)
    return list(groups.values())


def make_plan(corpus: Corpus, settings: Training, *, heard: Collection[str]) -> Plan:
    """`heard` holds the `speaker_mark`s of the recipe's networks."""
    random = np.random.default_rng(settings.seed)
    groups, has_sessions = by_speaker(corpus), any(entry.session for entry in corpus)
    repeated = np.array([number_sessions(own, has_sessions).max() > 0 for own in groups])
    unheard = np.array([not is_marked(own, heard) for own in groups])
    usable = repeated & unheard
    if usable.sum() < MIN_HELD_OUT or len(groups) < MIN_HELD_OUT + MIN_BACKGROUND:
        raise InputError(_too_small(corpus, repeated, usable, has_sessions))

    chosen = random.permutation(len(groups))
    chosen = chosen[np.argsort(~usable[chosen], kind="stable")][: settings.max_speakers]
    background = max(MIN_BACKGROUND, len(chosen) // 4)
    held_out = chosen[: min(usable.sum(), len(chosen) - background)]
    utterances: list[Utterance] = []
    for speaker in sorted(chosen.tolist()):
        sessions = number_sessions(groups[speaker], has_sessions)
        rows = spread_over_speakers(sessions, settings.max_files, random)
        for session in np.unique(sessions[rows]):
            first = len(utterances)
            for place, row in enumerate(rows[sessions[rows] == session]):
                call = first + place // FILES_PER_CALL
                utterances.append(Utterance(groups[speaker][row].source, speaker, first, call))
    sexes = tuple(own[0].sex for own in groups)
    return Plan(tuple(utterances), frozenset(held_out.tolist()), sexes, has_sessions)


def number_sessions(own: list[Entry], labelled: bool) -> np.ndarray:
    """Without session labels, each file counts as a session."""
    names = [entry.session if labelled else str(entry.source.path) for entry in own]
    return np.unique(names, return_inverse=True)[1]


def _too_small(corpus: Corpus, repeated: np.ndarray, usable: np.ndarray, sessions: bool) -> str:
    message = (
        f"{corpus.name}: training needs {MIN_HELD_OUT + MIN_BACKGROUND} speakers, {MIN_HELD_OUT} "
        f"of them with two or more {'sessions' if sessions else 'files'}; it has {len(repeated)} "
        f"and {repeated.sum()}"
    )
    if usable.sum() < min(repeated.sum(), MIN_HELD_OUT):
        message += (
            f", but the recipe's network was trained on {(repeated & ~usable).sum()} of those, so "
            "they cannot calibrate it. Use other speakers, or --recipe classic, which has none"
        )
    return message
