"""Searching the enrolled speakers: a shortlist by one vector each, then full scores."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sqlalchemy import Connection

from voxfuse.features.spectral.audio_fingerprint import is_replay
from voxfuse.notices import notice
from voxfuse.store.cohort import LoadedVoice, VoiceScores
from voxfuse.store.db import records
from voxfuse.store.db.records import BATCH, Person
from voxfuse.store.db.tables import State
from voxfuse.store.decision import DEFAULT_FAR, Verdict, decide
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.results import Candidate, Identification
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Ints

SHORTLIST_SIZE = 32


@dataclass(frozen=True, eq=False)
class Ranking:
    """The enrolled speakers who match one voice best."""

    ranked: list[tuple[LoadedVoice, Candidate]]
    """Best first."""
    enrolled: int
    verdict: Verdict | None
    """On the best; None if there is nobody."""
    damaged: set[int]
    """The ids of those who should have been scored, but cannot be read."""

    @property
    def found(self) -> bool:
        """Whether the voice is no stranger's, even if it is not clear whose it is."""
        return self.verdict is not None and self.verdict.reason in ("accepted", "ambiguous")

    @property
    def outcome(self) -> Literal["named", "ambiguous", "unknown"]:
        if self.verdict and self.verdict.accepted:
            return "named"
        return "ambiguous" if self.found else "unknown"


def rank(
    connection: Connection,
    state: State,
    index: SpeakerIndex,
    voice: Voiceprint,
    size: int,
    *,
    without: Collection[int] = (),
    far: float = DEFAULT_FAR,
    in_stream: bool = False,
) -> Ranking:
    """Score the `size` nearest speakers in full, `without` those of these ids."""
    ids, count = index.shortlist(connection, state, voice, size + len(without))
    ids, count = [number for number in ids if number not in without], count - len(without)
    best, damaged = list[LoadedVoice](), {*ids, *index.damaged}
    for start in range(0, len(ids), BATCH):
        best += index.voices(connection, state, ids[start : start + BATCH])
        damaged -= {each.person.id for each in best}
        if best:
            scores = VoiceScores.of(index.system, [each.voice for each in best], [voice])
            order = np.argsort(-scores.unbounded[:, 0], kind="stable")[:size]
            best = [best[row] for row in order]
    if not best:
        return Ranking([], 0, None, damaged)
    ratios = scores.log10_lr[order, 0].tolist(), scores.unbounded[order, 0].tolist()
    candidates = map(Candidate, (each.person.name for each in best), *ratios)

    def decided(rows: Ints) -> Verdict:
        evidence = scores.of_search(0, rows, unlisted=max(count - len(order), 0))
        return decide(replace(evidence, in_stream=in_stream), far=far)

    verdict = decided(order)
    # The next best may be the same person under another name, and then shows nothing of chance.
    if not verdict.accepted and len(order) > 1 and decided(np.delete(order, 1)).accepted:
        verdict = replace(verdict, reason="ambiguous")
    return Ranking(list(zip(best, candidates, strict=True)), count, verdict, damaged)


def identify(
    connection: Connection,
    state: State,
    index: SpeakerIndex,
    probe: Extraction,
    *,
    closed: bool,
    top: int,
    far: float,
) -> tuple[Identification, Person | None]:
    """Return the result, and whom it names."""
    system = index.system.deciding
    ranking = rank(connection, state, index, probe.voiceprint, SHORTLIST_SIZE, far=far)
    threshold, named, replay = None, None, False
    if verdict := ranking.verdict:
        best, _ = ranking.ranked[0]
        threshold = None if closed else verdict.threshold
        named = best.person if closed or verdict.accepted else None
        stored = records.load_references(connection, state.current, [best.person])
        known = [each.audio_fingerprint for each in stored.get(best.person.id, ())]
        replay = is_replay(known, probe.audio_fingerprint)
    damaged = records.people_by_id(connection, list(ranking.damaged))
    result = Identification(
        speaker=named.name if named else None,
        outcome="named" if named else ranking.outcome,
        candidates=tuple(candidate for _, candidate in ranking.ranked[:top]),
        threshold=threshold,
        enrolled=ranking.enrolled,
        same_audio=replay,
        speech_seconds=probe.quality.speech_seconds,
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        notices=(
            *checks.recording_notices(system, probe),
            *(notice("damaged_speaker", speaker=person.name) for person in damaged),
        ),
    )
    return result, named
