"""Naming output files after recordings and people, whatever their names hold."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.text import FilePath, check_creatable

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[.-]|[. ]$')
"""What some system forbids in a name, or takes for a path, a hidden file or an option."""
_DEVICE = re.compile(r"^(CON|PRN|AUX|NUL|COM\d|LPT\d)(?=\.|$)", re.IGNORECASE)
_LONGEST_BYTES = 240


def safe_name(text: str) -> str:
    """Return text as the name of one file on any system, with room for a number and a suffix."""
    while len(os.fsencode(text)) > _LONGEST_BYTES:
        text = text[:-1]
    return _DEVICE.sub(r"\1_", _UNSAFE.sub("_", text))


def numbered(paths: Iterable[Path]) -> list[Path]:
    """Add a number to each path that repeats an earlier one, as it would where case is ignored."""
    found: dict[str, Path] = {}
    for path in paths:
        for number in count(1):
            candidate = path.with_name(f"{path.name} ({number})") if number > 1 else path
            if (key := unicodedata.normalize("NFC", str(candidate)).casefold()) not in found:
                found[key] = candidate
                break
    return list(found.values())


def relative_stems(files: Sequence[Path]) -> list[Path]:
    """Return each file's path from the folder that holds them all, without its suffix."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (Links stay.)
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len([*takewhile(lambda names: len({*names}) == 1, levels)])
    return [Path(*path.parent.parts[max(shared, 1) :], path.stem) for path in paths]


def check_audio_folder(folder: Path, inputs: Iterable[FilePath]) -> None:
    """Refuse, before any work, a folder for audio that cannot be made or lies among the inputs."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give the name of a folder")
    check_creatable(folder / "any")
    for given in filter(os.path.isdir, inputs):
        if folder.resolve().is_relative_to(Path(given).resolve()):
            raise InputError(
                f"{folder}: lies in the input folder {given}, so its files would later be taken "
                "for recordings; name a folder outside it"
            )
