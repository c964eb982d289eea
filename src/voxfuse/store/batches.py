"""Going through a corpus a speaker at a time, leaving out what the store already has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.corpus import read_corpus
from voxfuse.io.source import Source
from voxfuse.io.tables import read_table
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.store import records
from voxfuse.store.database import Database
from voxfuse.store.encryption import keyed_digest
from voxfuse.store.enrolment import enroll
from voxfuse.store.errors import OddRecordingError
from voxfuse.store.extraction import Extraction, extract_or_explain, sources_apart
from voxfuse.store.names import checked_text
from voxfuse.store.results import CorpusEnrolment
from voxfuse.system.system import System
from voxfuse.types import Progress


@dataclass(frozen=True)
class Listed:
    """What a corpus has for one speaker."""

    sources: list[Source] = field(default_factory=list)
    """Recordings and faces, apart."""
    consent: list[str] = field(default_factory=list)


def read_listed(corpus: FilePath) -> dict[str, Listed]:
    """Read a corpus by speaker, with a manifest's `consent` column if it has one."""
    entries, path = read_corpus(corpus), Path(corpus)
    manifest = path / "manifest.csv" if path.is_dir() else path
    consents = [""] * len(entries)
    if manifest.is_file() and manifest.name != "wav.scp":
        table = read_table(manifest, known=["path", "speaker", "consent"])
        consents = table.texts("consent") if "consent" in table else consents
    listed: dict[str, Listed] = defaultdict(Listed)
    for entry, consent in zip(entries, consents, strict=True):
        try:
            own = listed[checked_text(entry.speaker)]
            own.consent.extend([checked_text(consent, "consent reference")] if consent else [])
            own.sources.extend(sources_apart(entry.source))
        except InputError as error:
            raise InputError(f"{corpus}: {entry.source}: {error}") from None
    return dict(listed)


def extract_new(
    database: Database,
    system: System,
    listed: Mapping[str, Listed],
    *,
    count_voices: bool,
    jobs: Workers,
    progress: Progress,
) -> Iterator[tuple[str, list[Extraction], list[str]]]:
    """Yield each name with its recordings that are new to this system, and any faults."""
    with database.reading() as connection:
        known = records.known_digests(connection, system.fingerprints.references)
    new = {}
    for name, own in listed.items():
        key, digests = known.get(name, (b"", set()))
        new[name] = [
            source
            for source in own.sources
            if not digests or keyed_digest(key, source.digest()) not in digests
        ]
    sources = [source for own in new.values() for source in own]
    listen = partial(extract_or_explain, system.extractor, count_voices)
    results = map_in_workers(listen, sources, jobs=jobs, stage="Enrolling", progress=progress)
    for name, wanted in new.items():
        found = list(islice(results, len(wanted)))
        heard = [one for one in found if isinstance(one, Extraction)]
        yield name, heard, [one for one in found if isinstance(one, str)]


def enroll_listed(
    database: Database,
    system: System,
    listed: Mapping[str, Listed],
    *,
    consent: Sequence[str],
    force: bool,
    jobs: Workers,
    progress: Progress,
    actor: str | None,
) -> CorpusEnrolment:
    added = already = 0
    refused: list[str] = []
    warnings: list[str] = []
    for name, heard, faults in extract_new(
        database, system, listed, count_voices=True, jobs=jobs, progress=progress
    ):
        refused += faults
        already += len(listed[name].sources) - len(heard) - len(faults)
        given = listed[name].consent or consent
        if not heard and not (given and _lacks_consent(database, name, given)):
            continue
        try:
            done = enroll(database, system, name, heard, consent=given, force=force, actor=actor)
        except OddRecordingError as error:
            refused.append(str(error))
        else:
            new = done.added + done.faces_added
            added, already = added + new, already + len(heard) - new
            warnings += done.warnings
    with database.reading() as connection:
        count = records.count_people(connection)
    return CorpusEnrolment(added, already, count, tuple(refused), tuple(warnings))


def _lacks_consent(database: Database, name: str, consent: Sequence[str]) -> bool:
    with database.reading() as connection:
        person = records.find_person(connection, name)
    return person is not None and not set(consent) <= set(person.consent)
