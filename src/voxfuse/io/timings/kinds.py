"""Tell timing files apart, and choose among the tiers, speakers or recordings in one."""

import re
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import Literal

from voxfuse.errors import InputError

_RTTM_LINE = re.compile(rb"^\W*(SPEAKER|SPKR-INFO)[ \t]", re.MULTILINE)
_LISTED = 12


def kind_of(path: Path) -> Literal["textgrid", "json", "rttm", "ctm"]:
    with path.open("rb") as file:
        head = file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    suffix = path.suffix.lower()
    if b"ooTextFile" in head or head.startswith(b"ooBinaryFile") or suffix == ".textgrid":
        return "textgrid"
    if head.startswith((b"{", b"[")) or suffix == ".json":
        return "json"
    return "rttm" if suffix == ".rttm" or _RTTM_LINE.search(head) else "ctm"


def choose(names: Collection[str], wanted: str | None, what: str, path: Path) -> str:
    """Return `wanted` if it is among `names`, or the only name if none was given."""
    if wanted is None and len(names) == 1:
        return next(iter(names))
    if wanted is not None and wanted in names:
        return wanted
    if not names:
        raise InputError(f"{path}: the file has no {what}")
    if wanted is None:
        raise InputError(f"{path}: name a {what} as {path.name}:NAME; it has {_listed(names)}")
    raise InputError(f"{path}: no {what} {wanted!r}; it has {_listed(names)}")


def choose_recording(ids: Collection[str], audio_name: str | None, path: Path) -> str:
    """A file about one recording is taken at the user's word; of many, the audio's name decides."""
    if len(ids) == 1:
        return next(iter(ids))
    names = () if audio_name is None else (audio_name, Path(audio_name).stem)
    found = [name for name in names if name in ids] or [
        name for name in ids if PureWindowsPath(name).stem in names
    ]
    if not found or (len(found) > 1 and found[0] not in names):
        raise InputError(
            f"{path}: covers the recordings {_listed(ids)}, "
            f"and does not say which is {audio_name or 'the array'}"
        )
    return found[0]


def _listed(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, list(names)[:_LISTED]))
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED} more"
