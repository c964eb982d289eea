"""The speaker store: the one object that the library, the command line and a service all call."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self, TypeVar, cast

from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.io.photo import PhotoLike, load_photos
from voxfuse.io.recording import Recording
from voxfuse.io.source import RecordingLike
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers
from voxfuse.store import audit, batches, enrolment, identify, records, reenroll, results, verify
from voxfuse.store.attempts import AttemptLimit, forget_failures
from voxfuse.store.database import Database
from voxfuse.store.decisions import verify_threshold
from voxfuse.store.errors import ConflictError, SystemChangedError
from voxfuse.store.extraction import apart, extract
from voxfuse.store.location import Location
from voxfuse.store.names import checked_text
from voxfuse.store.shortlist import SIZE, Shortlist
from voxfuse.store.state import State, begin_change, initialise, load_system, read_state
from voxfuse.store.verify import Claim
from voxfuse.system.system import System
from voxfuse.types import Progress, no_progress

Result = TypeVar("Result")


class Store:
    """Enrolled speakers, in a SQLite file or at a `postgresql://` URL.

    It is safe to share between threads, and sees at once what other processes write. A new store
    keeps a copy of `system`, by default that of `System.load()`; an existing one uses its copy,
    and refuses any other. An operation's `actor` goes into the audit table.
    """

    def __init__(
        self,
        location: FilePath | None = None,
        *,
        system: System | FilePath | None = None,
        create: bool = True,
    ) -> None:
        asked = None if system is None else System.load(system)
        self.database = Database(Location.parse(location))
        self._lock = threading.Lock()
        self._in_use = (asked, Shortlist(asked)) if asked else None

        def make(connection: Connection) -> None:
            chosen = asked or System.load()
            initialise(connection, chosen)
            self._in_use = (chosen, Shortlist(chosen))

        try:
            self.database.open(make if create else None)
            if asked and self.system is not asked:
                raise _other_system(self.database.location.name, self.system, asked)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @property
    def system(self) -> System:
        with self._reading() as (connection, state):
            return self._parts(connection, state)[0]

    def enroll(
        self,
        name: str,
        recordings: RecordingLike | list[RecordingLike],
        *,
        face: PhotoLike | list[PhotoLike] | None = None,
        consent: str | None = None,
        force: bool = False,
        actor: str | None = None,
    ) -> results.Enrolment:
        """Add recordings and faces to a new or known speaker: all of them, or on any error none.

        Repeats are left out. Unless forced, another voice, or two in one recording, raises
        `OddRecordingError`.
        """
        name, consents = checked_text(name), _consents(consent)
        listed = recordings if isinstance(recordings, list) else [recordings]
        given = [part for one in listed for part in apart(one)]
        given += map(Recording.of_face, load_photos(face))
        if not given:
            raise InputError("no recording was given")

        def work(system: System) -> results.Enrolment:
            heard = [extract(system.extractor, one, count_voices=True) for one in given]
            return enrolment.enroll(
                self.database, system, name, heard, consent=consents, force=force, actor=actor
            )

        return self._with_system(work)

    def enroll_corpus(
        self,
        corpus: FilePath | Mapping[str, batches.Listed],
        *,
        consent: str | None = None,
        force: bool = False,
        jobs: Workers = None,
        progress: Progress = no_progress,
        actor: str | None = None,
    ) -> results.CorpusEnrolment:
        """Enrol each speaker in a transaction of their own. A rerun skips what is stored."""
        return batches.enroll_listed(
            self.database,
            self.system,
            corpus if isinstance(corpus, Mapping) else batches.read_listed(corpus),
            consent=_consents(consent),
            force=force,
            jobs=jobs,
            progress=progress,
            actor=actor,
        )

    def verify(
        self,
        name: str,
        recording: RecordingLike,
        *,
        face: PhotoLike | None = None,
        far: float | None = None,
        threshold: float | None = None,
        limit: AttemptLimit | None = None,
        actor: str | None = None,
    ) -> results.Verification:
        """Accept at a false-accept rate of at most `far`, or from a log10 LR of `threshold`.

        With a `limit`, rejections are counted, and too many raise `LockedError`.
        """
        claim = Claim(checked_text(name), far, threshold, limit, actor, discreet=False)
        return cast("results.Verification", self._verify(claim, recording, face))

    def accepts(
        self,
        name: str,
        recording: RecordingLike,
        *,
        face: PhotoLike | None = None,
        far: float | None = None,
        threshold: float | None = None,
        limit: AttemptLimit | None = None,
        actor: str | None = None,
    ) -> bool:
        """The decision of `verify` alone. An unknown name fares just as an impostor does."""
        claim = Claim(checked_text(name), far, threshold, limit, actor, discreet=True)
        result = self._verify(claim, recording, face)
        return result is not None and result.accepted

    def identify(
        self,
        recording: RecordingLike,
        *,
        closed: bool = False,
        top: int = 5,
        actor: str | None = None,
    ) -> results.Identification:
        """Name the speaker, or nobody. With `closed`, the best match is named however poor."""
        if not 1 <= top <= SIZE:
            raise InputError(f"from 1 to {SIZE} candidates can be listed, not {top}")

        def work(system: System) -> results.Identification:
            heard = identify.voice_only(system, extract(system.extractor, recording))
            with self._reading(system) as (connection, state):
                shortlist = self._parts(connection, state)[1]
                ids, count = shortlist.nearest(connection, state, heard.voiceprint)
                ranked = identify.rank(connection, system, ids, heard)
                result = identify.identify(
                    connection, system, ranked, heard, enrolled=count, closed=closed, top=top
                )
            named = None if result.speaker is None else ranked[0][0].id
            self.record(actor, "identify", named, result.outcome)
            return result

        return self._with_system(work)

    def count(self) -> int:
        with self._reading() as (connection, _):
            return records.count_people(connection)

    def speakers(
        self, *, offset: int = 0, limit: int | None = None, actor: str | None = None
    ) -> list[results.Speaker]:
        """In order of enrolment."""
        with self._reading() as (connection, state):
            found = records.describe(connection, state.space, offset=offset, limit=limit)
        self.record(actor, "list")
        return found

    def speaker(self, name: str, *, actor: str | None = None) -> results.Speaker:
        with self._reading() as (connection, state):
            person = records.require_person(connection, checked_text(name))
            (found,) = records.describe(connection, state.space, only=person)
        self.record(actor, "show", person.id)
        return found

    def export(self, name: str, *, actor: str | None = None) -> dict[str, Any]:
        """Return all that is held on a speaker, references included, as JSON values."""
        with self._reading() as (connection, state):
            person = records.require_person(connection, checked_text(name))
            (speaker,) = records.describe(connection, state.space, only=person)
            voices, faces = records.enrolled(connection, self._parts(connection, state)[0], person)
            events = audit.events(connection, person.id, None)
        self.record(actor, "export", person.id)
        return asdict(speaker) | {
            "references_fingerprint": state.space,
            "references": [one.to_json() for one in voices],
            "face_references": [one.to_json() for one in faces],
            "events": list(map(asdict, events)),
        }

    def remove(self, name: str, *, actor: str | None = None) -> results.Speaker:
        """Erase a speaker, and return what they were. Their audit events keep only a number."""
        name = checked_text(name)
        try:
            with self.database.writing() as connection:
                state = begin_change(connection)
                person = records.require_person(connection, name)
                (removed,) = records.describe(connection, state.space, only=person)
                records.delete_person(connection, state, person)
                self.database.rewrite_speakers(connection)
                audit.record(connection, actor, "remove", person.id)
        finally:
            # Also for an unknown name, whose removal may have been killed just before this.
            self.database.empty_log()
        with self._reading():
            return removed

    def unlock(self, name: str, *, actor: str | None = None) -> results.Speaker:
        """Forget a speaker's failed attempts."""
        with self.database.writing() as connection:
            state = begin_change(connection)
            person = records.require_person(connection, checked_text(name))
            forget_failures(connection, person.id)
            audit.record(connection, actor, "unlock", person.id)
            return records.describe(connection, state.space, only=person)[0]

    def record(
        self, actor: str | None, action: str, speaker_id: int | None = None, outcome: str = "done"
    ) -> None:
        """Add an event to the audit table."""
        with self.database.writing() as connection:
            audit.record(connection, actor, action, speaker_id, outcome)

    def audit(self, name: str | None = None, *, limit: int | None = None) -> list[results.Event]:
        """Return the latest `limit` events, of one speaker or of all, oldest first."""
        with self._reading() as (connection, _):
            if name is None:
                return audit.events(connection, None, limit)
            person = records.require_person(connection, checked_text(name))
            return audit.events(connection, person.id, limit)

    def reenroll(
        self,
        system: System | FilePath,
        corpus: FilePath | None = None,
        *,
        force: bool = False,
        jobs: Workers = None,
        progress: Progress = no_progress,
        actor: str | None = None,
    ) -> results.Reenrolment:
        """Move to another system. One that makes other references needs the audio again."""
        return reenroll.reenroll(
            self.database,
            System.load(system),
            None if corpus is None else batches.read_listed(corpus),
            force=force,
            jobs=jobs,
            progress=progress,
            actor=actor,
        )

    @contextmanager
    def _reading(self, system: System | None = None) -> Iterator[tuple[Connection, State]]:
        with self.database.reading() as connection:
            state, parts = read_state(connection), self._in_use
            if system and system.fingerprints.calibration != state.system:
                raise SystemChangedError
            if parts and parts[0].fingerprints.calibration == state.system:
                parts[1].forget_removed(connection, state)
            yield connection, state

    def _parts(self, connection: Connection, state: State) -> tuple[System, Shortlist]:
        with self._lock:
            if not self._in_use or self._in_use[0].fingerprints.calibration != state.system:
                system = load_system(connection, state.system)
                self._in_use = (system, Shortlist(system))
            return self._in_use

    def _with_system(self, work: Callable[[System], Result]) -> Result:
        try:
            return work(self.system)
        except SystemChangedError:
            return work(self.system)

    def _verify(
        self, claim: Claim, recording: RecordingLike, face: PhotoLike | None
    ) -> results.Verification | None:
        def work(system: System) -> results.Verification | None:
            least = verify_threshold(system.fusion.bounds, far=claim.far, threshold=claim.threshold)
            claim.admit(self.database)
            heard = extract(system.extractor, recording, face=face)
            with self._reading(system) as (connection, _):
                person = claim.claimant(connection)
                result = verify.verify(connection, system, person, heard, claim, least)
            claim.settle(self.database, person, result)
            return result

        return self._with_system(work)


def _consents(consent: str | None) -> list[str]:
    return [] if consent is None else [checked_text(consent, "consent reference")]


def _other_system(store: str, own: System, asked: System) -> ConflictError:
    same = own.fingerprints.references == asked.fingerprints.references
    return ConflictError(
        f"{store}: uses the system {own.name!r} ({own.fingerprints.calibration}), not "
        f"{asked.name!r} ({asked.fingerprints.calibration}). Leave out --system, or move the store "
        f"with `voxfuse speakers reenroll --system SYSTEM{'' if same else ' --manifest CORPUS'}`"
    )
