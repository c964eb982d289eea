"""Adding recordings and faces to one speaker, after checking that they are new and theirs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from sqlalchemy import delete

from voxfuse.features.audio_fingerprint import same_audio
from voxfuse.matchers.base import Pairs
from voxfuse.store import audit, records, tables
from voxfuse.store.database import Database
from voxfuse.store.errors import OddRecordingError, SystemChangedError
from voxfuse.store.extraction import Extraction
from voxfuse.store.records import Stored
from voxfuse.store.results import Enrolment
from voxfuse.store.shortlist import add_vectors
from voxfuse.store.state import begin_change
from voxfuse.system.notices import texts
from voxfuse.system.system import System
from voxfuse.tasks.checks import face_notices, recording_notices

_ODD_LOG10_LR = -0.5


def enroll(
    database: Database,
    system: System,
    name: str,
    heard: Sequence[Extraction],
    *,
    consent: Sequence[str],
    force: bool,
    actor: str | None,
) -> Enrolment:
    """Each of `heard` is a voice or a face.

    It checks without holding up other writers, and starts again if the speaker changed meanwhile.
    """
    while True:
        with database.reading() as connection:
            voices, faces = records.enrolled(
                connection, system, records.find_person(connection, name)
            )
        fresh, warnings = without_repeats(voices, [one for one in heard if not one.voiceprint.face])
        warnings += [
            doubt
            for one in fresh
            for doubt in texts(recording_notices(system, replace(one, two_voices=None)))
        ]
        faults = _faults(system, name, voices, fresh)
        if faults and not force:
            raise OddRecordingError(
                f"{'. '.join(faults)}. Nothing was stored; --force overrides this"
            )
        photos, notes = _new_faces(system, faces, [one for one in heard if one.voiceprint.face])
        references = [one.reference for one in voices]
        references += [system.extractor.reference(one.voiceprint) for one in fresh]
        model = system.extractor.pool(references)
        with database.writing() as connection:
            state = begin_change(connection)
            if state.system != system.fingerprints.calibration:
                raise SystemChangedError
            person = records.find_person(connection, name)
            now = chain(*records.enrolled(connection, system, person))
            if [one.id for one in now] != [one.id for one in (*voices, *faces)]:
                continue
            if not (person or fresh or photos):
                return Enrolment(name, 0, 0, 0.0, 0, 0, ())
            person = person or records.add_person(connection, name)
            records.add_consent(connection, person, consent)
            records.add_references(connection, system, person, [*fresh, *photos])
            if fresh:
                connection.execute(
                    delete(tables.vectors).where(tables.vectors.c.speaker == person.id)
                )
                add_vectors(connection, state, system, [person], [model])
            outcome = f"{len(fresh) + len(photos)} added{', forced' * bool(faults)}"
            audit.record(connection, actor, "enroll", person.id, outcome)
        if not model.has_voice:
            notes.append(f"{name!r} has no voice enrolled yet, so cannot be accepted or named")
        return Enrolment(
            speaker=name,
            added=len(fresh),
            recordings=len(references),
            speech_seconds=round(model.condition.speech_seconds, 2),
            faces_added=len(photos),
            faces=len(faces) + len(photos),
            warnings=(*warnings, *faults, *notes),
        )


def without_repeats(
    stored: Sequence[Stored], heard: Sequence[Extraction]
) -> tuple[list[Extraction], list[str]]:
    """Counting the same audio twice would overstate how well the speaker is known."""
    known = [("a recording that is already enrolled", one.audio_fingerprint) for one in stored]
    kept, warnings = set(), []
    for one in sorted(heard, key=lambda one: -one.voiceprint.condition.speech_seconds):
        if original := next(
            (name for name, own in known if same_audio(own, one.audio_fingerprint)), None
        ):
            warnings.append(f"{one.name} repeats {original}: left out")
        else:
            kept.add(one)
            known.append((one.name or "another recording", one.audio_fingerprint))
    return [one for one in heard if one in kept], warnings


def _faults(
    system: System, name: str, stored: Sequence[Stored], fresh: Sequence[Extraction]
) -> list[str]:
    faults = [
        one.two_voices.notice(one.name).text
        if one.takes_selectors
        else replace(one.two_voices.notice(one.name), code="two_voices_unselectable").text
        for one in fresh
        if one.two_voices
    ]
    if odd := _mismatched_enrolments(system, stored, fresh):
        verb = "does" if len(odd) == 1 else "do"
        faults.append(f"{' and '.join(odd)} {verb} not sound like the other recordings of {name!r}")
    return faults


def _new_faces(
    system: System, stored: Sequence[Stored], photos: Sequence[Extraction]
) -> tuple[list[Extraction], list[str]]:
    """Leave out repeats. The face matcher errs too often for an odd face to be refused."""
    known = [("a photo that is already enrolled", one.reference) for one in stored]
    kept, warnings = [], []
    for one in photos:
        if original := next(
            (name for name, own in known if own.shares_photo(one.voiceprint)), None
        ):
            warnings.append(f"{one.name} repeats {original}: left out")
        else:
            kept.append(one)
            known.append((one.name, one.voiceprint))
    warnings += dict.fromkeys(texts(face_notices(system, kept, [one.reference for one in stored])))
    return kept, warnings


def _mismatched_enrolments(
    system: System, stored: Sequence[Stored], fresh: Sequence[Extraction]
) -> list[str]:
    """Name the new recordings that most of the stored, or else of the new, speak against."""
    probes = [one.voiceprint for one in fresh]
    models = [one.reference for one in stored] or probes
    others = len(stored) or len(probes) - 1
    if not probes or not others:
        return []
    ratios = system.score(models, probes, Pairs.all(len(models), len(probes))).log10_lr
    against = ratios.reshape(len(models), -1) <= max(_ODD_LOG10_LR, system.fusion.bounds[0])
    if not stored:
        np.fill_diagonal(against, False)
    odd = against.sum(axis=0) > others / 2
    return [one.name for one, is_odd in zip(fresh, odd, strict=True) if is_odd]
