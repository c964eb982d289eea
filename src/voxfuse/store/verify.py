"""Deciding a claim to be an enrolled speaker, by voice, any face and any spoken challenge."""

import math
from dataclasses import dataclass, replace
from typing import cast

from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.audio_fingerprint import is_replay
from voxfuse.features.speech.alignment import require_aligner, says_digits
from voxfuse.features.speech.detection import default_detector
from voxfuse.io.photo import PhotoLike
from voxfuse.io.source import as_recording
from voxfuse.matchers.base import Pairs
from voxfuse.store import faces
from voxfuse.store.cohort import ImpostorCohort, load_cohort, margin_log10
from voxfuse.store.db import challenges, records, replays, tables
from voxfuse.store.db.attempts import AttemptLimit, unknown_name_id
from voxfuse.store.db.database import Database
from voxfuse.store.db.records import Person
from voxfuse.store.decision import Evidence, checked_far, decide, verify_threshold
from voxfuse.store.errors import ChallengeError, DamagedSpeakerError, LockedError
from voxfuse.store.opening import OpenStore
from voxfuse.store.results import Advice, Reason, Verification, needs_speech
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint

_SHORT_PROBE_S = 4.0
_NOISY_DB = 15.0
_WORDING: dict[Reason | Advice, str] = {
    "accepted": "The voice matches.",
    "near_miss": "This may be the enrolled voice, but the evidence is too weak.",
    "other_voice": "The voice does not match.",
    "replay": "This recording was enrolled or accepted before. Make a new one.",
    "wrong_words": "The digits were not heard. Ask for new ones, and say only those, in English.",
    "other_face": "The voice matches, but the face counts against it.",
    "no_voice": "There are not two voices to compare, and a face alone is never accepted.",
    "speak_longer": "Speak for longer: two or three sentences.",
    "less_noise": "Move somewhere quieter, or closer to the microphone.",
    "lower_level": "The sound is distorted, so move back from the microphone.",
    "enrol_more": "Enrolling more recordings, best on different days, would help.",
    "try_again": "Try again in your usual voice, on the microphone that you enrolled with.",
}
_OUTCOMES = {"accepted": "accepted", "replay": "replay", "wrong_words": "wrong words"}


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

    def run(self, store: OpenStore, recording: Extractable) -> Verification | None:
        """Decide and record the claim. A discreet one gets None if there is nothing to compare."""
        if self.challenge is not None and isinstance(recording, Extraction):
            raise InputError(f"{recording.name}: a challenge needs the audio, not its extraction")
        digits = self._admit(store.database, store.index().system)
        recording = as_recording(recording)  # A second try must be able to read it again.
        return store.retrying(
            lambda index: self._try(store.database, index.system, recording, digits)
        )

    def _claimant(self, connection: Connection) -> Person | None:
        find = records.find_person if self.discreet else records.require_person
        return find(connection, self.name)

    def _admit(self, database: Database, system: System) -> str | None:
        """Refuse a bad claim before any audio is analysed, and return any digits to be said."""
        verify_threshold(system, far=self.far, threshold=self.threshold)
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

    def _try(
        self, database: Database, system: System, recording: Extractable, digits: str | None
    ) -> Verification | None:
        pieces: list[Sample] = []
        keep = pieces.append if digits else None
        probe = system.extractor.extract(
            recording, face=self.face, count_voices=True, confirm_speech=True, on_sample=keep
        ).require_evidence()
        heard = [default_detector().applied_to(piece) for piece in pieces]
        said = says_digits(heard, digits) if digits else None
        with database.reading() as connection:
            labels, person = tables.read_state(connection).using(system), self._claimant(connection)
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
                cohort, others = load_cohort(
                    connection, system, labels, speaker_id, model, probe.voice
                )
        result = self._scored(system, [model, *others], probe, cohort, said)
        if not comparable:
            _equalise_timing(probe)
            return self._settle(database, person, None, probe, [])
        # A discreet rejection must not take longer for a name that is in use.
        known = [*stored, *(accepted if result.accepted or not self.discreet else ())]
        if is_replay([each.audio_fingerprint for each in known], probe.audio_fingerprint):
            result = _as_replay(result)
        return self._settle(database, person, result, probe, [each.id for each in accepted])

    def _scored(
        self,
        system: System,
        models: list[Voiceprint],
        extraction: Extraction,
        cohort: ImpostorCohort | None,
        said: bool | None,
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
        evidence = faces.added_to(evidence, face, total)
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
        advice = _advice(model, extraction) if reason == "near_miss" else ()
        return Verification(
            speaker=self.name,
            accepted=reason == "accepted",
            reason=reason,
            advice=advice,
            explanation=" ".join([_WORDING[reason], *(_WORDING[code] for code in advice)]),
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

    def _settle(
        self,
        database: Database,
        person: Person | None,
        result: Verification | None,
        probe: Extraction,
        checked: list[int],
    ) -> Verification | None:
        """Record the attempt, under a lock, and allow for others that were settled meanwhile.

        If they used up the limit, the result is withheld. If one was this audio, it is a replay.
        """
        with database.writing() as connection:
            tables.lock_state(connection)
            lock = self._lock(connection, person)
            if person and result and result.accepted and not lock:
                since = replays.accepted_probes(connection, person, without=checked)
                if is_replay([each.audio_fingerprint for each in since], probe.audio_fingerprint):
                    result = _as_replay(result)
                elif self.remember and records.people_by_id(connection, [person.id]):
                    replays.remember(connection, person, probe.audio_fingerprint)
            if self.limit and not lock and not (result and result.accepted):
                self.limit.count_failure(connection, attempt_id(person, self.name))
            decided = _OUTCOMES.get(result.reason if result else "", "rejected")
            outcome = "locked" if lock else decided if person else "unknown speaker"
            records.add_event(connection, self.actor, "verify", person, outcome)
        if lock:
            raise lock
        return result

    def _lock(self, connection: Connection, person: Person | None) -> LockedError | None:
        wait = self.limit.wait(connection, attempt_id(person, self.name)) if self.limit else 0
        return LockedError(wait) if wait else None


def attempt_id(person: Person | None, name: str) -> int:
    """Return the id under which a name's failures and challenges are kept."""
    return person.id if person else unknown_name_id(name)


def _equalise_timing(probe: Extraction) -> None:
    """Spend the time of a search for a replay, so that an unknown name is not answered sooner."""
    is_replay([probe.audio_fingerprint], probe.audio_fingerprint[:, ::-1])


def _as_replay(result: Verification) -> Verification:
    why = _WORDING["replay"]
    return replace(
        result, accepted=False, reason="replay", advice=(), explanation=why, same_audio=True
    )


def _advice(model: Voiceprint, probe: Extraction) -> tuple[Advice, ...]:
    quality, enrolled = probe.quality, model.condition
    helps: dict[Advice, bool] = {
        "speak_longer": quality.speech_seconds < _SHORT_PROBE_S,
        "less_noise": quality.snr_db < _NOISY_DB,
        "lower_level": quality.is_clipped,
        "enrol_more": needs_speech(enrolled.files, enrolled.speech_seconds),
    }
    return tuple(code for code, applies in helps.items() if applies) or ("try_again",)
