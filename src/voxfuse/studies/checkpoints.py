"""The finished stages of a study, kept so that a stopped run resumes."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors.numpy

from voxfuse.errors import InputError
from voxfuse.io.text import FilePath, replacing
from voxfuse.runtime.cache import code_hash
from voxfuse.types import Arrays

_FOLDER = "checkpoints"
_MARK = ".voxfuse-study"
"""Other tools also write a folder of checkpoints, so that alone does not show whose it is."""


@dataclass(frozen=True)
class Checkpoints:
    """It can be sent to workers, which then keep their own stages."""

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
        if out.exists() and any(out.iterdir()) and not (out / _MARK).is_file():
            raise InputError(f"{out}: holds files that no study wrote; name a new folder")
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARK).touch()
        (out / _FOLDER).mkdir(mode=0o700, exist_ok=True)
        return cls((out / _FOLDER).absolute(), _digest(code_hash(), inputs))

    def stage(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays kept under this name, or compute and keep them."""
        path = self.folder / f"{_digest(self.inputs, name)}.safetensors"
        if not path.is_file():
            content = safetensors.numpy.save({key: one.copy() for key, one in compute().items()})
            with replacing(path) as draft:
                draft.write_bytes(content)
        return safetensors.numpy.load(path.read_bytes())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
