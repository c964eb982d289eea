"""The speaker store: the one object that the library, the command line and a service all call."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self, TypeVar

from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.io.source import RecordingLike
from voxfuse.io.text import FilePath
from voxfuse.store import audit, batches, enrolment, matching, moving, records, results
from voxfuse.store.database import Database
from voxfuse.store.decisions import verify_threshold
from voxfuse.store.errors import ConflictError, SystemChangedError
from voxfuse.store.hearing import hear
from voxfuse.store.location import Location
from voxfuse.store.names import checked_text
from voxfuse.store.shortlist import SIZE, Shortlist
from voxfuse.store.state import State, begin_change, initialise, load_system, read_state
from voxfuse.system.system import System
from voxfuse.system.workers import Workers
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
        asked = None if system is None else _loaded(system)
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
        consent: str | None = None,
        force: bool = False,
        actor: str | None = None,
    ) -> results.Enrolment:
        """Add recordings to a new or known speaker: all of them, or on any error none.

        Repeated audio is left out. Unless forced, another voice raises `OddRecordingError`.
        """
        name, consents = checked_text(name), _consents(consent)
        given = recordings if isinstance(recordings, list) else [recordings]
        if not given:
            raise InputError("no recording was given")

        def work(system: System) -> results.Enrolment:
            heard = [hear(system.extractor, one) for one in given]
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
        far: float | None = None,
        threshold: float | None = None,
        actor: str | None = None,
    ) -> results.Verification:
        """Accept at a false-accept rate of at most `far`, or from a log10 LR of `threshold`."""
        name = checked_text(name)

        def work(system: System) -> results.Verification:
            least = verify_threshold(system.judge.bounds, far=far, threshold=threshold)
            with self._reading() as (connection, _):
                records.require_person(connection, name)
            heard = hear(system.extractor, recording)
            with self._reading(system) as (connection, _):
                person = records.require_person(connection, name)
                result = matching.verify(connection, system, person, heard, least)
            verdict = "accepted" if result.accepted else "rejected"
            self._record(actor, "verify", person.id, "replay" if result.same_audio else verdict)
            return result

        return self._with_system(work)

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
            heard = hear(system.extractor, recording)
            with self._reading(system) as (connection, state):
                shortlist = self._parts(connection, state)[1]
                ids, count = shortlist.nearest(connection, state, heard.voiceprint)
                ranked = matching.rank(connection, system, ids, heard)
                result = matching.identify(
                    connection, system, ranked, heard, enrolled=count, closed=closed, top=top
                )
            named = None if result.speaker is None else ranked[0][0].id
            self._record(actor, "identify", named, result.outcome)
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
        self._record(actor, "list")
        return found

    def speaker(self, name: str, *, actor: str | None = None) -> results.Speaker:
        with self._reading() as (connection, state):
            person = records.require_person(connection, checked_text(name))
            (found,) = records.describe(connection, state.space, only=person)
        self._record(actor, "show", person.id)
        return found

    def export(self, name: str, *, actor: str | None = None) -> dict[str, Any]:
        """Return all that is held on a speaker, references included, as JSON values."""
        with self._reading() as (connection, state):
            person = records.require_person(connection, checked_text(name))
            (speaker,) = records.describe(connection, state.space, only=person)
            (stored,) = records.load_references(connection, state.space, [person])
            events = audit.events(connection, person.id, None)
        self._record(actor, "export", person.id)
        return asdict(speaker) | {
            "references_fingerprint": state.space,
            "references": [one.to_json() for one in stored],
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
        return moving.reenroll(
            self.database,
            _loaded(system),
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

    def _record(
        self, actor: str | None, action: str, speaker_id: int | None = None, outcome: str = "done"
    ) -> None:
        with self.database.writing() as connection:
            audit.record(connection, actor, action, speaker_id, outcome)


def _loaded(system: System | FilePath) -> System:
    return system if isinstance(system, System) else System.load(system)


def _consents(consent: str | None) -> list[str]:
    return [] if consent is None else [checked_text(consent, "consent reference")]


def _other_system(store: str, own: System, asked: System) -> ConflictError:
    same = own.fingerprints.references == asked.fingerprints.references
    return ConflictError(
        f"{store}: uses the system {own.name!r} ({own.fingerprints.calibration}), not "
        f"{asked.name!r} ({asked.fingerprints.calibration}). Leave out --system, or move the store "
        f"with `voxfuse speakers reenroll --system SYSTEM{'' if same else ' --manifest CORPUS'}`"
    )
