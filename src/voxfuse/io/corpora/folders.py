"""Listing the recordings in and below a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath

AUDIO_SUFFIXES = frozenset(
    {".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka"}
    | {".mkv", ".mov", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".webm"}
    | {".wma"}
)
_COMPANIONS = frozenset(
    {".csv", ".ctm", ".db", ".eaf", ".html", ".ini", ".jpeg", ".jpg", ".json", ".lab", ".md"}
    | {".npz", ".pdf", ".pgm", ".phn", ".png", ".rttm", ".srt", ".textgrid", ".toml", ".tsv"}
    | {".txt", ".vtt", ".wrd", ".xml", "COPYING", "LICENCE", "LICENSE", "README"}
)
"""The suffixes and names of files that commonly lie beside recordings."""


@dataclass
class FolderListing:
    """What a folder holds. Every name begins with the folder's name as it was given."""

    recordings: list[Source] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """Files whose suffix is neither a recording's nor a companion's."""
    errors: dict[str, InputError] = field(default_factory=dict)
    """The recordings and folders that cannot be opened."""

    def complete(self) -> list[Source]:
        """Return the recordings, or raise the first error."""
        for error in self.errors.values():
            raise error
        return self.recordings


def list_folder(folder: FilePath) -> FolderListing:
    """Walk in sorted order through links, each folder once, and skip hidden names."""
    found, seen = FolderListing(), set[str]()

    def walk(name: str, path: Path) -> None:
        if (real := os.path.realpath(path)) in seen:
            return
        seen.add(real)
        try:
            entries = sorted(os.scandir(name), key=lambda entry: entry.name)
        except OSError as error:
            found.errors[name] = InputError(f"{name}: {error.strerror}")
            return
        for entry in entries:
            if entry.name.startswith((".", "__MACOSX")):
                continue
            suffix = (child := path / entry.name).suffix.lower()
            # Unlike the entry's methods, these do not raise for a link that leads to itself.
            if os.path.isdir(entry):  # noqa: PTH112
                walk(entry.path, child)
            elif suffix in AUDIO_SUFFIXES and os.path.isfile(entry):  # noqa: PTH113
                found.recordings.append(Source(entry.path, child))
            elif suffix in AUDIO_SUFFIXES:
                cause = f"{entry.path}: not a regular file, or a broken link"
                found.errors[entry.path] = InputError(cause)
            elif (suffix or entry.name) not in _COMPANIONS:
                found.unknown.append(entry.path)

    walk(os.fspath(folder), Path(folder).absolute())
    return found
