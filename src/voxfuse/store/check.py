"""A store's report on itself: its error rates, whom it confuses, and who needs more speech."""

from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import Connection

from voxfuse.features.spectral.audio_fingerprint import same_audio
from voxfuse.notices import notice
from voxfuse.store.cohort import Enrolled, VoiceScores, load_enrolled
from voxfuse.store.db import records
from voxfuse.store.db.tables import State
from voxfuse.store.decision import Evidence, decide, lowest_threshold
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.results import (
    ENOUGH_RECORDINGS,
    ENOUGH_SPEECH_S,
    ConfusablePair,
    Rate,
    StoreCheck,
    needs_speech,
)
from voxfuse.system.system import System

_SAMPLED_SPEAKERS = 150
_RECORDINGS_EACH = 3
_CLOSEST_PAIRS = 100
_FEW_TRIALS = 300
_NEED_FRAMES = ("gmm-ubm", "prosody-streams")
"""Matchers that cannot take a stored reference as a probe."""


def can_score_references(system: System) -> bool:
    return all(own.kind not in _NEED_FRAMES for own in system.recipe.matchers.values())


def check(connection: Connection, state: State, index: SpeakerIndex, far: float) -> StoreCheck:
    """Try the latest speakers' recordings against each other, and look at everybody's totals."""
    system, labels = index.system, state.current
    speakers = records.describe(connection, labels)
    need_speech = tuple(one for one in speakers if needs_speech(one.recordings, one.speech_seconds))
    scorable = can_score_references(system)
    latest = [each.id for each in speakers if each.recordings and scorable][-_SAMPLED_SPEAKERS:]
    sample = load_enrolled(connection, system, labels, latest)
    accepts, rejects, alike = _trials(system, sample, far)
    pairs = [*alike, *index.closest_pairs(connection, state, _CLOSEST_PAIRS if sample else 0)]
    ids = sorted({number for pair in pairs for number in pair})
    people = {each.person.id: each for each in load_enrolled(connection, system, labels, ids)}
    readable = (pair for pair in dict.fromkeys(pairs) if people.keys() >= set(pair))
    found = (_confusion(system, people[a], people[b], far) for a, b in readable)
    confusable = tuple(sorted(filter(None, found), key=lambda pair: -pair.log10_lr))
    damaged = tuple(_damaged(connection, state, index, [each.id for each in speakers]))
    summary = [
        *(_rate_sentences(accepts, rejects, far) if scorable else [_NOT_SCORABLE]),
        f"Pairs of people who are easily confused: {len(confusable):,}.",
        f"People with fewer than {ENOUGH_RECORDINGS} recordings or {ENOUGH_SPEECH_S:g} s of "
        f"speech, who are rejected more often: {len(need_speech):,} of {len(speakers):,}.",
        *(f"Error: {notice('damaged_speaker', speaker=name).text}." for name in damaged),
    ]
    findings = accepts, rejects, confusable, need_speech, damaged, tuple(summary)
    return StoreCheck(len(speakers), len(sample), far, *findings)


def _damaged(
    connection: Connection, state: State, index: SpeakerIndex, ids: Sequence[int]
) -> Iterator[str]:
    for start in range(0, len(ids), records.BATCH):
        people = records.people_by_id(connection, ids[start : start + records.BATCH])
        whole = records.load_references(connection, state.current, people).keys() - index.damaged
        yield from (person.name for person in people if person.id not in whole)


def _trials(
    system: System, sample: Sequence[Enrolled], far: float
) -> tuple[Rate, Rate, list[tuple[int, int]]]:
    """Return the false accepts, the false rejects, and the ids of the pairs that score highest."""
    tried = [
        (row, recording)
        for row, each in enumerate(sample)
        for recording in each.recordings[-_RECORDINGS_EACH:]
    ]
    if not tried:
        return _rate([]), _rate([]), []
    # After each speaker's whole model come those that lack one recording, which is their probe.
    models, targets = [each.voice for each in sample], []
    for probe, (row, recording) in enumerate(tried):
        if rest := [other for other in sample[row].recordings if other is not recording]:
            targets.append((len(models), probe, row))
            models.append(records.pooled(system, rest))
    scores = VoiceScores.of(system, models, [recording.reference for _, recording in tried])
    rows, owners = np.arange(len(sample)), np.array([row for row, _ in tried])

    def accepted(model: int, probe: int, claimed: int) -> bool:
        if scores.unbounded[model, probe] < lowest_threshold(far):
            return False  # Most trials end here, and need no cohort.
        others = rows[(rows != claimed) & (rows != owners[probe])]
        evidence = scores.of_claim(model, probe, claimed=claimed, others=others)
        return decide(evidence, far=far).accepted

    claimed, probes = np.nonzero(rows[:, None] != owners)
    trials = zip(claimed.tolist(), probes.tolist(), strict=True)
    impostors = [accepted(row, probe, row) for row, probe in trials]
    best = np.argsort(-scores.unbounded[claimed, probes])[:_CLOSEST_PAIRS]
    ids = np.array([each.person.id for each in sample])
    pairs = np.sort([ids[claimed[best]], ids[owners[probes[best]]]], axis=0).T.tolist()
    rejected = [not accepted(*trial) for trial in targets]
    return _rate(impostors), _rate(rejected), [*map(tuple, pairs)]


def _confusion(
    system: System, first: Enrolled, second: Enrolled, far: float
) -> ConfusablePair | None:
    """Report two speakers if a recording of one would pass as the other in a store of one."""
    sides = [each.recordings[-_RECORDINGS_EACH:] for each in (second, first)]
    probes = [recording.reference for side in sides for recording in side]
    scores = VoiceScores.of(system, [first.voice, second.voice], probes)
    across = np.repeat([0, 1], [len(side) for side in sides]), np.arange(len(probes))
    trials = map(Evidence, scores.unbounded[across], scores.margin_log10[across])
    if not any(decide(trial, far=far).accepted for trial in trials):
        return None
    shared = any(
        # Stored fingerprints keep every other frame, so a cut copy may have kept the wrong ones.
        same_audio(one.audio_fingerprint, other.audio_fingerprint)
        for one in first.recordings
        for other in second.recordings
    )
    highest = float(scores.log10_lr[across].max())
    return ConfusablePair(first.person.name, second.person.name, highest, shared)


def _rate(errors: Sequence[bool]) -> Rate:
    return Rate(sum(errors), len(errors), sum(errors) / len(errors) if errors else None)


_NOT_SCORABLE = (
    "This system cannot compare stored recordings with each other, so errors are not estimated."
)


def _rate_sentences(accepts: Rate, rejects: Rate, far: float) -> Iterator[str]:
    if accepts.rate is None:
        yield "False accepts cannot be estimated until two people are enrolled."
    else:
        yield (
            f"False accepts: {accepts.rate:.1%}, or {accepts.errors:,} of {accepts.trials:,} tries "
            f"under another's name; the aim is at most {100 * far:g}%. Among people of one sex "
            "alone it may be twice as high."
            + (" That is too few tries to rely on." if accepts.trials < _FEW_TRIALS else "")
        )
    if rejects.rate is None:
        yield "False rejects cannot be estimated until somebody has two recordings."
    else:
        yield (
            f"False rejects: {rejects.rate:.1%}, or {rejects.errors:,} of {rejects.trials:,} "
            "recordings tried against their speaker's others. If each person's were made on one "
            "day, expect more."
        )
