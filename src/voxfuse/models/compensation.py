"""Session compensation for speaker vectors: a mean for each condition, then whitening."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.types import Floats, Ints


def unit_length(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True, eq=False)
class Compensator:
    """Damps the directions in which one speaker's vectors vary most.

    It is within-speaker whitening with shrinkage; a small shrinkage and a low rank make it
    nuisance attribute projection.
    """

    means: Floats
    """(terms, size): the mean vector is linear in the terms of a recording's condition."""
    directions: Floats
    """(rank, size), each scaled so that subtracting its projection damps it."""

    @classmethod
    def fit(
        cls, vectors: Floats, terms: Floats, speakers: Ints, *, rank: int, shrinkage: float
    ) -> Self:
        """`shrinkage` is added to every within-speaker variance, in units of their mean."""
        vectors = unit_length(vectors)
        _, speakers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        weighted = (terms / np.sqrt(counts[speakers, None])).astype(vectors.dtype)
        ridge = np.diag([1e-9, *[1e-3 * weighted[:, 0].sum()] * (terms.shape[1] - 1)])
        means = np.linalg.solve(weighted.T @ terms + ridge, weighted.T @ vectors)
        vectors -= (terms @ means).astype(vectors.dtype)
        members = (speakers == np.arange(len(counts))[:, None]).astype(vectors.dtype)
        vectors -= (members @ vectors / members.sum(axis=1, keepdims=True))[speakers]
        variances, directions = _principal(vectors, rank)
        floor = shrinkage * np.einsum("ij,ij->", vectors, vectors, dtype=float) / vectors.shape[1]
        kept = np.sqrt((floor + 1e-12) / (variances + floor + 1e-12))
        return cls(means, directions * np.sqrt(1 - kept)[:, None])

    def apply(self, vectors: Floats, terms: Floats) -> Floats:
        centred = unit_length(vectors) - terms @ self.means
        return unit_length(centred - (centred @ self.directions.T) @ self.directions)


def _principal(rows: Floats, rank: int) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues of rowsᵀ rows, and their vectors as rows."""
    if rows.shape[1] <= 512:
        values, vectors = np.linalg.eigh((rows.T @ rows).astype(float))
        return values[::-1][:rank].clip(0), vectors.T[::-1][:rank]
    from sklearn.utils.extmath import randomized_svd

    _, singular, directions = randomized_svd(rows, min(rank, *rows.shape), n_iter=2, random_state=0)
    return singular.astype(float) ** 2, directions
