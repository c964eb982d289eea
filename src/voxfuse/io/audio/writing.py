"""Writing audio files whole or not at all, with a comment that says what they are."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile

from voxfuse.errors import InputError
from voxfuse.io.recording import Audio
from voxfuse.io.text import FilePath, replacing
from voxfuse.types import Floats, Seconds

FORMATS = {
    ".wav": ("WAV", "PCM_16"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
}
"""Only formats that keep a comment belong here."""
_EXCERPTS = "Excerpts of one voice, joined end to end"
_FADE_S: Seconds = 0.005


def check_format(path: FilePath) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the name must end in one of {', '.join(FORMATS)}")


def write_audio(path: FilePath, blocks: Iterable[Floats], rate: int, comment: str) -> Seconds:
    """Write one channel in the format of the name's suffix. Return the seconds written."""
    check_format(path)
    container, coding = FORMATS[Path(path).suffix.lower()]
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            with soundfile.SoundFile(
                file.fileno(), "w", rate, 1, coding, format=container, closefd=False
            ) as out:
                out.comment, out.software = comment, f"voxfuse {version('voxfuse')}"
                for block in blocks:
                    out.write(block)
                return out.frames / rate
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: cannot be written ({error.error_string})") from None


def write_excerpts(path: Path, parts: Iterator[Audio]) -> Seconds:
    """Join parts of a recording, without clicks. Only a file that was made so is replaced."""
    check_replaceable(path)
    first = next(parts)
    return write_audio(path, map(_faded, chain([first], parts)), first.rate, _EXCERPTS)


def check_replaceable(path: Path) -> None:
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as old:
            is_ours = old.comment == _EXCERPTS
    except (OSError, soundfile.LibsndfileError):
        is_ours = not path.exists()
    if not is_ours:
        raise InputError(f"{path}: exists, and voxfuse did not write it; name another folder")


def _faded(part: Audio) -> Floats:
    samples = part.samples.copy()
    ramp = np.linspace(0, 1, min(round(_FADE_S * part.rate), len(samples)), dtype=np.float32)
    samples[: len(ramp)] *= ramp
    samples[::-1][: len(ramp)] *= ramp
    return samples
