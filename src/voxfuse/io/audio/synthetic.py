"""Writing audio that says, in its metadata, that it is synthetic."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import soundfile

from voxfuse.errors import InputError
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.text import FilePath, replacing
from voxfuse.types import Floats, Seconds

FORMATS = {
    ".wav": ("WAV", "PCM_16"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
}
"""Only formats that keep a comment belong here."""


def check_format(path: FilePath) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the name must end in one of {', '.join(FORMATS)}")


def write_synthetic(path: FilePath, blocks: Iterable[Floats], *, method: str) -> Seconds:
    """Write blocks of 16 kHz samples, tagged as synthetic by `method`. Return the seconds written.

    Examples:
        >>> import numpy as np
        >>> write_synthetic("silence.flac", [np.zeros(8000)], method="a test signal")
        0.5
    """
    check_format(path)
    container, coding = FORMATS[Path(path).suffix.lower()]
    with replacing(path) as draft:
        draft.touch()  # libsndfile would not say why it cannot create a file.
        try:
            with soundfile.SoundFile(draft, "w", ANALYSIS_RATE, 1, coding, format=container) as out:
                out.comment = f"Synthetic speech, not a recording of a person: {method}"
                out.software = f"voxfuse {version('voxfuse')}"
                for block in blocks:
                    out.write(block)
                return out.frames / ANALYSIS_RATE
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: cannot be written ({error.error_string})") from None
