"""The finished stages of a study, kept so that a stopped run resumes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from voxfuse.errors import InputError
from voxfuse.io.text import FilePath, write_bytes
from voxfuse.matchers.packing import to_safetensors
from voxfuse.runtime.cache import code_hash
from voxfuse.types import Arrays

_FOLDER = "checkpoints"
_MARKER = ".voxfuse-study"
"""Marks a study's folder, since other tools also write a folder named `checkpoints`."""


@dataclass(frozen=True)
class Checkpoints:
    """A folder of named arrays. It can be pickled, so workers keep their own stages."""

    folder: Path
    inputs: str

    @classmethod
    def open(cls, out: FilePath, *inputs: object) -> Self:
        """Claim `out`, which must be new, empty or a study's.

        `inputs` are all that the stages depend on, such as settings and the digests of recordings.
        Stages kept for other inputs or other code are not used.
        """
        out = Path(out)
        if out.exists() and not out.is_dir():
            raise InputError(f"{out}: is a file; a study writes a folder")
        if out.exists() and any(out.iterdir()) and not (out / _MARKER).is_file():
            raise InputError(f"{out}: holds files that no study wrote; name a new folder")
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARKER).touch()
        (out / _FOLDER).mkdir(mode=0o700, exist_ok=True)
        return cls((out / _FOLDER).absolute(), _digest(code_hash(), inputs))

    def stage(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays kept under this name, or compute and keep them."""
        path = self.folder / f"{_digest(self.inputs, name)}.safetensors"
        if not path.is_file():
            write_bytes(path, to_safetensors(compute()))
        return safetensors.numpy.load(path.read_bytes())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def concatenated(parts: Sequence[Arrays]) -> Arrays:
    """Join the results of several stages, array by array."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
