"""Verifying and identifying, within one view of the store."""

import numpy as np
from sqlalchemy import Connection

from voxfuse.features.signature import same_audio
from voxfuse.matchers.base import Pairs
from voxfuse.store.decisions import crowd_threshold, rival_threshold
from voxfuse.store.hearing import Heard
from voxfuse.store.records import Person, Stored, load_references, people_by_id, pooled
from voxfuse.store.results import Candidate, Identification, Verification
from voxfuse.system.system import System
from voxfuse.system.voice_warnings import doubts

_BATCH = 500


def verify(
    connection: Connection, system: System, person: Person, heard: Heard, threshold: float
) -> Verification:
    (stored,) = load_references(connection, system.fingerprints.references, [person])
    (candidate,) = _score(system, [person], [stored], heard)
    replayed = _repeats(stored, heard)
    return Verification(
        speaker=person.name,
        accepted=candidate.log10_lr >= threshold and not replayed,
        log10_lr=candidate.log10_lr,
        threshold=threshold,
        same_audio=replayed,
        speech_seconds=heard.voiceprint.condition.speech_seconds,
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        warnings=tuple(doubts(system, heard)),
    )


def rank(
    connection: Connection, system: System, ids: list[int], heard: Heard
) -> list[tuple[Person, Candidate]]:
    """Score these speakers in full, and put the best first."""
    ranked: list[tuple[Person, Candidate]] = []
    for start in range(0, len(ids), _BATCH):
        if people := people_by_id(connection, ids[start : start + _BATCH]):
            stored = load_references(connection, system.fingerprints.references, people)
            ranked += zip(people, _score(system, people, stored, heard), strict=True)
    return sorted(ranked, key=lambda pair: (-pair[1].unbounded_log10_lr, pair[0].id))


def identify(
    connection: Connection,
    system: System,
    ranked: list[tuple[Person, Candidate]],
    heard: Heard,
    *,
    enrolled: int,
    closed: bool,
    top: int,
) -> Identification:
    threshold, named, ambiguous, replayed = None, False, False, False
    if ranked:
        values = np.array([candidate.unbounded_log10_lr for _, candidate in ranked])
        crowd = crowd_threshold(enrolled)
        threshold = None if closed else max(crowd, rival_threshold(values[1:]))
        named, ambiguous = threshold is None or values[0] >= threshold, values[0] >= crowd
        (stored,) = load_references(connection, system.fingerprints.references, [ranked[0][0]])
        replayed = _repeats(stored, heard)
    return Identification(
        speaker=ranked[0][0].name if named else None,
        outcome="named" if named else "ambiguous" if ambiguous else "unknown",
        candidates=tuple(candidate for _, candidate in ranked[:top]),
        threshold=threshold,
        enrolled=enrolled,
        same_audio=replayed,
        speech_seconds=heard.voiceprint.condition.speech_seconds,
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        warnings=tuple(doubts(system, heard)),
    )


def _score(
    system: System, people: list[Person], stored: list[list[Stored]], heard: Heard
) -> list[Candidate]:
    models = [pooled(system, own) for own in stored]
    verdicts = system.score(models, [heard.voiceprint], Pairs.all(len(models), 1))
    unbounded = np.round(verdicts.offset + sum(verdicts.contributions.values()), 9)
    names = (person.name for person in people)
    return list(map(Candidate, names, verdicts.log10_lr.tolist(), unbounded.tolist()))


def _repeats(stored: list[Stored], heard: Heard) -> bool:
    return any(same_audio(one.signature, heard.signature) for one in stored)
