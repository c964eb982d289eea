"""Deciding a claim to be an enrolled speaker, by voice, any face and any spoken challenge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from voxfuse.errors import InputError
from voxfuse.faces import FACE, screen_faces
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.audio_fingerprint import is_replay
from voxfuse.features.speech.alignment import require_aligner, says_digits
from voxfuse.io.photo import PhotoLike
from voxfuse.matchers.base import Pairs
from voxfuse.notices import Notice, notice
from voxfuse.store.cohort import Cohort, load_cohort
from voxfuse.store.db import challenges, records, replays, tables
from voxfuse.store.db.attempts import AttemptLimit, unknown_name_id
from voxfuse.store.db.database import Database
from voxfuse.store.db.records import ENOUGH_RECORDINGS, ENOUGH_SPEECH_S, Person
from voxfuse.store.errors import ChallengeError, LockedError
from voxfuse.store.extraction import extract
from voxfuse.store.results import Advice, Reason, Verification
from voxfuse.store.thresholds import checked_far, overconfidence, unbounded_voice, verify_threshold
from voxfuse.system import checks
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint

_NEAR_MISS_LOG10_LR, _NEAR_MISS_GAP = -0.3, 2.0
"""A near miss has a higher ratio than the first, and is less than the second short."""
_SHORT_PROBE_S, _NOISY_DB = 4.0, 15.0
_WORDING: dict[Reason | Advice, str] = {
    "accepted": "The voice matches.",
    "near_miss": "Not sure enough: this may be the enrolled voice, but the evidence is too weak.",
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


def voice_threshold(threshold: float, *, trusted_camera: bool) -> float:
    """Return the log10 LR that the voice must reach by itself, whatever a face adds.

    An impostor may hold up a picture. Only from a trusted camera may a face supply up to half of
    the evidence, and even then it never makes up for a voice that is against.
    """
    return min(threshold, threshold / 2) if trusted_camera else threshold


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One attempt to pass as a named speaker, with the arguments of `Store.verify`."""

    name: str
    far: float | None
    threshold: float | None
    trusted_camera: bool
    challenge: str | None
    remember: bool
    limit: AttemptLimit | None
    actor: str | None
    discreet: bool
    """Whether no answer or error may tell what is enrolled under the name."""

    def claimant(self, connection: Connection) -> Person | None:
        find = records.find_person if self.discreet else records.require_person
        return find(connection, self.name)

    def admit(self, database: Database, system: System) -> str | None:
        """Refuse a bad claim before any audio is analysed, and return any digits to be said."""
        verify_threshold(system, far=self.far, threshold=self.threshold)
        with database.reading() as connection:
            person = self.claimant(connection)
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

    def decide(
        self,
        database: Database,
        system: System,
        recording: Extractable,
        face: PhotoLike | None,
        digits: str | None,
    ) -> Verification | None:
        """Score and record the claim. A discreet one gets None if there is nothing to compare."""
        pieces: list[Sample] = []
        keep = pieces.append if digits else None
        probe = extract(system.extractor, recording, face=face, on_sample=keep).require_evidence()
        said = says_digits(pieces, digits) if digits else None
        with database.reading() as connection:
            layout, person = tables.read_state(connection).using(system), self.claimant(connection)
            stored = records.references_of(connection, layout, person)
            accepted = replays.accepted_probes(connection, person) if person else []
            model = records.pooled(system, stored)
            if not (comparable := model.comparable(probe.voiceprint)):
                if not self.discreet:
                    raise self._incomparable(probe)
                # Take about as long as for somebody who is enrolled.
                model = system.extractor.reference(probe.voiceprint)
            cohort, others = None, list[Voiceprint]()
            if self.threshold is None and model.has_voice and probe.voice:
                speaker_id = person.id if person else 0
                cohort, others = load_cohort(
                    connection, system, layout, speaker_id, model, probe.voice
                )
        result = self._scored(system, [model, *others], probe, cohort, said)
        if not comparable:
            is_replay([probe.audio_fingerprint], probe.audio_fingerprint[:, ::-1])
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
        cohort: Cohort | None,
        said: bool | None,
    ) -> Verification:
        """Return the result as it is unless the audio is a replay. The claimed model is first."""
        model, probe = models[0], extraction.voiceprint
        same_photo = model.shares_photo(probe)
        used = replace(probe, face=None) if same_photo else probe
        results = system.score(models, [used], Pairs.all(len(models), 1))
        total, unbounded = float(results.log10_lr[0]), float(results.unbounded_log10_lr[0])
        voice = float(results.voice_log10_lr[0]) if model.has_voice and probe.has_voice else None
        face = float(results.alone[FACE][0]) if model.face and used.face else None
        far = checked_far(system, self.far) if self.threshold is None else None
        needed = verify_threshold(system, far=far, threshold=self.threshold)
        score = voice
        if far and cohort:
            scores, raised = unbounded_voice(results), float(overconfidence(system, results)[0])
            score, needed = float(scores[0]), round(cohort.threshold(far, scores[1:], raised), 3)
        least = voice_threshold(needed, trusted_camera=self.trusted_camera and face is not None)

        reason: Reason = "accepted"
        if voice is None or score is None:
            reason = "no_voice"
        elif score < least or max(score + (face or 0), total) < needed:
            near = score > max(_NEAR_MISS_LOG10_LR, needed - _NEAR_MISS_GAP)
            reason = "other_face" if score >= needed else "near_miss" if near else "other_voice"
        else:  # A ratio at its bound then still reaches the threshold that is reported.
            needed, least = min(needed, total), min(least, voice)
        if said is False and voice is not None:
            reason = "wrong_words"
        advice = _advice(model, extraction) if reason == "near_miss" else ()
        notices = tuple(_notices(system, self.name, model, extraction))
        return Verification(
            speaker=self.name,
            accepted=reason == "accepted",
            reason=reason,
            advice=advice,
            explanation=" ".join([_WORDING[reason], *(_WORDING[code] for code in advice)]),
            log10_lr=total,
            unbounded_log10_lr=unbounded,
            threshold=needed,
            far=far,
            voice_log10_lr=voice,
            voice_threshold=least,
            face_log10_lr=face,
            same_audio=False,
            same_photo=same_photo,
            words_checked=said is not None,
            speech_seconds=extraction.quality.speech_seconds,
            system=system.name,
            fingerprint=system.fingerprints.calibration,
            notices=notices,
        )

    def _incomparable(self, probe: Extraction) -> InputError:
        if probe.voice:
            return InputError(f"{self.name!r} has only a face enrolled; enrol their voice too")
        if probe.quality.seconds:
            probe.require_voice()
        return InputError(
            f"{probe.name}: is a face without a voice, and {self.name!r} has no face enrolled"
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


def _as_replay(result: Verification) -> Verification:
    worded = replace(result, advice=(), explanation=_WORDING["replay"])
    return replace(worded, accepted=False, reason="replay", same_audio=True)


def _advice(model: Voiceprint, probe: Extraction) -> tuple[Advice, ...]:
    quality, enrolled = probe.quality, model.condition
    helps: dict[Advice, bool] = {
        "speak_longer": quality.speech_seconds < _SHORT_PROBE_S,
        "less_noise": quality.snr_db < _NOISY_DB,
        "lower_level": quality.is_clipped,
        "enrol_more": enrolled.files < ENOUGH_RECORDINGS
        or enrolled.speech_seconds < ENOUGH_SPEECH_S,
    }
    return tuple(code for code, applies in helps.items() if applies) or ("try_again",)


def _notices(
    system: System, speaker: str, model: Voiceprint, probe: Extraction
) -> Iterator[Notice]:
    yield from checks.recording_notices(system, probe)
    if probe.shortfall and probe.quality.seconds:
        yield probe.shortfall
    if not (model.has_voice and probe.voice):
        yield notice("face_never_accepted")
    if probe.photo_name and not model.face:
        yield notice("no_face_enrolled", name=probe.photo_name, speaker=speaker)
    elif model.shares_photo(probe.voiceprint):
        yield notice("enrolled_photo", name=probe.photo_name)
    elif probe.voiceprint.face:
        yield from screen_faces(system.faces, [probe.voiceprint.face])[1]
