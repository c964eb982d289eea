"""Identifying, within one view of the store."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.matchers.base import Pairs
from voxfuse.store.decisions import crowd_threshold, rival_threshold
from voxfuse.store.extraction import Extraction
from voxfuse.store.records import Person, Stored, load_references, people_by_id, pooled, repeats
from voxfuse.store.results import Candidate, Identification
from voxfuse.system.notices import texts
from voxfuse.system.system import System
from voxfuse.tasks.checks import recording_notices

_BATCH = 500


def voice_only(system: System, heard: Extraction) -> Extraction:
    """A face is too weak to search by, and a picture of one would name its owner."""
    if heard.voiceprint.has_voice:
        return replace(heard, voiceprint=replace(heard.voiceprint, face=None))
    if heard.quality.seconds:
        heard.require_voice()
    raise InputError(f"{heard.name}: is a face, but identify goes by the voice")


def rank(
    connection: Connection, system: System, ids: list[int], heard: Extraction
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
    heard: Extraction,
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
        replayed = repeats(stored, heard)
    warnings = list(texts(recording_notices(system, heard)))
    if heard.photo_name:
        warnings.append(f"{heard.photo_name} is not used, as identify goes by the voice")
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
        warnings=tuple(warnings),
    )


def _score(
    system: System, people: list[Person], stored: list[list[Stored]], heard: Extraction
) -> list[Candidate]:
    models = [pooled(system, own) for own in stored]
    trial_results = system.score(models, [heard.voiceprint], Pairs.all(len(models), 1))
    unbounded = np.round(trial_results.offset + sum(trial_results.contributions.values()), 9)
    names = (person.name for person in people)
    return list(map(Candidate, names, trial_results.log10_lr.tolist(), unbounded.tolist()))
