"""Judging a claim to be an enrolled speaker, by voice and any face."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.matchers.base import Pairs
from voxfuse.store import audit, records
from voxfuse.store.attempts import AttemptLimit, stranger_number
from voxfuse.store.database import Database
from voxfuse.store.decisions import voice_threshold
from voxfuse.store.errors import LockedError
from voxfuse.store.extraction import Extraction
from voxfuse.store.records import Person
from voxfuse.store.results import Verification
from voxfuse.store.state import take_turn
from voxfuse.system.faces import FACE
from voxfuse.system.fusion import rounded
from voxfuse.system.notices import texts
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.tasks.checks import face_notices, recording_notices


@dataclass(frozen=True)
class Claim:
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
                audit.record(
                    connection, self.actor, "verify", person.id if person else None, "locked"
                )
            raise lock

    def settle(
        self, database: Database, person: Person | None, result: Verification | None
    ) -> None:
        """Record the attempt. If others have used up the limit meanwhile, withhold its result."""
        with database.writing() as connection:
            if self.limit:
                take_turn(connection)
            lock = self._lock(connection, person)
            if self.limit and not lock and not (result and result.accepted):
                self.limit.count_failure(connection, self._number(person))
            outcome = "locked" if lock else _outcome(result) if person else "unknown speaker"
            audit.record(connection, self.actor, "verify", person.id if person else None, outcome)
        if lock:
            raise lock

    def _lock(self, connection: Connection, person: Person | None) -> LockedError | None:
        wait = self.limit.wait(connection, self._number(person)) if self.limit else 0
        return LockedError(wait) if wait else None

    def _number(self, person: Person | None) -> int:
        return person.id if person else stranger_number(self.name)


def verify(
    connection: Connection,
    system: System,
    person: Person | None,
    heard: Extraction,
    claim: Claim,
    threshold: float,
) -> Verification | None:
    """For a discreet claim, None if there is nothing to compare the recording with."""
    voices, faces = records.enrolled(connection, system, person)
    model, probe = records.pooled(system, [*voices, *faces]), heard.voiceprint
    if not model.comparable(probe):
        if not claim.discreet:
            raise _nothing_to_compare(system, claim.name, heard)
        # Take about as long as for somebody who is enrolled.
        system.score([system.extractor.reference(probe)], [probe], Pairs.all(1, 1))
        return None
    same_audio, same_photo = records.repeats(voices, heard), model.shares_photo(probe)
    used = replace(probe, face=None) if same_photo else probe
    trial_results = system.score([model], [used], Pairs.all(1, 1))
    face = float(trial_results.alone[FACE][0]) if model.face and used.face else None
    total = float(trial_results.log10_lr[0])
    voice = float(rounded(np.array(total - (face or 0))))
    voiced = model.has_voice and probe.has_voice
    least = threshold if face is None else voice_threshold(threshold, far=claim.far)
    return Verification(
        speaker=claim.name,
        accepted=voiced and voice >= least and total >= threshold and not same_audio,
        log10_lr=total,
        threshold=threshold,
        voice_log10_lr=voice if voiced else None,
        voice_threshold=least,
        face_log10_lr=face,
        same_audio=same_audio,
        same_photo=same_photo,
        speech_seconds=heard.quality.speech_seconds,
        system=system.name,
        fingerprint=system.fingerprints.calibration,
        warnings=tuple(_warnings(system, claim.name, model, heard)),
    )


def _outcome(result: Verification | None) -> str:
    if result and result.same_audio:
        return "replay"
    return "accepted" if result and result.accepted else "rejected"


def _nothing_to_compare(system: System, name: str, heard: Extraction) -> Exception:
    if heard.voiceprint.has_voice:
        return InputError(f"{name!r} has only a face enrolled; enrol their voice too")
    if heard.shortfall and heard.quality.seconds:
        return TooLittleSpeechError(heard.shortfall.text)
    return InputError(f"{heard.name}: is a face without a voice, and {name!r} has no face enrolled")


def _warnings(system: System, name: str, model: Voiceprint, heard: Extraction) -> Iterator[str]:
    probe = heard.voiceprint
    if probe.has_voice:
        yield from texts(recording_notices(system, heard))
    elif heard.shortfall and heard.quality.seconds:
        yield heard.shortfall.text
    if not (model.has_voice and probe.has_voice):
        yield "there are not two voices to compare, and a face alone is never accepted"
    if system.faces and heard.photo_name:
        if not model.face:
            yield f"{heard.photo_name} is not used, as {name!r} has no face enrolled"
        elif model.shares_photo(probe):
            yield f"{heard.photo_name} is a photo that was enrolled, so it is not used"
        else:
            yield from texts(face_notices(system, [heard]))
