"""Deciding a claim to be an enrolled speaker, by voice and any face."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.matchers.base import Pairs
from voxfuse.store import records, tables
from voxfuse.store.attempts import AttemptLimit, unknown_name_id
from voxfuse.store.database import Database
from voxfuse.store.errors import LockedError
from voxfuse.store.records import Person, Stored
from voxfuse.store.results import Verification
from voxfuse.system.extractor import Extraction
from voxfuse.system.faces import FACE
from voxfuse.system.notices import Notice, notice, texts
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.tasks import checks

DEFAULT_LOG10_LR = 2.0


def verify_threshold(
    bounds: tuple[float, float], *, far: float | None = None, threshold: float | None = None
) -> float:
    """Return the least log10 LR to accept.

    An impostor's mean ratio is at most 1, so by Markov's inequality at most 1 in t reach t.
    """
    lowest, highest = bounds
    if far is not None and threshold is not None:
        raise InputError("give a false-accept rate or a threshold, not both")
    if far is not None:
        if not 0 < far < 1:
            raise InputError(f"the false-accept rate is a fraction, such as 0.01, not {far:g}")
        threshold, asked = -math.log10(far), f"a false-accept rate of {far:g}"
    elif threshold is None:
        threshold, asked = DEFAULT_LOG10_LR, "the default ratio of 100"
    elif not threshold > lowest:
        raise InputError(
            f"a threshold of {threshold:g} would accept anyone: the lowest log10 LR is {lowest:g}"
        )
    else:
        asked = f"a log10 LR of {threshold:g}"
    if threshold > highest:
        step = 10.0 ** (math.floor(-highest) - 1)
        smallest = math.ceil(10**-highest / step) * step
        raise InputError(
            f"the system's calibration cannot support {asked}. Its smallest false-accept rate is "
            f"{smallest:.2g}, and its highest threshold a log10 LR of {highest:g}. "
            "Calibrating on more speakers would extend that"
        )
    return threshold


def voice_threshold(threshold: float, *, far: float | None) -> float:
    """Return the log10 LR that the voice must reach by itself, whatever a face adds.

    An impostor may hold up a picture, so a promised rate must rest on the voice alone. Otherwise a
    face may supply up to half of the evidence, and never makes up for a voice that is against.
    """
    return threshold if far is not None else min(threshold, threshold / 2)


@dataclass(frozen=True)
class Claim:
    """One attempt to pass as a named speaker."""

    name: str
    far: float | None
    threshold: float | None
    limit: AttemptLimit | None
    actor: str | None
    discreet: bool
    """Whether no answer or error may tell what is enrolled under the name."""

    def claimant(self, connection: Connection) -> Person | None:
        find = records.find_person if self.discreet else records.require_person
        return find(connection, self.name)

    def admit(self, database: Database) -> None:
        """Refuse an unknown or a locked name before any audio is analysed."""
        with database.reading() as connection:
            person = self.claimant(connection)
            lock = self._lock(connection, person)
        if lock:
            with database.writing() as connection:
                records.add_event(connection, self.actor, "verify", person, "locked")
            raise lock

    def settle(
        self, database: Database, person: Person | None, result: Verification | None
    ) -> None:
        """Record the attempt. If others have used up the limit meanwhile, withhold its result."""
        with database.writing() as connection:
            if self.limit:
                tables.lock_state(connection)
            lock = self._lock(connection, person)
            if self.limit and not lock and not (result and result.accepted):
                self.limit.count_failure(connection, self._id(person))
            outcome = "locked" if lock else _outcome(result) if person else "unknown speaker"
            records.add_event(connection, self.actor, "verify", person, outcome)
        if lock:
            raise lock

    def _lock(self, connection: Connection, person: Person | None) -> LockedError | None:
        wait = self.limit.wait(connection, self._id(person)) if self.limit else 0
        return LockedError(wait) if wait else None

    def _id(self, person: Person | None) -> int:
        return person.id if person else unknown_name_id(self.name)


def verify(
    system: System, stored: list[Stored], extraction: Extraction, claim: Claim, threshold: float
) -> Verification | None:
    """Score a claim. For a discreet one, return None if there is nothing to compare with."""
    model, probe = records.pooled(system, stored), extraction.voiceprint
    if not model.comparable(probe):
        if claim.discreet:  # Take about as long as for somebody who is enrolled.
            system.score([system.extractor.reference(probe)], [probe], Pairs.all(1, 1))
            return None
        if probe.has_voice:
            raise InputError(f"{claim.name!r} has only a face enrolled; enrol their voice too")
        if extraction.quality.seconds:
            extraction.require_voice()
        raise InputError(
            f"{extraction.name}: is a face without a voice, and {claim.name!r} has no face enrolled"
        )
    same_audio, same_photo = records.is_replay(stored, extraction), model.shares_photo(probe)
    used = replace(probe, face=None) if same_photo else probe
    results = system.score([model], [used], Pairs.all(1, 1))
    total = float(results.log10_lr[0])
    voice = float(results.voice_log10_lr[0]) if model.has_voice and probe.has_voice else None
    face = float(results.alone[FACE][0]) if model.face and used.face else None
    least = threshold if face is None else voice_threshold(threshold, far=claim.far)
    notices = tuple(_notices(system, claim.name, model, extraction))
    return Verification(
        speaker=claim.name,
        accepted=voice is not None and voice >= least and total >= threshold and not same_audio,
        log10_lr=total,
        threshold=threshold,
        voice_log10_lr=voice,
        voice_threshold=least,
        face_log10_lr=face,
        same_audio=same_audio,
        same_photo=same_photo,
        speech_seconds=extraction.quality.speech_seconds,
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        warnings=texts(notices),
        notices=notices,
    )


def _outcome(result: Verification | None) -> str:
    if result and result.same_audio:
        return "replay"
    return "accepted" if result and result.accepted else "rejected"


def _notices(
    system: System, speaker: str, model: Voiceprint, probe: Extraction
) -> Iterator[Notice]:
    yield from checks.recording_notices(system, probe)
    if probe.shortfall and probe.quality.seconds:
        yield probe.shortfall
    if not (model.has_voice and probe.voice):
        yield notice("face_never_accepted")
    if probe.photo_name and not model.face:
        yield notice("no_face_enrolled", name=probe.photo_name, speaker=speaker)
    elif model.shares_photo(probe.voiceprint):
        yield notice("enrolled_photo", name=probe.photo_name)
    else:
        yield from checks.face_notices(system, [probe])
