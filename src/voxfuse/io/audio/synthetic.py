"""Writing audio that says, in its metadata, that it is synthetic."""

from collections.abc import Iterable

from voxfuse.io.audio.writing import write_audio
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.text import FilePath
from voxfuse.types import Floats, Seconds


def write_synthetic(path: FilePath, blocks: Iterable[Floats], *, method: str) -> Seconds:
    """Write blocks of 16 kHz samples, tagged as synthetic by `method`. Return the seconds written.

    Examples:
        >>> import numpy as np
        >>> write_synthetic("silence.flac", [np.zeros(8000)], method="a test signal")
        0.5
    """
    comment = f"Synthetic speech, not a recording of a person: {method}"
    return write_audio(path, blocks, ANALYSIS_RATE, comment)
