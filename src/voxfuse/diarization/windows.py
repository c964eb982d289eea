"""Embedded windows of speech, with what the segmenter heard in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from voxfuse.models.compensation import unit_length
from voxfuse.types import Bools, Floats, Ints

_REPEAT_COSINE = 0.95
"""Only windows of the same audio are so alike."""
_COMPARED_WINDOWS = 400


@dataclass(frozen=True, eq=False)
class LocalSpeakers:
    """Whom the segmenter hears in the windows: a row for each window in each chunk."""

    windows: Ints
    chunks: Ints
    """Numbered from 0 without gaps."""
    seconds: Floats
    """(rows, local speakers)."""

    @classmethod
    def joined(cls, parts: Sequence[tuple[Ints, Ints, Floats]]) -> Self:
        if not (filled := [part for part in parts if len(part[0])]):
            return cls(np.empty(0, int), np.empty(0, int), np.empty((0, 1)))
        windows, chunks, seconds = map(np.concatenate, zip(*filled, strict=True))
        return cls(windows, np.unique(chunks, return_inverse=True)[1], seconds)


NOBODY = LocalSpeakers.joined([])


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of speech in time order."""

    vectors: Floats
    """(windows, size): centred embeddings of unit length."""
    seconds: Floats
    """The speech that each stands for."""
    joined: Bools
    """Whether each overlaps the one before it; False after a pause or a change of local speaker."""
    spectra: Floats
    """(windows, size): how each one's mean cepstrum departs from the recording's."""
    local: LocalSpeakers = NOBODY
    is_lengthened: bool = False
    """Whether the `vectors` end with the spectra."""

    def __len__(self) -> int:
        return len(self.seconds)

    def with_spectra(self, weight: float) -> Self:
        """Lengthen the vectors by the spectra, which the networks remove.

        Within one recording they tell of the voice, and of each speaker's seat or telephone.
        """
        vectors = unit_length(np.c_[self.vectors, weight * unit_length(self.spectra)])
        return replace(self, vectors=vectors.astype(np.float32), is_lengthened=True)

    @cached_property
    def without_spectra(self) -> Self:
        size = self.vectors.shape[1] - self.is_lengthened * self.spectra.shape[1]
        return replace(self, vectors=unit_length(self.vectors[:, :size]), is_lengthened=False)

    def take(self, rows: Ints) -> "Windows":
        """Return the windows at these `rows`, which are in order."""
        follows, kept = np.diff(rows, prepend=-2) == 1, np.isin(self.local.windows, rows)
        places = np.searchsorted(rows, self.local.windows[kept])
        local = LocalSpeakers.joined([(places, self.local.chunks[kept], self.local.seconds[kept])])
        columns = self.vectors[rows], self.seconds[rows], self.joined[rows] & follows
        return Windows(*columns, self.spectra[rows], local, self.is_lengthened)

    def local_centres(self) -> Floats:
        """Return for each window the direction of its local speakers' windows; 0 without any."""
        local = self.local
        heard = np.zeros((len(self), local.chunks.max(initial=-1) + 1, local.seconds.shape[1]))
        heard[local.windows, local.chunks] = local.seconds
        flat = heard.reshape(len(self), -1)
        return unit_length(flat @ (flat.T @ self.vectors / (flat.sum(axis=0)[:, None] + 0.1)))

    def are_asides(self) -> Bools:
        """Return whether the segmenter gives each window to others than its chunks' main voices."""
        local = self.local
        totals = np.zeros((local.chunks.max(initial=-1) + 1, local.seconds.shape[1]))
        np.add.at(totals, local.chunks, local.seconds)
        main = local.seconds[np.arange(len(local.chunks)), totals.argmax(axis=1)[local.chunks]]
        return np.bincount(local.windows, local.seconds.sum(axis=1) - 2 * main, len(self)) > 0

    def originals(self) -> Ints:
        """Return for each window the first that holds the same audio, which is mostly itself."""
        first = np.arange(len(self))
        for start in range(0, len(self), _COMPARED_WINDOWS):
            end = min(start + _COMPARED_WINDOWS, len(self))
            earlier = np.flatnonzero(first[:end] == np.arange(end))
            alike = self.vectors[start:end] @ self.vectors[earlier].T > _REPEAT_COSINE
            for row in np.flatnonzero(alike.sum(axis=1) > 1):
                first[start + row] = first[earlier[alike[row].argmax()]]
        return first

    @cached_property
    def with_previous(self) -> Floats:
        """For each window but the first, its cosine with the one before, or 0 after a pause."""
        return np.einsum("ij,ij->i", self.vectors[1:], self.vectors[:-1]) * self.joined[1:]
