"""Recordings for work that cannot be done a piece at a time, and so has a limit of its own."""

from dataclasses import replace

from voxfuse.errors import InputError
from voxfuse.io.recording import Recording
from voxfuse.io.selectors import Turns
from voxfuse.io.source import Source, load_pieces
from voxfuse.io.timeline import Span
from voxfuse.types import Seconds

LONGEST_IN_STUDY_S: Seconds = 1800


def load_whole(
    source: Source, *, longest_s: Seconds = LONGEST_IN_STUDY_S, what: str = "a study's recording"
) -> Recording:
    """Decode no more of a file than shows that it is too long."""
    if not any(isinstance(selector, Span | Turns) for selector in source.selectors):
        source = replace(source, selectors=(*source.selectors, Span(0, longest_s + 1)))
    recording = next(load_pieces(source, piece_s=longest_s + 1))
    if recording.seconds > longest_s:
        raise InputError(
            f"{source}: {what} may last {longest_s:g} s at most; "
            "cut it, or select a part, as in call.wav@12.5-40"
        )
    return recording
