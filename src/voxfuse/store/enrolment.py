"""Adding recordings to one speaker, after checking that they are new and of one voice."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, delete

from voxfuse.features.signature import same_audio
from voxfuse.matchers.base import Pairs
from voxfuse.store import audit, records, tables
from voxfuse.store.database import Database
from voxfuse.store.errors import OddRecordingError, SystemChangedError
from voxfuse.store.hearing import Heard
from voxfuse.store.records import Person, Stored
from voxfuse.store.results import Enrolment
from voxfuse.store.shortlist import add_vectors
from voxfuse.store.state import begin_change
from voxfuse.system.system import System
from voxfuse.system.voice_warnings import doubts

_ODD_LOG10_LR = -0.5


def enroll(
    database: Database,
    system: System,
    name: str,
    heard: Sequence[Heard],
    *,
    consent: Sequence[str],
    force: bool,
    actor: str | None,
) -> Enrolment:
    """Check without holding up other writers, and start again if the speaker changed meanwhile."""
    while True:
        with database.reading() as connection:
            _, checked = enrolled(connection, system.fingerprints.references, name)
        fresh, warnings = without_repeats(checked, heard)
        warnings += [doubt for one in fresh for doubt in doubts(system, one)]
        if odd := _odd_ones(system, checked, fresh):
            verb = "does" if len(odd) == 1 else "do"
            fault = f"{' and '.join(odd)} {verb} not sound like the other recordings of {name!r}"
            if not force:
                raise OddRecordingError(f"{fault}, so nothing was stored; --force overrides this")
            warnings.append(fault)
        with database.writing() as connection:
            state = begin_change(connection)
            if state.system != system.fingerprints.calibration:
                raise SystemChangedError
            person, stored = enrolled(connection, state.space, name)
            if [one.id for one in stored] != [one.id for one in checked]:
                continue
            if not person and not fresh:
                return Enrolment(name, 0, 0, 0.0, ())
            person = person or records.add_person(connection, name)
            records.add_consent(connection, person, consent)
            references = [one.reference for one in stored]
            references += [system.extractor.reference(one.voiceprint) for one in fresh]
            model = system.extractor.pool(references)
            records.add_references(connection, system, person, fresh)
            connection.execute(delete(tables.vectors).where(tables.vectors.c.speaker == person.id))
            add_vectors(connection, state, system, [person], [model])
            outcome = f"{len(fresh)} added{', forced' * bool(odd)}"
            audit.record(connection, actor, "enroll", person.id, outcome)
        seconds = round(model.condition.speech_seconds, 2)
        return Enrolment(name, len(fresh), len(references), seconds, tuple(warnings))


def enrolled(connection: Connection, space: str, name: str) -> tuple[Person | None, list[Stored]]:
    person = records.find_person(connection, name)
    return person, records.load_references(connection, space, [person])[0] if person else []


def without_repeats(
    stored: Sequence[Stored], heard: Sequence[Heard]
) -> tuple[list[Heard], list[str]]:
    """Counting the same audio twice would overstate how well the speaker is known."""
    known = [("a recording that is already enrolled", one.signature) for one in stored]
    kept, warnings = set(), []
    for one in sorted(heard, key=lambda one: -one.voiceprint.condition.speech_seconds):
        if original := next((name for name, own in known if same_audio(own, one.signature)), None):
            warnings.append(f"{one.name} repeats {original}: left out")
        else:
            kept.add(one)
            known.append((one.name or "another recording", one.signature))
    return [one for one in heard if one in kept], warnings


def _odd_ones(system: System, stored: Sequence[Stored], fresh: Sequence[Heard]) -> list[str]:
    """Name the new recordings that most of the stored, or else of the new, speak against."""
    probes = [one.voiceprint for one in fresh]
    models = [one.reference for one in stored] or probes
    others = len(stored) or len(probes) - 1
    if not probes or not others:
        return []
    ratios = system.score(models, probes, Pairs.all(len(models), len(probes))).log10_lr
    against = ratios.reshape(len(models), -1) <= max(_ODD_LOG10_LR, system.judge.bounds[0])
    if not stored:
        np.fill_diagonal(against, False)
    odd = against.sum(axis=0) > others / 2
    return [one.name for one, is_odd in zip(fresh, odd, strict=True) if is_odd]
