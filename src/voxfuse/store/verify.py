"""Deciding a claim to be an enrolled speaker, by voice, any face and any spoken challenge."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import cast

from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.audio_fingerprint import is_replay
from voxfuse.features.speech.alignment import require_aligner, says_digits
from voxfuse.features.speech.detection import default_detector
from voxfuse.io.photo import PhotoLike
from voxfuse.io.recording import one_or_more
from voxfuse.io.source import as_recording
from voxfuse.matchers.base import Pairs
from voxfuse.runtime.threads import on_one_thread
from voxfuse.store import faces
from voxfuse.store.cohort import ImpostorCohort, choose_cohort, margin_log10
from voxfuse.store.db import challenges, records, replays, tables
from voxfuse.store.db.attempts import AttemptLimit, unknown_name_id, withdraw_failure
from voxfuse.store.db.database import Database
from voxfuse.store.db.records import Person, Stored
from voxfuse.store.db.replays import AcceptedProbe
from voxfuse.store.decision import Evidence, checked_far, decide, verify_threshold
from voxfuse.store.errors import ChallengeError, DamagedSpeakerError, LockedError
from voxfuse.store.index import SpeakerIndex
from voxfuse.store.opening import OpenStore
from voxfuse.store.results import (
    Advice,
    DecisionOnly,
    Reason,
    Verification,
    in_words,
    needs_speech,
)
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable, Extractor
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Ints

_SHORT_PROBE_S = 4.0
_NOISY_DB = 15.0
_OUTCOMES = {"accepted": "accepted", "replay": "replay", "wrong_words": "wrong words"}


@dataclass(frozen=True, eq=False)
class ScoredAttempt:
    """A claim that has been scored. It is final once `Claim.settle` has recorded it."""

    person: Person | None
    model: Voiceprint
    probe: Extraction
    """The phrases, pooled."""
    phrases: Sequence[Extraction]
    result: Verification | None
    """None for a discreet claim with nothing to compare."""
    audio_advice: tuple[Advice, ...]
    stored: Sequence[Stored]
    accepted_before: Sequence[AcceptedProbe]
    attempts_left: int | None = None

    @property
    def accepted(self) -> bool:
        return self.result is not None and self.result.accepted

    def decision(self) -> DecisionOnly:
        advice = () if self.accepted else self.audio_advice
        return DecisionOnly(self.accepted, advice, in_words(*advice), False, self.attempts_left)

    def unless_replay(self, known: Sequence[Stored | AcceptedProbe]) -> "ScoredAttempt":
        """Reject the attempt if any of its phrases repeats one of these recordings."""
        prints = [each.audio_fingerprint for each in known]
        if not (self.result and any(is_replay(prints, own) for own in self.audio_fingerprints)):
            return self
        why = in_words("replay")
        result = replace(self.result, accepted=False, reason="replay", advice=(), explanation=why)
        return replace(self, result=replace(result, same_audio=True))

    @property
    def audio_fingerprints(self) -> list[Ints]:
        return [phrase.audio_fingerprint for phrase in self.phrases]


@dataclass(frozen=True)
class OpenAttempt:
    """The rows that stand for a stream until it is settled, and stay if it never is."""

    event: int
    failure: int | None
    attempts_left: int | None = None


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One attempt to pass as a named speaker, with the arguments of `Store.verify`."""

    name: str
    discreet: bool
    """Whether no answer or error may tell what is enrolled under the name."""
    face: PhotoLike | None = None
    far: float | None = None
    threshold: float | None = None
    trusted_camera: bool = False
    challenge: str | None = None
    remember: bool = True
    limit: AttemptLimit | None = None
    actor: str | None = None

    def run(self, store: OpenStore, phrases: Extractable | Iterable[Extractable]) -> ScoredAttempt:
        """Decide and record the claim."""
        phrases = one_or_more(phrases)
        if not phrases:
            raise InputError("no recording was given")
        if self.challenge is not None and phrases[1:]:
            # Else one person could say the digits, and add a recording of another.
            raise InputError("the answer to a challenge must be one recording")
        if self.challenge is not None and isinstance(phrases[0], Extraction):
            raise InputError(f"{phrases[0].name}: a challenge needs the audio, not its extraction")
        digits = self.admit(store)
        phrases = [*map(as_recording, phrases)]  # A second try must be able to read them again.
        attempt = store.retrying(lambda index: self.listen(store.database, index, phrases, digits))
        return self.settle(store.database, attempt)

    def _claimant(self, connection: Connection) -> Person | None:
        find = records.find_person if self.discreet else records.require_person
        return find(connection, self.name)

    def admit(self, store: OpenStore) -> str | None:
        """Refuse a bad claim before any audio is analysed, and return any digits to be said."""
        database = store.database
        verify_threshold(store.index().system, far=self.far, threshold=self.threshold)
        with database.reading() as connection:
            person = self._claimant(connection)
            refusal: Exception | None = self._lock(connection, person)
        if not refusal and self.challenge is None:
            return None
        with database.writing() as connection:
            if not refusal and self.challenge is not None:
                require_aligner()
                speaker_id = attempt_id(person, self.name)
                if digits := challenges.spend(connection, self.challenge, speaker_id):
                    return digits
            outcome = "locked" if refusal else "no such challenge"
            records.add_event(connection, self.actor, "verify", person, outcome)
        raise refusal or ChallengeError(
            "the challenge has expired, was used already, or is not for this name; get a new one"
        )

    def listen(
        self,
        database: Database,
        index: SpeakerIndex,
        recordings: Sequence[Extractable],
        digits: str | None,
        *,
        in_stream: bool = False,
    ) -> ScoredAttempt:
        """Weigh phrases of one voice together. Nothing is recorded, and no replay is looked for."""
        system, pieces = index.system.deciding, list[Sample]()
        keep = pieces.append if digits else None
        phrases = [
            system.extractor.extract(
                one, face=face, count_voices=True, confirm_speech=True, on_sample=keep
            )
            for one, face in zip_longest(recordings, [self.face])
        ]
        heard = [default_detector().applied_to(piece) for piece in pieces]
        said = says_digits(heard, digits) if digits else None
        probe = _pooled(system.extractor, phrases)
        with database.reading() as connection:
            state = tables.read_state(connection)
            labels, person = state.using(system), self._claimant(connection)
            try:
                stored = records.references_of(connection, labels, person)
                accepted = replays.accepted_probes(connection, person) if person else []
            except DamagedSpeakerError:
                if not self.discreet:
                    raise
                stored, accepted = [], []
            model = records.pooled(system, stored)
            if not (comparable := model.comparable(probe.voiceprint)):
                if not self.discreet:
                    raise faces.incomparable(self.name, probe)
                # Take about as long as for somebody who is enrolled.
                model = system.extractor.reference(probe.voiceprint)
            cohort, others = None, list[Voiceprint]()
            if self.threshold is None and model.has_voice and probe.voice:
                speaker_id = person.id if person else 0
                cohort, ids = choose_cohort(
                    connection, system, labels, speaker_id, model, probe.voice
                )
                # A quicker answer would tell that the name, or its neighbour, is in use.
                reader = SpeakerIndex(index.system) if self.discreet else index
                others = [each.voice for each in reader.voices(connection, state, ids)]
        result = self._scored(system, [model, *others], probe, cohort, said, in_stream)
        advice = _audio_advice(probe, said)
        return ScoredAttempt(
            person, model, probe, phrases, result if comparable else None, advice, stored, accepted
        )

    def _scored(
        self,
        system: System,
        models: list[Voiceprint],
        extraction: Extraction,
        cohort: ImpostorCohort | None,
        said: bool | None,
        in_stream: bool,
    ) -> Verification:
        """Return the result as it is unless the audio is a replay. The claimed model is first."""
        model, probe = models[0], faces.unless_enrolled(models[0], extraction.voiceprint)
        results = system.score(models, [probe], Pairs.all(len(models), 1))
        total, face = float(results.log10_lr[0]), faces.log10_lr(results, model, probe)
        voice = float(results.voice_log10_lr[0]) if model.has_voice and probe.has_voice else None
        evidence = Evidence(-math.inf if voice is None else voice)
        if cohort:
            scores = system.unbounded_voice(results)
            evidence = cohort.evidence(scores[0], margin_log10(system, results)[0], scores[1:])
        evidence = faces.added_to(replace(evidence, in_stream=in_stream), face, total)
        far = checked_far(system, self.far)
        verdict = decide(
            evidence, far=far, threshold=self.threshold, trusted_camera=self.trusted_camera
        )
        needed, least = verdict.threshold, verdict.voice_threshold
        if verdict.accepted and voice is not None:
            # A ratio at its bound then still reaches the threshold that is reported.
            needed, least = min(needed, total), min(least, voice)
        by_voice = "wrong_words" if said is False else verdict.reason
        reason = cast("Reason", "no_voice" if voice is None else by_voice)
        advice: tuple[Advice, ...] = ()
        if reason == "near_miss":
            advice = _audio_advice(extraction, said)
            is_thin = needs_speech(model.condition.files, model.condition.speech_seconds)
            advice = (*advice, "enrol_more") if is_thin else advice or ("try_again",)
        return Verification(
            speaker=self.name,
            accepted=reason == "accepted",
            reason=reason,
            advice=advice,
            explanation=in_words(reason, *advice),
            log10_lr=total,
            unbounded_log10_lr=float(results.unbounded_log10_lr[0]),
            threshold=needed,
            far=far if self.threshold is None else None,
            voice_log10_lr=voice,
            voice_threshold=least,
            face_log10_lr=face,
            same_audio=False,
            same_photo=model.shares_photo(extraction.voiceprint),
            words_checked=said is not None,
            speech_seconds=extraction.quality.speech_seconds,
            system=system.name,
            fingerprint=system.fingerprints.calibration,
            notices=(
                *checks.recording_notices(system, extraction),
                *faces.claim_notices(system, self.name, model, extraction),
            ),
        )

    def begin(self, database: Database) -> OpenAttempt:
        """Count a stream as failed until it is settled, so that hanging up gains nothing."""
        with database.reading() as connection:
            person = self._claimant(connection)
        return self._counted(database, person, None, lambda _: "unfinished")

    @on_one_thread
    def settle(
        self, database: Database, attempt: ScoredAttempt, opened: OpenAttempt | None = None
    ) -> ScoredAttempt:
        """Look for a replay, record the attempt, and allow for others that were settled meanwhile.

        If they used up the limit, the result is withheld. If one was this audio, it is a replay.
        """
        person, before = attempt.person, attempt.accepted_before
        if attempt.result is None:
            _equalise_timing(attempt.audio_fingerprints)
        # A discreet rejection must not take longer for a name that is in use.
        is_quiet = self.discreet and not attempt.accepted
        attempt = attempt.unless_replay([*attempt.stored, *(() if is_quiet else before)])

        def conclude(connection: Connection) -> str:
            nonlocal attempt
            if not person:
                return "unknown speaker"
            if attempt.accepted:
                since = replays.accepted_probes(connection, person, without=[e.id for e in before])
                if (attempt := attempt.unless_replay(since)).accepted:
                    self.keep(connection, person, attempt.audio_fingerprints)
            return _OUTCOMES.get(attempt.result.reason if attempt.result else "", "rejected")

        left = self._counted(database, person, opened, conclude).attempts_left
        result = attempt.result and replace(attempt.result, attempts_left=left)
        return replace(attempt, result=result, attempts_left=left)

    def settle_without_voice(self, database: Database, opened: OpenAttempt | None) -> None:
        """Record a stream that ended in too little speech, or in a mix."""
        with database.writing() as connection:
            person = records.find_person(connection, self.name)
            self._audit(connection, person, "no single voice", opened)

    def _counted(
        self,
        database: Database,
        person: Person | None,
        opened: OpenAttempt | None,
        conclude: Callable[[Connection], str],
    ) -> OpenAttempt:
        """Record the outcome that `conclude` gives, in place of `opened`, or raise a lock."""
        with database.writing() as connection:
            tables.lock_state(connection)
            if opened and opened.failure is not None:
                withdraw_failure(connection, opened.failure)
            lock = self._lock(connection, person)
            outcome = "locked" if lock else conclude(connection)
            event = self._audit(connection, person, outcome, opened)
            if not lock:
                if outcome == "accepted" or not self.limit:
                    return OpenAttempt(event, None)
                speaker_id = attempt_id(person, self.name)
                failure = self.limit.count_failure(connection, speaker_id)
                return OpenAttempt(event, failure, self.limit.left(connection, speaker_id))
        raise lock

    def _audit(
        self,
        connection: Connection,
        person: Person | None,
        outcome: str,
        opened: OpenAttempt | None,
    ) -> int:
        if not opened:
            return records.add_event(connection, self.actor, "verify", person, outcome)
        records.set_outcome(connection, opened.event, outcome)
        return opened.event

    def keep(self, connection: Connection, person: Person, fingerprints: Sequence[Ints]) -> None:
        """Remember accepted audio, so that it cannot pass again."""
        if self.remember and records.people_by_id(connection, [person.id]):
            for fingerprint in fingerprints:
                replays.remember(connection, person, fingerprint)

    def _lock(self, connection: Connection, person: Person | None) -> LockedError | None:
        wait = self.limit.wait(connection, attempt_id(person, self.name)) if self.limit else 0
        return LockedError(wait) if wait else None


def attempt_id(person: Person | None, name: str) -> int:
    """Return the id under which a name's failures and challenges are kept."""
    return person.id if person else unknown_name_id(name)


def _pooled(extractor: Extractor, phrases: Sequence[Extraction]) -> Extraction:
    """Join phrases as one recording, without those that are repeats or hold too little speech."""
    voiced, repeats = checks.without_repeats([one for one in phrases if one.voice])
    if len(phrases) == 1 or not voiced:
        return phrases[0].require_evidence()
    whole = extractor.accumulator().extend(voiced).result()
    unvoiced = [one for one in phrases if one.shortfall]
    return replace(
        whole,
        name=" + ".join(one.name for one in voiced),
        voiceprint=extractor.join([one.voiceprint for one in (*voiced, *unvoiced)]),
        notices=(*whole.notices, *repeats, *filter(None, (one.shortfall for one in unvoiced))),
    )


def _equalise_timing(fingerprints: Sequence[Ints]) -> None:
    """Spend the time of a search for a replay, so that an unknown name is not answered sooner."""
    for fingerprint in fingerprints:
        is_replay([fingerprint], fingerprint[:, ::-1])


def _audio_advice(probe: Extraction, said: bool | None) -> tuple[Advice, ...]:
    """Return what would help, by the audio alone. A challenge allows no more than its digits."""
    helps: dict[Advice, bool] = {
        "speak_longer": probe.quality.speech_seconds < _SHORT_PROBE_S and said is None,
        "less_noise": probe.quality.snr_db < _NOISY_DB,
        "lower_level": probe.quality.is_clipped,
    }
    return tuple(code for code, applies in helps.items() if applies)
