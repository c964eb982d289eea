from .attempts import AttemptLimit as AttemptLimit
from .errors import (
    ConflictError as ConflictError,
    LockedError as LockedError,
    OddRecordingError as OddRecordingError,
    StoreUnavailableError as StoreUnavailableError,
    UnknownSpeakerError as UnknownSpeakerError,
)
from .store import Store as Store
