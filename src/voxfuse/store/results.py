"""What the store's operations return: the fields of each command's `--json`.

`notices` holds the `warnings` as codes and values.
"""

from dataclasses import dataclass
from typing import Literal

from voxfuse.system.notices import Notice
from voxfuse.types import Seconds


@dataclass(frozen=True)
class Speaker:
    id: int
    """Never given to anyone else, even after removal."""
    name: str
    created: str
    consent: tuple[str, ...]
    """Every consent reference that was given, oldest first."""
    recordings: int
    speech_seconds: Seconds
    faces: int


@dataclass(frozen=True)
class Enrolment:
    speaker: str
    added: int
    recordings: int
    """How many the speaker has now."""
    speech_seconds: Seconds
    faces_added: int
    faces: int
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class CorpusEnrolment:
    added: int
    """Recordings and faces."""
    already_enrolled: int
    """Those that the store had, or that repeat another."""
    speakers: int
    """How many people the store holds now."""
    refused: tuple[str, ...]
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class Reenrolment:
    system: str
    fingerprint: str
    speakers: int
    added: int
    """References that this run made from audio."""
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class Verification:
    speaker: str
    accepted: bool
    log10_lr: float
    threshold: float
    """The least `log10_lr` that is accepted."""
    voice_log10_lr: float | None
    """The voice's part of `log10_lr`; None without two voices, and then it is rejected."""
    voice_threshold: float
    """The least `voice_log10_lr` that is accepted."""
    face_log10_lr: float | None
    """The face's part; None if no face was used."""
    same_audio: bool
    """Whether the recording repeats one that was enrolled. If so it is rejected."""
    same_photo: bool
    """Whether the face repeats a photo that was enrolled. If so it is not used."""
    speech_seconds: Seconds
    system: str
    fingerprint: str
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...]
    liveness_checked: bool = False


@dataclass(frozen=True)
class Candidate:
    speaker: str
    log10_lr: float
    """What `verify` gives for this speaker."""
    unbounded_log10_lr: float
    """The same before bounding. It ranks candidates, but is no validated ratio."""


@dataclass(frozen=True)
class Identification:
    speaker: str | None
    outcome: Literal["named", "unknown", "ambiguous"]
    candidates: tuple[Candidate, ...]
    """Best first."""
    threshold: float | None
    """The `unbounded_log10_lr` that the best needed; None in a closed set or an empty store."""
    enrolled: int
    same_audio: bool
    """Whether the recording repeats one that the best candidate enrolled."""
    speech_seconds: Seconds
    system: str
    fingerprint: str
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...]
    liveness_checked: bool = False


@dataclass(frozen=True)
class Event:
    time: str
    actor: str | None
    action: str
    speaker_id: int | None
    speaker: str | None
    """None once the speaker is removed."""
    outcome: str
