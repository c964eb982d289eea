"""Adding recordings and faces to a speaker, after checking them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from voxfuse.io.source import Source, as_recording
from voxfuse.notices import Notice, notice
from voxfuse.store import faces
from voxfuse.store.cohort import Enrolled, load_enrolled
from voxfuse.store.db import records, tables, vectors
from voxfuse.store.db.database import Database
from voxfuse.store.db.records import Stored, checked_text
from voxfuse.store.db.tables import State
from voxfuse.store.errors import NameTakenError, OddRecordingError
from voxfuse.store.identify import rank
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.results import Enrolment, Speaker
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable, Extractor
from voxfuse.system.system import System

MISMATCH_LOG10_LR = -0.5
_OTHERS_SCORED = 10
"""How many of the nearest other speakers are scored."""
_OTHERS_MATCHED = 3
"""How many of those have their audio compared with the new."""
_TAKEN = "enrolled_as_other"
_ALIKE = "sounds_like_other"
_REFUSED = ("mismatched_enrolment", _TAKEN)
"""The notices that stop an enrolment unless it is forced. The face matcher errs too often."""

Additions = dict[Extraction, str]
"""Voices and faces, apart, each with a digest of its file, or else of its audio fingerprint."""


def consent_list(consent: str | None) -> list[str]:
    return [] if consent is None else [checked_text(consent, "consent reference")]


def extract(extractor: Extractor, given: Extractable, *, count_voices: bool = True) -> Extraction:
    """Extract what is to be enrolled. An old system's detector must not pass music for speech."""
    found = extractor.extract(given, count_voices=count_voices, confirm_speech=True)
    return found.require_evidence()


def extract_additions(extractor: Extractor, given: Extractable) -> Additions:
    """Extract a recording and its face apart, since each is enrolled, and repeated, on its own.

    No cache is used, as its entries would outlive the speaker's removal.
    """
    given = as_recording(given)
    if isinstance(given, Source):
        return {extract(extractor, one): one.digest() for one in faces.split_source(given)}
    found = faces.split_extraction(extract(extractor, given))
    return {one: hashlib.sha256(one.audio_fingerprint.tobytes()).hexdigest() for one in found}


@dataclass(frozen=True)
class Enroller:
    """Adds to a store's speakers, with the arguments of `Store.enroll`."""

    database: Database
    index: SpeakerIndex
    force: bool
    actor: str | None
    only_new: bool = False
    only_new_voice: bool = False

    def add(self, name: str, additions: Additions, consent: Sequence[str]) -> Enrolment:
        """Check without holding up other writers, and start again if the speaker changed."""
        system = self.index.system
        while True:
            with self.database.reading() as connection:
                seen, person = tables.read_state(connection), records.find_person(connection, name)
                checked = records.references_of(connection, seen.using(system), person)
                if person and self.only_new:
                    held = [new.name for new in additions if records.holds_audio(checked, new)]
                    raise NameTakenError(f"{name!r} is enrolled already; nothing was added", held)
                voices, notices = _screened(system, checked, additions)
                photos, on_photos = faces.screened(system, checked, additions)
                has_voice = any(each.reference.has_voice for each in checked)
                own = [person.id] if person and has_voice else []
                notices += on_photos
                notices += _other_names(connection, seen, self.index, name, own, voices)
            with self.database.writing() as connection:
                state, created = tables.begin_change(connection), person is None
                labels, person = state.using(system), records.find_person(connection, name)
                stored = records.references_of(connection, labels, person)
                if [each.id for each in stored] != [each.id for each in checked]:
                    continue
                # Under the lock, look again at those who have gained recordings since the check.
                since = dict(vectors.changed_since(connection, labels, seen.revision))
                others = load_enrolled(connection, system, labels, list(since))
                taken = (notice(_TAKEN, name=one.name) for one in voices if _holds(others, one))
                notices += [each for each in taken if each not in notices]
                refused = (*_REFUSED, _ALIKE) if self.only_new_voice and not person else _REFUSED
                faults = [each for each in notices if each.code in refused]
                if faults and not self.force:
                    raise OddRecordingError(name, faults)
                if not (person or additions):
                    return Enrolment.of(Speaker(0, name, "", (), 0, 0.0, 0), 0, 0, False, ())
                person = person or records.add_person(connection, name)
                records.add_consent(connection, person, consent)
                for new in voices:
                    records.add_reference(connection, system, labels, person, new, additions[new])
                faces.add(connection, system, person, {new: additions[new] for new in photos})
                if voices:
                    vectors.renew(connection, state.revision, system, labels, person.id)
                outcome = f"{len(voices) + len(photos)} added" + (", forced" if faults else "")
                records.add_event(connection, self.actor, "enroll", person, outcome)
                (now,) = records.describe(connection, labels, only=person)
            if not now.recordings:
                notices.append(notice("no_voice_enrolled", speaker=name))
            return Enrolment.of(now, len(voices), len(photos), created, notices)


def _screened(
    system: System, stored: Sequence[Stored], additions: Additions
) -> tuple[list[Extraction], list[Notice]]:
    """Return the voices that are no repeats, and the notices on them all."""
    known_voices = [each.reference for each in stored if each.reference.has_voice]
    voices, notices = checks.without_repeats(
        [new for new in additions if new.voiceprint.has_voice],
        [each.audio_fingerprint for each in stored],
    )
    for voice in voices:
        notices += checks.recording_notices(system, voice)
    notices += checks.mismatched_enrolments(system, voices, known_voices, limit=MISMATCH_LOG10_LR)
    return voices, notices


def _other_names(
    connection: Connection,
    state: State,
    index: SpeakerIndex,
    name: str,
    own: Sequence[int],
    voices: Sequence[Extraction],
) -> Iterator[Notice]:
    """Report audio that is stored under another name, and a voice that seems to be.

    Neither notice says which name, as a key that may only enrol must not learn it.
    """
    named = 0
    for voice in voices:
        ranking = rank(connection, state, index, voice.voiceprint, _OTHERS_SCORED, without=own)
        nearest = [other.person.id for other, _ in ranking.ranked[:_OTHERS_MATCHED]]
        if _holds(load_enrolled(connection, index.system, state.current, nearest), voice):
            yield notice(_TAKEN, name=voice.name)
        else:
            named += ranking.found
    if named > len(voices) / 2:
        yield notice(_ALIKE, speaker=name)


def _holds(speakers: Sequence[Enrolled], voice: Extraction) -> bool:
    return any(records.holds_audio(speaker.recordings, voice) for speaker in speakers)
