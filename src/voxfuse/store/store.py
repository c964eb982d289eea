"""The speaker store: the one object that the library, the command line and a service all call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, Self, cast

from voxfuse.errors import InputError
from voxfuse.features.speech.alignment import require_aligner
from voxfuse.io.photo import PhotoLike, load_photos
from voxfuse.io.recording import one_or_more
from voxfuse.io.source import as_recording
from voxfuse.io.text import FilePath
from voxfuse.live.streams import LiveStream
from voxfuse.runtime.workers import Workers
from voxfuse.store import enroll as enrolment, erasure, faces, naming, results
from voxfuse.store.check import check
from voxfuse.store.claim_stream import ClaimStream
from voxfuse.store.corpus import CorpusSpeaker, enroll_corpus, read_listed
from voxfuse.store.db import challenges, records, replays, tables
from voxfuse.store.db.attempts import AttemptLimit, forget_failures
from voxfuse.store.db.database import Location
from voxfuse.store.db.records import Person, checked_text
from voxfuse.store.decision import checked_far
from voxfuse.store.errors import UnknownSpeakerError
from voxfuse.store.identify import SHORTLIST_SIZE, identify
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.opening import OpenStore
from voxfuse.store.reenroll import Move
from voxfuse.store.verify import Claim, attempt_id
from voxfuse.system.extractor import Extractable
from voxfuse.system.system import System
from voxfuse.types import Progress, no_progress


class Store:
    """Enrolled speakers, in a SQLite file or at a `postgresql://` URL.

    It can be shared between threads and used after a fork, and sees at once what other processes
    write. A recording is a path with any `@` selectors, a pair (samples, rate in Hz), or what
    `System.extract` returned. A face is an image's path or bytes. `actor` is for the audit table.

    Args:
        location: A path, a URL, or `:memory:` for a store that ends with this object. By default
            `$VOXFUSE_STORE`, else a file in the user's data folder.
        system: For a new store, which keeps a copy; by default that of `System.load()`. An existing
            store uses its copy, and refuses any other.
        create: Whether to make a store if there is none.

    Examples:
        >>> with Store("people.db") as store:
        ...     store.enroll("john", "examples/john-1.flac").recordings
        1
    """

    def __init__(
        self,
        location: FilePath | None = None,
        *,
        system: System | FilePath | None = None,
        create: bool = True,
    ) -> None:
        asked = None if system is None else System.load(system)
        self._open = OpenStore(Location.parse(location), asked, create=create)
        self.database = self._open.database

    def __repr__(self) -> str:
        return f"<Store at {self.database.location.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @property
    def system(self) -> System:
        """The system that the store uses now."""
        return self._open.index().system

    def enroll(
        self,
        name: str,
        recordings: Extractable | Iterable[Extractable],
        *,
        face: PhotoLike | Iterable[PhotoLike] | None = None,
        consent: str | None = None,
        force: bool = False,
        only_new: bool = False,
        only_new_voice: bool = False,
        actor: str | None = None,
    ) -> results.Enrolment:
        """Add recordings and faces to a new or known speaker: all of them, or on any error none.

        Repeats are left out. `consent` says where the speaker's consent is on file. Another voice,
        or audio that is stored under another name, raises `OddRecordingError` unless `force` is
        set. With `only_new_voice`, so does a new speaker who sounds like somebody who is enrolled.
        With `only_new`, a name in use raises `NameTakenError`.

        Examples:
            >>> files = ["examples/linda-1.flac", "examples/linda-1.flac@2-6"]
            >>> result = Store("repeats.db").enroll("linda", files, consent="form-17")
            >>> result.added, result.notices[0].code
            (1, 'repeat')
        """
        name, forms = checked_text(name), enrolment.consent_list(consent)
        given = [*map(as_recording, one_or_more(recordings))]
        given += load_photos(face)
        if not given:
            raise InputError("no recording was given")

        def work(index: SpeakerIndex) -> results.Enrolment:
            additions: enrolment.Additions = {}
            for recording in given:
                additions |= enrolment.extract_additions(index.system.extractor, recording)
            enroller = enrolment.Enroller(
                self.database, index, force, actor, only_new, only_new_voice
            )
            return enroller.add(name, additions, forms)

        return self._open.retrying(work)

    def enroll_corpus(
        self,
        corpus: FilePath | Mapping[str, CorpusSpeaker],
        *,
        consent: str | None = None,
        force: bool = False,
        jobs: Workers = None,
        progress: Progress = no_progress,
        actor: str | None = None,
    ) -> results.CorpusEnrolment:
        """Enrol each speaker of a corpus in a transaction of their own, as `enroll` does.

        A rerun skips what is stored and, without `force`, speakers who were removed. `consent` is
        for those to whom the manifest gives none. `jobs` is a number of processes, None for one per
        core, or a Dask scheduler's address.

        Examples:
            >>> with open("list.csv", "w") as file:
            ...     print("path,speaker", "examples/cori-1.flac,cori", sep="\\n", file=file)
            >>> [Store("corpus.db").enroll_corpus("list.csv").added for _ in range(2)]
            [1, 0]
        """
        enroller = enrolment.Enroller(self.database, self._open.index(), force, actor)
        listed = corpus if isinstance(corpus, Mapping) else read_listed(corpus)
        return enroll_corpus(enroller, listed, enrolment.consent_list(consent), jobs, progress)

    def challenge(self, name: str, *, actor: str | None = None) -> results.Challenge:
        """Issue random digits to be said in English, for one `verify` within two minutes.

        This stops recordings, but not a live clone of the voice. It needs the `align` extra. An
        unknown name gets a challenge too, so that the answer tells nothing.

        Examples:
            >>> store = Store("challenge.db")
            >>> _ = store.enroll("john", "examples/john-1.flac")
            >>> challenge = store.challenge("john")
            >>> store.verify("john", "examples/john-2.flac", challenge=challenge.id).reason
            'wrong_words'
        """
        name = checked_text(name)
        require_aligner()
        with self.database.writing() as connection:
            person = records.find_person(connection, name)
            records.add_event(connection, actor, "challenge", person)
            return challenges.issue(connection, attempt_id(person, name))

    def verify(
        self,
        name: str,
        recording: Extractable | Iterable[Extractable],
        *,
        face: PhotoLike | None = None,
        far: float | None = None,
        threshold: float | None = None,
        trusted_camera: bool = False,
        challenge: str | None = None,
        remember: bool = True,
        limit: AttemptLimit | None = None,
        actor: str | None = None,
    ) -> results.Verification:
        """Decide whether a recording is of the named speaker. Liveness is not checked.

        Args:
            recording: One, or a list of phrases that are pooled as one attempt.
            far: The share of same-sex impostors to accept at most; by default 0.01. The threshold
                for it is set from the recording's scores against others in the store.
            threshold: In place of `far`, a fixed least log10 LR to accept.
            trusted_camera: Whether the face is surely no picture, and may supply half the evidence.
            challenge: The id of a challenge, whose digits the recording must hold. One that is
                not valid raises `ChallengeError`.
            remember: Whether an accepted recording is to be rejected as a replay from now on.
            limit: With it, rejections are counted, and too many raise `LockedError`.

        Examples:
            >>> store = Store("verify.db")
            >>> _ = store.enroll("john", "examples/john-1.flac")
            >>> [store.verify("john", "examples/john-2.flac").reason for _ in range(2)]
            ['accepted', 'replay']
        """
        claim = Claim(
            name=checked_text(name),
            face=face,
            far=far,
            threshold=threshold,
            trusted_camera=trusted_camera,
            challenge=challenge,
            remember=remember,
            limit=limit,
            actor=actor,
            discreet=False,
        )
        return cast("results.Verification", claim.run(self._open, recording).result)

    def decision(
        self, name: str, recording: Extractable | Iterable[Extractable], **options: Any
    ) -> results.DecisionOnly:
        """Like `accepts`, but also give the advice that rests on the audio alone.

        Examples:
            >>> Store("people.db").decision("nobody", "examples/john-2.flac@0-3").advice
            ('speak_longer',)
        """
        claim = Claim(name=checked_text(name), discreet=True, **options)
        return claim.run(self._open, recording).decision()

    def accepts(
        self, name: str, recording: Extractable | Iterable[Extractable], **options: Any
    ) -> bool:
        """Return the decision of `verify` alone. An unknown name fares just as an impostor does.

        It takes the `options` of `verify`.

        Examples:
            >>> Store("people.db").accepts("nobody", "examples/john-2.flac")
            False
        """
        return self.decision(name, recording, **options).accepted

    def stream(
        self,
        rate: int,
        claim: str | None = None,
        *,
        far: float | None = None,
        threshold: float | None = None,
        challenge: str | None = None,
        remember: bool = True,
        limit: AttemptLimit | None = None,
        discreet: bool = False,
        actor: str | None = None,
    ) -> LiveStream:
        """Listen to live audio at `rate` Hz. The stream's `add` and `finish` return events.

        With a `claim`, they are `accepted` or `rejected`, once, and then `changed` whenever another
        voice takes over. It is one attempt, with the options of `verify`. A `discreet` stream tells
        no more than `accepts` does. Without one, a `speaker` event comes whenever the current voice
        or its name changes, and `far` is the share of strangers to name at most.

        Examples:
            >>> import soundfile
            >>> store = Store("stream.db")
            >>> _ = store.enroll("john", "examples/john-1.flac")
            >>> samples, rate = soundfile.read("examples/john-2.flac")
            >>> stream = store.stream(rate, claim="john")
            >>> [event.kind for event in stream.add(samples) + stream.finish()]
            ['accepted']
        """
        if claim is None:
            if threshold is not None or challenge is not None or limit or discreet:
                raise InputError("a threshold, a challenge, a limit and `discreet` need a claim")
            from voxfuse.store.naming_stream import naming_stream  # It loads much of SciPy.

            return naming_stream(rate, self._open, far, actor)
        attempt = Claim(
            name=checked_text(claim),
            far=far,
            threshold=threshold,
            challenge=challenge,
            remember=remember,
            limit=limit,
            actor=actor,
            discreet=discreet,
        )
        return ClaimStream(rate, self._open, attempt)

    def identify(
        self,
        recording: Extractable,
        *,
        closed: bool = False,
        top: int = 5,
        far: float | None = None,
        actor: str | None = None,
    ) -> results.Identification:
        """Name the speaker, or nobody, and list the `top` candidates, 32 at most.

        With `closed`, the best match is named however poor. Otherwise `far` is the share of
        strangers to name at most; by default 0.01.

        Examples:
            >>> store = Store("identify.db")
            >>> _ = store.enroll("john", "examples/john-1.flac")
            >>> store.identify("examples/linda-2.flac").outcome
            'unknown'
        """
        if not 1 <= top <= SHORTLIST_SIZE:
            raise InputError(f"from 1 to {SHORTLIST_SIZE} candidates can be listed, not {top}")
        recording = as_recording(recording)  # A second try must be able to read it again.

        def work(index: SpeakerIndex) -> results.Identification:
            extractor, rate = index.system.deciding.extractor, checked_far(index.system, far)
            found = extractor.extract(recording, count_voices=True, confirm_speech=True)
            probe = faces.for_search(found)
            with self._open.reading() as (connection, state):
                state.using(index.system)
                result, named = identify(
                    connection, state, index, probe, closed=closed, top=top, far=rate
                )
            self.record(actor, "identify", named, result.outcome)
            return result

        return self._open.retrying(work)

    def check(self, *, far: float | None = None, actor: str | None = None) -> results.StoreCheck:
        """Estimate the error rates at `far`, and list who is confusable or needs more speech.

        Examples:
            >>> store = Store("check.db")
            >>> _ = store.enroll("john", "examples/john-1.flac")
            >>> _ = store.enroll("johnny", "examples/john-2.flac")
            >>> [(pair.first, pair.second) for pair in store.check().confusable]
            [('john', 'johnny')]
        """
        with self._open.reading() as (connection, state):
            index = self._open.index_at(connection, state)
            result = check(connection, state, index, checked_far(index.system, far))
        self.record(actor, "check")
        return result

    def count(self) -> int:
        """Return how many speakers are enrolled."""
        with self._open.reading() as (connection, _):
            return records.count_people(connection)

    def speakers(
        self, *, offset: int = 0, limit: int | None = None, actor: str | None = None
    ) -> list[results.Speaker]:
        """List up to `limit` speakers in order of enrolment, passing over the first `offset`.

        Examples:
            >>> store = Store("list.db")
            >>> _ = store.enroll("cori", "examples/cori-1.flac", consent="form-3")
            >>> [speaker.name for speaker in store.speakers()], store.count()
            (['cori'], 1)
            >>> store.speaker("cori").consent, len(store.export("cori")["references"])
            (('form-3',), 1)
        """
        with self._open.reading() as (connection, state):
            found = records.describe(connection, state.current, offset=offset, limit=limit)
        self.record(actor, "list")
        return found

    def speaker(self, name: str, *, actor: str | None = None) -> results.Speaker:
        """Return one speaker's totals and consent, or raise `UnknownSpeakerError`."""
        with self._open.reading() as (connection, state):
            person = records.require_person(connection, name)
            (found,) = records.describe(connection, state.current, only=person)
        self.record(actor, "show", person)
        return found

    def export(self, name: str, *, actor: str | None = None) -> dict[str, Any]:
        """Return all that is held on a speaker, references included, as JSON values."""
        with self._open.reading() as (connection, state):
            person = records.require_person(connection, name)
            (speaker,) = records.describe(connection, state.current, only=person)
            system = self._open.index_at(connection, state).system
            stored = records.references_of(connection, state.current, person)
            probes = replays.accepted_probes(connection, person)
            events = records.events(connection, person)
        self.record(actor, "export", person)
        return asdict(speaker) | {
            "references_fingerprint": system.fingerprints.references,
            "matcher_fingerprints": state.current.matchers,
            "references": [each.to_json() for each in stored if each.reference.has_voice],
            "face_references": [each.to_json() for each in stored if each.reference.face],
            "accepted_probes": [
                {"created": probe.created, "signature": probe.audio_fingerprint.tolist()}
                for probe in probes
            ],
            "events": list(map(asdict, events)),
        }

    def remove(self, name: str, *, actor: str | None = None) -> results.Speaker:
        """Erase a speaker, and return what they were. Their audit events keep only a number.

        Examples:
            >>> store = Store("remove.db")
            >>> _ = store.enroll("cori", "examples/cori-1.flac")
            >>> store.unlock("cori").id, store.remove("cori", actor="me").id
            (1, 1)
            >>> [(event.action, event.speaker) for event in store.audit(limit=2)]
            [('unlock', None), ('remove', None)]
        """
        try:
            with self.database.writing() as connection:
                state = tables.begin_change(connection)
                person = records.require_person(connection, name)
                (removed,) = records.describe(connection, state.current, only=person)
                erasure.erase(connection, state, person)
                records.add_event(connection, actor, "remove", person)
        except UnknownSpeakerError:
            self.database.erase_deleted_speakers()  # An earlier removal may have stopped halfway.
            raise
        self.database.erase_deleted_speakers()
        with self._open.reading():  # This drops the speaker from the index in memory.
            return removed

    def rename(self, name: str, new_name: str, *, actor: str | None = None) -> results.Speaker:
        """Change a speaker's name. A name in use raises `NameTakenError`.

        They keep their number, events and failed attempts. Their open challenges end.

        Examples:
            >>> store = Store("rename.db")
            >>> _ = store.enroll("person1", "examples/cori-1.flac")
            >>> store.rename("person1", "Cori").name
            'Cori'
        """
        with self.database.writing() as connection:
            return naming.rename(connection, name, checked_text(new_name), actor)

    def merge(
        self, name: str, into: str, *, force: bool = False, actor: str | None = None
    ) -> results.Enrolment:
        """Give a speaker's recordings, faces and consent to another, and delete the first name.

        Repeats are left out. Accepted recordings and failed attempts move too. Another voice raises
        `OddRecordingError` unless `force` is set, as in `enroll`. A merge cannot be undone.

        Examples:
            >>> store = Store("merge.db")
            >>> _ = store.enroll("john", "examples/john-1.flac")
            >>> _ = store.enroll("johnny", "examples/john-2.flac")
            >>> store.merge("johnny", "john").recordings, store.count()
            (2, 1)
        """

        def work(index: SpeakerIndex) -> results.Enrolment:
            with self.database.writing() as connection:
                return naming.merge(connection, index.system, name, into, force, actor)

        return self._open.retrying(work)

    def unlock(self, name: str, *, actor: str | None = None) -> results.Speaker:
        """Forget a speaker's failed attempts."""
        with self.database.writing() as connection:
            state = tables.begin_change(connection)
            person = records.require_person(connection, name)
            forget_failures(connection, person.id)
            records.add_event(connection, actor, "unlock", person)
            return records.describe(connection, state.current, only=person)[0]

    def record(
        self, actor: str | None, action: str, person: Person | None = None, outcome: str = "done"
    ) -> None:
        """Add an event to the audit table."""
        with self.database.writing() as connection:
            records.add_event(connection, actor, action, person, outcome)

    def audit(
        self, name: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[results.Event]:
        """Return the latest `limit` events before the last `offset`, oldest first.

        With a `name`, they are only that speaker's.
        """
        with self._open.reading() as (connection, _):
            person = None if name is None else records.require_person(connection, name)
            return records.events(connection, person, limit, offset)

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
        """Move the store to another system. It stays in use meanwhile, and a rerun resumes.

        Args:
            corpus: The enrolled recordings, which a system with a new or changed matcher needs.
            force: Whether to take other or fewer recordings, and to drop faces that it cannot use.

        Examples:
            >>> Store("move.db").reenroll("default").speakers
            0
        """
        move = Move(self.database, System.load(system), force, jobs, progress, actor)
        return move.run(None if corpus is None else read_listed(corpus))
