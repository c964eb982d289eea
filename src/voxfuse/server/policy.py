"""What a service allows. The command line imports this, so it stays light."""

from dataclasses import dataclass
from enum import StrEnum

WAITING_PER_JOB = 8
SIGN_IN_MINUTES = 15


class Scope(StrEnum):
    COMPARE = "compare"
    ENROLL = "enroll"
    VERIFY = "verify"
    IDENTIFY = "identify"
    DIARIZE = "diarize"
    EMBED = "embed"
    METRICS = "metrics"
    ADMIN = "admin"


@dataclass(frozen=True)
class Policy:
    jobs: int = 2
    """Requests that are analysed at once."""
    max_megabytes: int = 32
    """Of one request's body."""
    max_seconds: int = 120
    """Of one recording."""
    upload_seconds: float = 60
    max_failures: int = 5
    failure_minutes: int = 15
    far: float | None = None
    threshold: float | None = None
    """It or `far` decides a `verify` that names neither."""
    require_challenge: bool = False
    """Whether `verify` refuses an attempt that answers no spoken challenge."""
    trusted_camera: bool = False
    """Whether a face may lower what the voice must reach."""
