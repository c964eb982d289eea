"""The store's errors, in kinds that a service can map to its status codes."""

from voxfuse.errors import InputError, VoxfuseError


class UnknownSpeakerError(InputError):
    """Nobody of that name is enrolled."""


class ConflictError(InputError):
    """The request is sound, but does not fit what the store holds."""


class OddRecordingError(ConflictError):
    """A recording holds two voices, or does not sound like the speaker's others."""


class LockedError(VoxfuseError):
    """Too many attempts under one name have failed."""

    def __init__(self, seconds: int) -> None:
        super().__init__(f"too many failed attempts for this name; try again in {seconds} s")
        self.seconds = seconds


class StoreUnavailableError(VoxfuseError):
    """The database is down, full or locked. The same request may succeed later."""


class SystemChangedError(ConflictError):
    """The store moved to another system while a request was under way."""

    def __init__(self) -> None:
        super().__init__("the store has just moved to another system; run the command again")
