"""Find speakers and sessions in a tree of folders, such as LibriSpeech or VoxCeleb."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from voxfuse.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka"}
    | {".mkv", ".mov", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".webm"}
    | {".wma"}
)
_NOT_A_SPEAKER = re.compile(
    r"librispeech|libritts|vox(celeb)?[12]?([-_].*)?|(train|dev|test|eval)(-(clean|other).*)?"
    r"|wave?s?(\d\d)?|aac|flac|audio|data|speakers|(fe)?male|dr[1-8]",
    re.IGNORECASE,
)


class Found(NamedTuple):
    path: Path
    speaker: str
    session: str


def find_recordings(folder: Path) -> list[Found]:
    """List `speaker/file` and `speaker/session/file`, below the outer folders of a download."""
    paths = list(_audio_files(folder))
    if not paths:
        raise InputError(f"{folder}: holds no manifest.csv, no wav.scp and no audio files")
    levels = [path.relative_to(folder).parts[:-1] for path in paths]
    while _is_outer_level(levels):
        levels = [names[1:] for names in levels]
    for path, names in zip(paths, levels, strict=True):
        if not 1 <= len(names) <= 2:
            raise InputError(
                f"{path}: cannot tell whose speech this is. Lay the corpus out as speaker/file or "
                "speaker/session/file, or list it in a manifest.csv with `path,speaker`"
            )
    return [
        Found(path, names[0], "".join(names[1:])) for path, names in zip(paths, levels, strict=True)
    ]


def _is_outer_level(levels: list[tuple[str, ...]]) -> bool:
    depth = min(map(len, levels))
    if depth < 2:
        return False
    names = {names[0] for names in levels}
    return all(map(_NOT_A_SPEAKER.fullmatch, names)) or (len(names) == 1 and depth > 2)


def _audio_files(folder: Path) -> Iterator[Path]:
    """Walk in sorted order through links, each folder once, and pass over hidden names."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    seen: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for name in sorted(files):
            path = Path(parent, name)
            if path.suffix.lower() in AUDIO_SUFFIXES and not name.startswith("."):
                yield path
