"""Voiceprints of a batch, which move to the disk when they are too many for memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import safetensors.numpy

from voxfuse.system.voiceprint import Voiceprint

IN_MEMORY_BYTES = 100_000_000


class Shelf:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._ends = file, [0]

    def append(self, voiceprint: Voiceprint) -> None:
        arrays = {name: array.copy() for name, array in voiceprint.to_arrays().items()}
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(safetensors.numpy.save(arrays)))

    def __getitem__(self, index: int) -> Voiceprint:
        start, end = self._ends[index : index + 2]
        self._file.seek(start)
        return Voiceprint.from_arrays(safetensors.numpy.load(self._file.read(end - start)))


@contextmanager
def open_shelf() -> Iterator[Shelf]:
    """Its file has no name, so nothing is left behind even if the process is killed."""
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
        yield Shelf(file)
