"""What each endpoint does, once its key and its fields have been checked."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from voxfuse.diarization.result import Diarization
from voxfuse.errors import InputError
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.features.speech.alignment import has_aligner
from voxfuse.io.photo import Photo, read_photo
from voxfuse.io.recording import Recording
from voxfuse.io.source import read_recording
from voxfuse.live.speakers import SpeakerStream
from voxfuse.live.streams import LiveStream
from voxfuse.notices import Notice, WithWarnings
from voxfuse.server import forms
from voxfuse.server.errors import HttpError
from voxfuse.server.keys import Key
from voxfuse.server.policy import Policy, Scope
from voxfuse.store import results
from voxfuse.store.db.attempts import AttemptLimit
from voxfuse.store.store import Store
from voxfuse.system.comparison import Comparison
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable
from voxfuse.tasks import diarization, embedding
from voxfuse.types import Hertz, Seconds


@dataclass(frozen=True)
class ApiCall:
    store: Store
    policy: Policy
    key: Key

    @property
    def actor(self) -> str:
        return f"key {self.key.name}"

    @property
    def limit(self) -> AttemptLimit:
        return AttemptLimit(self.policy.max_failures, 60 * self.policy.failure_minutes)

    def recording(self, upload: forms.Upload) -> Recording:
        """Decode the selected track, channel and time."""
        selection = upload.selection
        return read_recording(
            upload.file,
            upload.name,
            max_seconds=self.policy.max_seconds,
            track=selection.track - 1 if selection.track else None,
            channel=selection.channel - 1 if selection.channel else None,
            spans=[selection.span],
        )

    def voice(
        self, upload: forms.Upload, decoded: Recording | None = None
    ) -> Recording | Extraction:
        """Return the upload's recording, or the voice that is selected from it."""
        recording, voice = decoded or self.recording(upload), upload.selection.voice
        return self.store.system.extract(recording, voice=voice) if voice else recording


@dataclass(frozen=True)
class Contour:
    name: str
    start: Seconds
    step: Seconds
    f0: list[Hertz | None]
    """In hertz; null where unvoiced."""


@dataclass(frozen=True)
class Compared(Comparison):
    """The fields of `voxfuse compare --json`, and any contours that were asked for."""

    contours: tuple[Contour, ...] = ()


@dataclass(frozen=True)
class Embedded(WithWarnings):
    """One entry for each upload, in their order."""

    names: tuple[str, ...]
    vectors: list[list[float]]
    """Of unit length. Two are compared by their dot product, and only within one `space`."""
    space: str
    system: str
    speech_seconds: tuple[Seconds, ...]
    warnings: tuple[str, ...] = field(default=(), init=False)
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class Lock:
    speaker_id: int
    seconds: int
    """Until they may try again."""


@dataclass(frozen=True)
class SpeakerPage:
    total: int
    speakers: list[results.Speaker]


@dataclass(frozen=True)
class Access:
    key: str
    scopes: list[Scope]
    max_megabytes: int
    max_seconds: int
    max_files: int
    challenge: Literal["unavailable", "optional", "required"]


def access(call: ApiCall, form: forms.Nothing) -> Access:
    """What this key may do, and the limits on uploads."""
    policy = call.policy
    offered: Literal["optional", "required"] = (
        "required" if policy.require_challenge else "optional"
    )
    return Access(
        key=call.key.name,
        scopes=list(filter(call.key.allows, Scope)),
        max_megabytes=policy.max_megabytes,
        max_seconds=policy.max_seconds,
        max_files=forms.MAX_FILES,
        challenge=offered if has_aligner() else "unavailable",
    )


def compare(call: ApiCall, form: forms.Compare) -> Compared:
    """Is this the same speaker? Only an audit event is stored."""
    uploads = [*form.known, form.questioned]
    recordings = [*map(call.recording, uploads)]
    *known, questioned = voices = [*map(call.voice, uploads, recordings)]
    result = call.store.system.compare(
        [*known],
        questioned,
        known_face=[*map(_photo, form.known_face)],
        questioned_face=_photo(form.questioned_face) if form.questioned_face else None,
    )
    call.store.record(call.actor, "compare")
    contours = tuple(map(_contour, recordings, voices)) if form.contours else ()
    given = {one.name: getattr(result, one.name) for one in fields(result) if one.init}
    return Compared(**given, contours=contours)


def diarize(call: ApiCall, form: forms.Diarize) -> Diarization:
    """Who speaks when? Only an audit event is stored."""
    if form.audio.selection.voice:
        raise InputError("the request: voice: diarize finds the voices, so it takes none")
    if form.identify and not call.key.allows(Scope.IDENTIFY):
        raise HttpError(403, "forbidden", "naming the voices needs a key with the scope `identify`")
    result = diarization.diarize(
        call.recording(form.audio),
        speakers=form.speakers,
        system=call.store.system,
        store=call.store if form.identify else None,
        actor=call.actor,
        jobs=1,
    )
    call.store.record(call.actor, "diarize")
    return result


def embed(call: ApiCall, form: forms.Embed) -> Embedded:
    """Give a vector for each recording, for a vector database: all of them, or an error."""
    system = call.store.system
    cues = [system.search_matcher] if system.search_matcher else []
    extractions = [
        system.extract(
            call.recording(upload), cues=cues, voice=upload.selection.voice
        ).require_voice()
        for upload in form.audio
    ]
    result = embedding.embed([*extractions], system=system, jobs=1)
    call.store.record(call.actor, "embed")
    return Embedded(
        names=result.names,
        vectors=result.vectors.tolist(),
        space=result.space,
        system=result.system,
        speech_seconds=result.speech_seconds,
        notices=result.notices,
    )


def enroll(call: ApiCall, form: forms.Enroll) -> results.Enrolment:
    """Add a speaker, or more recordings and faces to one: all of them, or none."""
    return call.store.enroll(
        form.name,
        [*map(call.voice, form.audio)],
        face=[*map(_photo, form.face)],
        consent=form.consent,
        only_new=form.only_new,
        force=form.force,
        actor=call.actor,
    )


def challenge(call: ApiCall, form: forms.Named) -> results.Challenge:
    """Issue random digits, which the speaker says in English for one `verify` within `seconds`.

    This stops recordings, but not a live clone. An unknown name gets digits too.
    """
    return call.store.challenge(form.name, actor=call.actor)


def verify(call: ApiCall, form: forms.Verify) -> results.Verification | results.DecisionOnly:
    """Is this the enrolled speaker? Without a `challenge`, any new recording of them can pass.

    Several files of `audio` are pooled as one attempt. A key without the `identify` scope gets the
    decision and advice on the audio, cannot set `far`, `threshold` or `voice`, and is told of an
    unknown name just what it is told of an impostor.
    """
    sees_scores = call.key.allows(Scope.IDENTIFY)
    voice = any(upload.selection.voice for upload in form.audio)
    terms = _terms(call, form, selects_voice=voice)
    if voice and form.challenge:  # Else one person could say the digits over another's recording.
        raise InputError("the request: voice: the answer to a challenge must be one person's")
    face = _photo(form.face) if form.face else None
    phrases: list[Extractable] = [*map(call.voice, form.audio)]
    if not phrases:
        if not face:
            raise InputError("no recording was given; upload it as audio")
        phrases, face = [face], None
    return (call.store.verify if sees_scores else call.store.decision)(
        form.name, phrases, face=face, trusted_camera=call.policy.trusted_camera, **terms
    )


def _terms(
    call: ApiCall, form: forms.Verify | forms.StreamFields, *, selects_voice: bool = False
) -> dict[str, Any]:
    """Return the options of an attempt, or refuse what the key or the policy does not allow."""
    policy, far, threshold = call.policy, form.far, form.threshold
    is_set = (far, threshold) != (None, None)
    if (is_set or selects_voice) and not call.key.allows(Scope.IDENTIFY):
        raise HttpError(
            403, "forbidden", "only a key that sees scores may set far, threshold or voice"
        )
    if policy.require_challenge and not form.challenge:
        raise InputError("the request: challenge: this service needs one; see /v1/challenge")
    return {
        "far": far if is_set else policy.far,
        "threshold": threshold if is_set else policy.threshold,
        "challenge": form.challenge,
        "limit": call.limit,
        "actor": call.actor,
    }


def identify(call: ApiCall, form: forms.Identify) -> results.Identification:
    """Who is this? Name one of the enrolled speakers, or nobody."""
    probe, far = call.voice(form.audio), call.policy.far if form.far is None else form.far
    return call.store.identify(probe, closed=form.closed, top=form.top, far=far, actor=call.actor)


def stream(call: ApiCall, form: forms.StreamFields) -> LiveStream:
    """Open a stream: with a claim on the terms of `verify`, and without on those of `diarize`."""
    rate = form.encoding.usual_rate if form.rate is None else form.rate
    if form.claim is not None:
        discreet = not call.key.allows(Scope.IDENTIFY)
        return call.store.stream(rate, form.claim, discreet=discreet, **_terms(call, form))
    if form.challenge is not None or form.threshold is not None:
        raise InputError("the request: challenge and threshold need a claim")
    if call.key.allows(Scope.IDENTIFY):
        far = call.policy.far if form.far is None else form.far
        return call.store.stream(rate, far=far, actor=call.actor)
    if form.far is not None or not call.key.allows(Scope.DIARIZE):
        needs = "names need a key with the scope `identify`, and labels one with `diarize`"
        raise HttpError(403, "forbidden", f"without a claim, {needs}")
    opened = SpeakerStream(rate, call.store.system)
    call.store.record(call.actor, "stream")
    return opened


def speakers(call: ApiCall, form: forms.Page) -> SpeakerPage:
    """List the speakers, in order of enrolment."""
    found = call.store.speakers(offset=form.offset, limit=form.limit, actor=call.actor)
    return SpeakerPage(call.store.count(), found)


def check(call: ApiCall, form: forms.Check) -> results.StoreCheck:
    """Estimate the store's error rates, and list who is easily confused or needs more speech."""
    return call.store.check(far=call.policy.far if form.far is None else form.far, actor=call.actor)


def locked(call: ApiCall, form: forms.Nothing) -> list[Lock]:
    """List the speakers who have no attempt left."""
    with call.store.database.reading() as connection:
        return [Lock(*lock) for lock in call.limit.locked(connection).items()]


def show(call: ApiCall, form: forms.Named) -> results.Speaker:
    """Show a speaker's recordings and consent."""
    return call.store.speaker(form.name, actor=call.actor)


def rename(call: ApiCall, form: forms.Rename) -> results.Speaker:
    """Change a speaker's name. All else stays theirs."""
    return call.store.rename(form.name, form.new_name, actor=call.actor)


def merge(call: ApiCall, form: forms.Merge) -> results.Enrolment:
    """Join two speakers who are one person. This cannot be undone."""
    return call.store.merge(form.name, form.into, force=form.force, actor=call.actor)


def remove(call: ApiCall, form: forms.Named) -> results.Speaker:
    """Erase a speaker's name and references for good."""
    return call.store.remove(form.name, actor=call.actor)


def unlock(call: ApiCall, form: forms.Named) -> results.Speaker:
    """Forget a speaker's failed attempts."""
    return call.store.unlock(form.name, actor=call.actor)


def audit(call: ApiCall, form: forms.Audit) -> list[results.Event]:
    """Show who did what, oldest first."""
    return call.store.audit(form.name, limit=form.last)


def _photo(upload: forms.Upload) -> Photo:
    return read_photo(upload.file, upload.name)


def _contour(recording: Recording, voice: Recording | Extraction) -> Contour:
    """Track the pitch, and leave out that of any other voice than the selected one."""
    tracker = Pitch(adaptive=True, step_s=0.01)
    track = Sample(recording).derive(tracker)
    kept = np.full(len(track.f0), isinstance(voice, Recording))
    for span in voice.speech if isinstance(voice, Extraction) else ():
        kept |= (span.start <= track.times) & (track.times < span.end)
    pitch = np.where(kept, track.f0, np.nan).tolist()
    f0 = [None if np.isnan(hertz) else round(hertz, 1) for hertz in pitch]
    return Contour(
        recording.name, round(float(track.times[0]), 4) if f0 else 0.0, tracker.step_s, f0
    )
