"""The errors that voxfuse raises on purpose, each with its exit status on the command line."""


class VoxfuseError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 4


class InputError(VoxfuseError, ValueError):
    """A file, option or setting cannot be used. The message names it and the cause."""

    exit_status = 2


class TooLittleSpeechError(VoxfuseError):
    """A recording was read, but holds too little speech to say anything about its speaker."""

    exit_status = 3


def needs_extra(extra: str) -> str:
    """The end of a message that begins with what cannot be done without an optional dependency."""
    return f"needs the `{extra}` extra: in your clone of voxfuse, run pip install '.[{extra}]'"
