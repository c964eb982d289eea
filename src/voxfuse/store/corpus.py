"""Enrolling a whole corpus: a transaction for each speaker, and a rerun resumes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.scores.tables import read_table
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath
from voxfuse.notices import Notice, notice
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.store import erasure, faces
from voxfuse.store.db import records, tables
from voxfuse.store.db.database import Database
from voxfuse.store.db.encryption import keyed_digest
from voxfuse.store.db.records import checked_text
from voxfuse.store.db.tables import SystemLabels
from voxfuse.store.enroll import Additions, Enroller, consent_list, extract
from voxfuse.store.errors import DamagedSpeakerError, OddRecordingError
from voxfuse.store.results import CorpusEnrolment
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractor
from voxfuse.types import Progress


@dataclass(frozen=True)
class CorpusSpeaker:
    """What a corpus has for one speaker."""

    sources: list[Source] = field(default_factory=list)
    """Recordings and faces, apart."""
    consent: list[str] = field(default_factory=list)

    @property
    def recordings(self) -> list[Source]:
        return [source for source in self.sources if not source.is_photo()]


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
            speaker.sources.extend(faces.split_source(entry.source))
        except InputError as error:
            raise InputError(f"{corpus}: {entry.source}: {error}") from None
    return dict(listed)


def extract_new(
    database: Database,
    labels: SystemLabels,
    listed: Mapping[str, Sequence[Source]],
    work: Callable[[Source], Extraction | str],
    jobs: Workers,
    progress: Progress,
) -> Iterator[tuple[str, Additions, list[str]]]:
    """Yield each name, its files that are not stored yet, and why any of them cannot be used."""
    with database.reading() as connection:
        known = records.known_digests(connection, labels)
    new = {}
    for name, sources in listed.items():
        key, done = known.get(name, (b"", set()))
        new[name] = [
            one for one in sources if not done or keyed_digest(key, one.digest()) not in done
        ]
    every_source = [source for sources in new.values() for source in sources]
    results = map_in_workers(work, every_source, jobs=jobs, stage="Enrolling", progress=progress)
    for name, sources in new.items():
        found = list(zip(islice(results, len(sources)), sources, strict=True))
        additions = {new: file.digest() for new, file in found if isinstance(new, Extraction)}
        yield name, additions, [cause for cause, _ in found if isinstance(cause, str)]


def extract_or_explain(
    extractor: Extractor, count_voices: bool, source: Source
) -> Extraction | str:
    """Return the cause in place of raising it, since a batch goes on after a bad file."""
    try:
        return extract(extractor, source, count_voices=count_voices)
    except (InputError, TooLittleSpeechError) as error:
        return str(error)


def enroll_corpus(
    enroller: Enroller,
    listed: Mapping[str, CorpusSpeaker],
    consent: Sequence[str],
    jobs: Workers,
    progress: Progress,
) -> CorpusEnrolment:
    database, system, added, already = enroller.database, enroller.index.system, 0, 0
    refused, skipped, notices = list[str](), list[str](), list[Notice]()
    with database.reading() as connection:
        labels = tables.read_state(connection).using(system)
    sources = {name: speaker.sources for name, speaker in listed.items()}
    work = partial(extract_or_explain, system.extractor, True)
    for name, additions, faults in extract_new(database, labels, sources, work, jobs, progress):
        refused += faults
        already += len(sources[name]) - len(additions) - len(faults)
        forms = listed[name].consent or consent
        with database.reading() as connection:
            person = records.find_person(connection, name)
            was_erased = erasure.was_erased(connection, name, additions)
        if was_erased and not enroller.force:
            skipped.append(name)
            notices.append(notice("erased_speaker", speaker=name))
            continue
        if not additions and (person is None or set(forms) <= set(person.consent)):
            continue
        try:
            done = enroller.add(name, additions, forms)
        except (OddRecordingError, DamagedSpeakerError) as error:
            refused.append(str(error))
        else:
            new = done.added + done.faces_added
            added, already = added + new, already + len(additions) - new
            notices += done.notices
    with database.reading() as connection:
        count = records.count_people(connection)
    return CorpusEnrolment(added, already, count, tuple(refused), tuple(skipped), tuple(notices))
