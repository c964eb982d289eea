"""Analyses kept on disk under a hash of the audio, the settings and the code that made them."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import platformdirs
import safetensors.numpy
from safetensors import SafetensorError

from voxfuse.types import Arrays

LIMIT_BYTES = 4 << 30
_TRIM_EVERY_S = 600
"""Listing a full cache takes seconds, which is longer than most commands."""


@dataclass(frozen=True)
class AnalysisCache:
    """Readable by its owner only. A damaged entry or a full disk costs time, never a result."""

    folder: Path | None
    """With None, nothing is kept."""

    @classmethod
    def open(cls, *, enabled: bool = True) -> Self:
        """Use `$VOXFUSE_CACHE` or the user's cache folder, and now and then trim it."""
        if not enabled:
            return cls(None)
        root = os.environ.get("VOXFUSE_CACHE") or platformdirs.user_cache_dir("voxfuse")
        opened, mark = cls(Path(root) / "analyses"), Path(root) / "analyses" / "trimmed"
        with suppress(OSError):
            if not (mark.exists() and 0 <= time.time() - mark.stat().st_mtime < _TRIM_EVERY_S):
                opened.trim(LIMIT_BYTES)
                mark.touch(0o600)
        return opened

    def get(self, *key: str) -> Arrays | None:
        if self.folder is not None:
            with suppress(OSError, SafetensorError):
                return safetensors.numpy.load((self.folder / _file_name(key)).read_bytes())
        return None

    def put(self, *key: str, arrays: Arrays) -> None:
        if self.folder is None:
            return
        content = safetensors.numpy.save({name: array.copy() for name, array in arrays.items()})
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".cached", delete=False) as f:
                f.write(content)
            Path(f.name).replace(self.folder / _file_name(key))

    def trim(self, limit_bytes: int) -> None:
        """Delete the oldest entries until the rest fit."""
        with suppress(OSError):
            paths = self.folder.glob("*.cached") if self.folder else ()
            entries = [(path.stat(), path) for path in paths]
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
                limit_bytes -= status.st_size
                if limit_bytes < 0:
                    path.unlink()


def _file_name(key: tuple[str, ...]) -> str:
    return hashlib.sha256(repr((code_hash(), key)).encode()).hexdigest() + ".cached"


@cache
def code_hash() -> str:
    """A version number would miss an edited checkout."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
