"""Adding recordings and faces to a speaker, or a whole corpus, after checking them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from sqlalchemy import Connection, delete

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.faces import screen_faces
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.photo import load_photo
from voxfuse.io.scores.tables import read_table
from voxfuse.io.selectors import Face
from voxfuse.io.source import Source, as_recording
from voxfuse.io.text import FilePath
from voxfuse.notices import Notice, notice, texts
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.store.db import records, tables
from voxfuse.store.db.database import Database
from voxfuse.store.db.encryption import keyed_digest
from voxfuse.store.db.records import Person, Stored, checked_text
from voxfuse.store.db.tables import State, SystemLabels
from voxfuse.store.errors import NameTakenError, OddRecordingError
from voxfuse.store.extraction import extract
from voxfuse.store.identify import SpeakerIndex, add_vectors
from voxfuse.store.results import CorpusEnrolment, Enrolment
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable, Extractor
from voxfuse.system.system import System
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.types import Progress

_MISMATCH_LOG10_LR = -0.5
_OTHERS_SCORED, _OTHERS_MATCHED = 10, 3
"""Of the nearest other speakers, how many are scored, and whose audio is then compared."""
_REFUSED = ("mismatched_enrolment", "enrolled_as_other")
"""The notices that stop an enrolment unless it is forced. The face matcher errs too often."""

Additions = dict[Extraction, Source | None]
"""Voices and faces, apart, each with its file if it has one. A path often names its speaker, so
none is stored."""


@dataclass(frozen=True)
class CorpusSpeaker:
    """What a corpus has for one speaker."""

    sources: list[Source] = field(default_factory=list)
    """Recordings and faces, apart."""
    consent: list[str] = field(default_factory=list)


def extract_additions(extractor: Extractor, given: Extractable) -> Additions:
    """Extract a recording and its face apart, since each is enrolled, and repeated, on its own.

    No cache is used, as its entries would outlive the speaker's removal.
    """
    given = as_recording(given)
    if isinstance(given, Source):
        return {extract(extractor, source).require_evidence(): source for source in _apart(given)}
    whole = extract(extractor, given).require_evidence()
    if not (whole.photo_name and whole.quality.seconds):
        return {whole: None}
    voice, face = (
        replace(whole.voiceprint, face=None),
        Voiceprint({}, NO_VOICE, whole.voiceprint.face),
    )
    return {
        replace(whole.require_voice(), voiceprint=voice): None,
        replace(whole, voiceprint=face, audio_fingerprint=whole.audio_fingerprint[:0]): None,
    }


def enroll(
    database: Database,
    index: SpeakerIndex,
    name: str,
    additions: Additions,
    *,
    consent: Sequence[str],
    force: bool,
    actor: str | None,
    only_new: bool = False,
) -> Enrolment:
    """Check without holding up other writers, and start again if the speaker changed meanwhile."""
    system = index.system
    while True:
        with database.reading() as connection:
            state, person = tables.read_state(connection), records.find_person(connection, name)
            if person and only_new:
                raise NameTakenError(f"{name!r} is enrolled already, so nothing was stored")
            checked = records.references_of(connection, state.using(system), person)
            voices, faces, notices = _screened(system, checked, additions)
            has_voice = any(each.reference.has_voice for each in checked)
            notices += _other_names(
                connection, state, index, name, person if has_voice else None, voices
            )
        faults = [each for each in notices if each.code in _REFUSED]
        if faults and not force:
            causes = ". ".join(texts(faults))
            raise OddRecordingError(
                f"{causes}. Nothing was stored for {name!r}; --force overrides this", faults
            )
        with database.writing() as connection:
            state, created = tables.begin_change(connection), person is None
            layout, person = state.using(system), records.find_person(connection, name)
            stored = records.references_of(connection, layout, person)
            if [each.id for each in stored] != [each.id for each in checked]:
                continue
            if not (person or additions):
                return Enrolment(name, 0, 0, 0.0, 0, 0, False, (), ())
            person = person or records.add_person(connection, name)
            records.add_consent(connection, person, consent)
            for new in (*voices, *faces):
                records.add_reference(
                    connection, system, layout, person, new, digest(new, additions)
                )
            if voices:
                connection.execute(
                    delete(tables.vectors).where(tables.vectors.c.speaker == person.id)
                )
                add_vectors(connection, state.revision, system, layout, [person])
            outcome = f"{len(voices) + len(faces)} added" + (", forced" if faults else "")
            records.add_event(connection, actor, "enroll", person, outcome)
            (now,) = records.describe(connection, layout, only=person)
        if not now.recordings:
            notices.append(notice("no_voice_enrolled", speaker=name))
        return Enrolment(
            speaker=name,
            added=len(voices),
            recordings=now.recordings,
            speech_seconds=now.speech_seconds,
            faces_added=len(faces),
            faces=now.faces,
            created=created,
            consent=now.consent,
            notices=tuple(notices),
        )


def digest(extraction: Extraction, additions: Additions) -> str:
    """Hash a file's content and selection, or else the audio fingerprint."""
    source = additions[extraction]
    return (
        source.digest()
        if source
        else hashlib.sha256(extraction.audio_fingerprint.tobytes()).hexdigest()
    )


def _screened(
    system: System, stored: Sequence[Stored], additions: Additions
) -> tuple[list[Extraction], list[Extraction], list[Notice]]:
    """Return the voices and the faces that are no repeats, and the notices on them all."""
    known_voices = [each.reference for each in stored if each.reference.has_voice]
    known_faces = [each.reference.face for each in stored if each.reference.face]
    voices, notices = checks.without_repeats(
        [new for new in additions if new.voiceprint.has_voice],
        [each.audio_fingerprint for each in stored],
    )
    for voice in voices:
        notices += checks.recording_notices(system, voice)
    notices += checks.mismatched_enrolments(system, voices, known_voices, limit=_MISMATCH_LOG10_LR)
    photos = {new.voiceprint.face: new for new in additions if new.voiceprint.face}
    faces, on_faces = screen_faces(system.faces, list(photos), known_faces)
    return voices, [photos[face] for face in faces], notices + on_faces


def _other_names(
    connection: Connection,
    state: State,
    index: SpeakerIndex,
    name: str,
    person: Person | None,
    voices: Sequence[Extraction],
) -> Iterator[Notice]:
    """Report audio that is stored under another name, and a voice that seems to be.

    Neither notice says which name, as a key that may only enrol must not learn it.
    """
    own, named = [person.id] if person else [], 0
    for voice in voices:
        search = index.search(connection, state, voice.voiceprint, _OTHERS_SCORED, without=own)
        nearest = [
            each for other, _ in search.ranked[:_OTHERS_MATCHED] for each in other.recordings
        ]
        if records.holds_audio(nearest, voice):
            yield notice("enrolled_as_other", name=voice.name)
        else:
            named += search.found
    if named > len(voices) / 2:
        yield notice("sounds_like_other", speaker=name)


def read_listed(corpus: FilePath) -> dict[str, CorpusSpeaker]:
    """Read a corpus by speaker, with a manifest's `consent` column if it has one."""
    entries, path = read_corpus(corpus), Path(corpus)
    manifest = path / "manifest.csv" if path.is_dir() else path
    consents = [""] * len(entries)
    if manifest.is_file() and manifest.name != "wav.scp":
        table = read_table(manifest, known=["path", "speaker", "consent"])
        consents = table.texts("consent") if "consent" in table else consents
    listed: dict[str, CorpusSpeaker] = defaultdict(CorpusSpeaker)
    for entry, consent in zip(entries, consents, strict=True):
        try:
            speaker = listed[checked_text(entry.speaker)]
            speaker.consent.extend(consent_list(consent or None))
            speaker.sources.extend(_apart(entry.source))
        except InputError as error:
            raise InputError(f"{corpus}: {entry.source}: {error}") from None
    return dict(listed)


def consent_list(consent: str | None) -> list[str]:
    return [] if consent is None else [checked_text(consent, "consent reference")]


def extract_new(
    database: Database,
    system: System,
    layout: SystemLabels,
    listed: Mapping[str, CorpusSpeaker],
    *,
    count_voices: bool,
    jobs: Workers,
    progress: Progress,
) -> Iterator[tuple[str, Additions, list[str]]]:
    """Yield each name, its files that are not stored yet, and why any of them cannot be used."""
    with database.reading() as connection:
        known = records.known_digests(connection, layout)
    new = {}
    for name, speaker in listed.items():
        key, digests = known.get(name, (b"", set()))
        new[name] = [
            source
            for source in speaker.sources
            if not digests or keyed_digest(key, source.digest()) not in digests
        ]
    work = partial(extract_or_explain, system.extractor, count_voices)
    every_source = [source for sources in new.values() for source in sources]
    results = map_in_workers(work, every_source, jobs=jobs, stage="Enrolling", progress=progress)
    for name, sources in new.items():
        found = list(zip(islice(results, len(sources)), sources, strict=True))
        additions: Additions = {new: file for new, file in found if isinstance(new, Extraction)}
        yield name, additions, [cause for cause, _ in found if isinstance(cause, str)]


def extract_or_explain(
    extractor: Extractor, count_voices: bool, source: Source
) -> Extraction | str:
    """Return the cause in place of raising it, since a batch goes on after a bad file."""
    try:
        return extract(extractor, source, count_voices=count_voices).require_evidence()
    except (InputError, TooLittleSpeechError) as error:
        return str(error)


def enroll_listed(
    database: Database,
    index: SpeakerIndex,
    listed: Mapping[str, CorpusSpeaker],
    *,
    consent: Sequence[str],
    force: bool,
    jobs: Workers,
    progress: Progress,
    actor: str | None,
) -> CorpusEnrolment:
    system, added, already = index.system, 0, 0
    refused: list[str] = []
    notices: list[Notice] = []
    with database.reading() as connection:
        layout = tables.read_state(connection).using(system)
    for name, additions, faults in extract_new(
        database, system, layout, listed, count_voices=True, jobs=jobs, progress=progress
    ):
        refused += faults
        already += len(listed[name].sources) - len(additions) - len(faults)
        forms = listed[name].consent or consent
        if not additions and not (forms and _lacks_consent(database, name, forms)):
            continue
        try:
            done = enroll(database, index, name, additions, consent=forms, force=force, actor=actor)
        except OddRecordingError as error:
            refused.append(str(error))
        else:
            new = done.added + done.faces_added
            added, already = added + new, already + len(additions) - new
            notices += done.notices
    with database.reading() as connection:
        count = records.count_people(connection)
    return CorpusEnrolment(added, already, count, tuple(refused), tuple(notices))


def _lacks_consent(database: Database, name: str, consent: Sequence[str]) -> bool:
    with database.reading() as connection:
        person = records.find_person(connection, name)
    return person is not None and not set(consent) <= set(person.consent)


def _apart(source: Source) -> list[Source]:
    """Split `FILE@face=IMAGE` into the recording and the image."""
    if source.face is None:
        return [source]
    photo = Source(str(source.face), source.face)
    if not photo.is_photo():
        load_photo(source.face)  # This raises. The file would otherwise be enrolled as a voice.
    selectors = tuple(selector for selector in source.selectors if not isinstance(selector, Face))
    return [replace(source, selectors=selectors), photo]
