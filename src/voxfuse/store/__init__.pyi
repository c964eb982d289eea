from .db.attempts import AttemptLimit as AttemptLimit
from .errors import (
    ChallengeError as ChallengeError,
    ConflictError as ConflictError,
    DamagedSpeakerError as DamagedSpeakerError,
    LockedError as LockedError,
    NameTakenError as NameTakenError,
    OddRecordingError as OddRecordingError,
    StoreUnavailableError as StoreUnavailableError,
    UnknownSpeakerError as UnknownSpeakerError,
)
from .store import Store as Store
