"""Session compensation for speaker vectors: a mean for each condition, then whitening."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.types import Floats, Ints

_MEAN_RELEVANCE = 3.0
"""MAP relevance factor, in speakers, for adapting the means."""
_DIRECTION_RELEVANCE = 30.0
"""The same, for the directions."""


def unit_length(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def shift_of_means(residuals: Floats, terms: Floats, speakers: Ints) -> Floats:
    """Return the MAP shift of (terms, size) means towards new speakers, who each count once."""
    _, speakers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    weighted = terms / counts[speakers, None]
    ridge = _MEAN_RELEVANCE * np.eye(terms.shape[1])
    return np.linalg.solve(weighted.T @ terms + ridge, weighted.T @ residuals)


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
        cls,
        vectors: Floats,
        terms: Floats,
        speakers: Ints,
        *,
        rank: int,
        shrinkage: float,
        weights: Floats | None = None,
    ) -> Self:
        """Fit both parts. `shrinkage` times the mean within-speaker variance is added to each.

        `weights` say how much each vector counts in that variance.
        """
        vectors = unit_length(vectors)
        _, speakers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        weighted = (terms / np.sqrt(counts[speakers, None])).astype(vectors.dtype)
        ridge = np.diag([1e-9, *[1e-3 * weighted[:, 0].sum()] * (terms.shape[1] - 1)])
        means = np.linalg.solve(weighted.T @ terms + ridge, weighted.T @ vectors)
        vectors -= (terms @ means).astype(vectors.dtype)
        floor = shrinkage * _remove_speakers(vectors, speakers, weights)
        return cls(means, _damping(vectors, rank, floor))

    def adapted(
        self,
        vectors: Floats,
        terms: Floats,
        speakers: Ints,
        *,
        rank: int,
        shrinkage: float,
        weights: Floats | None = None,
    ) -> Self:
        """Move towards what `fit` would learn, the further the more speakers there are."""
        vectors = unit_length(vectors) - (terms @ self.means).astype(vectors.dtype)
        shift = shift_of_means(vectors, terms, speakers)
        vectors -= (terms @ shift).astype(vectors.dtype)
        floor = shrinkage * _remove_speakers(vectors, speakers, weights)
        repeated = (np.unique(speakers, return_counts=True)[1] > 1).sum()
        share = repeated / (repeated + _DIRECTION_RELEVANCE)
        # The length of a direction gives back its variance, in units of the floor.
        damped = np.square(self.directions).sum(axis=1, keepdims=True).clip(1e-12, 0.999)
        earlier = self.directions * np.sqrt(((1 - damped) ** -2 - 1) / damped)
        rows = [np.sqrt(1 - share) * earlier, np.sqrt(share / (floor + 1e-12)) * vectors]
        directions = _damping(np.concatenate(rows, dtype=vectors.dtype), rank, 1.0)
        return type(self)(self.means + shift, directions)

    def apply(self, vectors: Floats, terms: Floats) -> Floats:
        centred = unit_length(vectors) - terms @ self.means
        return unit_length(centred - (centred @ self.directions.T) @ self.directions)


def _remove_speakers(vectors: Floats, speakers: Ints, weights: Floats | None) -> float:
    """Turn the vectors into weighted deviations from their speakers' means, in place.

    Returns the sum of squares that is left in a dimension.
    """
    weights = (np.ones(len(vectors)) if weights is None else weights).astype(vectors.dtype)
    everyone, speakers = np.unique(speakers, return_inverse=True)
    members = (speakers == np.arange(len(everyone))[:, None]) * weights
    vectors -= (members @ vectors / members.sum(axis=1, keepdims=True))[speakers]
    vectors *= np.sqrt(weights)[:, None]
    return np.einsum("ij,ij->", vectors, vectors, dtype=float) / vectors.shape[1]


def _damping(deviations: Floats, rank: int, floor: float) -> Floats:
    variances, directions = _principal(deviations, rank)
    kept = np.sqrt((floor + 1e-12) / (variances + floor + 1e-12))
    return directions * np.sqrt(1 - kept)[:, None]


def _principal(rows: Floats, rank: int) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues of rowsᵀ rows, and their vectors as rows."""
    if rows.shape[1] <= 512:
        values, vectors = np.linalg.eigh((rows.T @ rows).astype(float))
        return values[::-1][:rank].clip(0), vectors.T[::-1][:rank]
    from sklearn.utils.extmath import randomized_svd

    _, singular, directions = randomized_svd(rows, min(rank, *rows.shape), n_iter=2, random_state=0)
    return singular.astype(float) ** 2, directions
