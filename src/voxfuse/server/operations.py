"""What each endpoint does, once its key and its fields have been checked."""

from dataclasses import dataclass, replace

import numpy as np

from voxfuse.casework.phonetics import PITCH
from voxfuse.errors import InputError
from voxfuse.features.sample import Sample
from voxfuse.io.photo import Photo, read_photo
from voxfuse.io.recording import Recording
from voxfuse.io.source import read_recording
from voxfuse.server import forms
from voxfuse.server.errors import HttpError
from voxfuse.server.keys import Key
from voxfuse.server.policy import Policy, Scope
from voxfuse.store.attempts import AttemptLimit
from voxfuse.store.results import Enrolment, Event, Identification, Speaker, Verification
from voxfuse.store.store import Store
from voxfuse.system.notices import texts
from voxfuse.tasks.comparison import Comparison
from voxfuse.types import Hertz, Seconds


@dataclass(frozen=True)
class Call:
    store: Store
    policy: Policy
    key: Key

    @property
    def actor(self) -> str:
        return f"key {self.key.name}"

    def recording(self, upload: forms.Upload) -> Recording:
        return read_recording(upload.file, upload.name, max_seconds=self.policy.max_seconds)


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
class Decision:
    """All that a key without the `identify` scope learns."""

    accepted: bool
    liveness_checked: bool = False


@dataclass(frozen=True)
class Speakers:
    total: int
    speakers: list[Speaker]


@dataclass(frozen=True)
class Access:
    key: str
    scopes: list[Scope]
    max_megabytes: int
    max_seconds: int


def access(call: Call, form: forms.Nothing) -> Access:
    """What this key may do, and the limits on uploads."""
    scopes = list(filter(call.key.allows, Scope))
    return Access(call.key.name, scopes, call.policy.max_megabytes, call.policy.max_seconds)


def compare(call: Call, form: forms.Compare) -> Compared:
    """Is this the same speaker? Only an audit event is stored."""
    *known, questioned = recordings = [*map(call.recording, (*form.known, form.questioned))]
    result = call.store.system.compare(
        [*known],
        questioned,
        known_face=[*map(_photo, form.known_face)],
        questioned_face=_photo(form.questioned_face) if form.questioned_face else None,
    )
    call.store.record(call.actor, "compare")
    notices = result.notices
    contours = tuple(map(_contour, recordings)) if form.contours else ()
    worded = replace(result, warnings=texts(notices), notices=notices)
    return Compared(**vars(worded), contours=contours)


def enroll(call: Call, form: forms.Enroll) -> Enrolment:
    """Add a speaker, or more recordings and faces to one: all of them, or none."""
    return call.store.enroll(
        form.name,
        [*map(call.recording, form.audio)],
        face=[*map(_photo, form.face)],
        consent=form.consent,
        force=form.force,
        actor=call.actor,
    )


def verify(call: Call, form: forms.Verify) -> Verification | Decision:
    """Is this the enrolled speaker? Liveness is not checked.

    A key without the `identify` scope gets the decision alone, cannot set `far` or `threshold`,
    and is told of an unknown name just what it is told of an impostor.
    """
    policy, sees_scores = call.policy, call.key.allows(Scope.IDENTIFY)
    far, threshold = form.far, form.threshold
    if far is None and threshold is None:
        far, threshold = policy.far, policy.threshold
    elif not sees_scores:
        raise HttpError(403, "forbidden", "only a key that sees scores may set far or threshold")
    face = _photo(form.face) if form.face else None
    if form.audio:
        probe = replace(call.recording(form.audio), face=face)
    elif face:
        probe = Recording.of_face(face)
    else:
        raise InputError("no recording was given; upload it as audio")
    limit = AttemptLimit(policy.max_failures, 60 * policy.failure_minutes)
    decide = call.store.verify if sees_scores else call.store.accepts
    result = decide(form.name, probe, far=far, threshold=threshold, limit=limit, actor=call.actor)
    return result if isinstance(result, Verification) else Decision(result)


def identify(call: Call, form: forms.Identify) -> Identification:
    """Who is this? Name one of the enrolled speakers, or nobody."""
    probe = call.recording(form.audio)
    return call.store.identify(probe, closed=form.closed, top=form.top, actor=call.actor)


def speakers(call: Call, form: forms.Page) -> Speakers:
    """List the speakers, in order of enrolment."""
    found = call.store.speakers(offset=form.offset, limit=form.limit, actor=call.actor)
    return Speakers(call.store.count(), found)


def show(call: Call, form: forms.Named) -> Speaker:
    """Show a speaker's recordings and consent."""
    return call.store.speaker(form.name, actor=call.actor)


def remove(call: Call, form: forms.Named) -> Speaker:
    """Erase a speaker's name and references for good."""
    return call.store.remove(form.name, actor=call.actor)


def unlock(call: Call, form: forms.Named) -> Speaker:
    """Forget a speaker's failed attempts."""
    return call.store.unlock(form.name, actor=call.actor)


def audit(call: Call, form: forms.Audit) -> list[Event]:
    """Show who did what, oldest first."""
    return call.store.audit(form.name, limit=form.last)


def _photo(upload: forms.Upload) -> Photo:
    return read_photo(upload.file, upload.name)


def _contour(recording: Recording) -> Contour:
    track = Sample(recording).derive(PITCH)
    f0 = [None if np.isnan(hertz) else round(hertz, 1) for hertz in track.f0.tolist()]
    return Contour(recording.name, round(float(track.times[0]), 4) if f0 else 0.0, PITCH.step_s, f0)
