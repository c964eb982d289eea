"""Gaussian mixtures with full covariances, and regression of some features on the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxfuse.models.gmm import fit_gmm
from voxfuse.types import Floats

_ITERATIONS = 20


@dataclass(frozen=True, eq=False)
class FullGmm:
    weights: Floats
    means: Floats
    covariances: Floats

    @cached_property
    def _roots(self) -> Floats:
        return np.linalg.cholesky(self.covariances)

    def marginal(self, features: slice) -> "FullGmm":
        covariances = self.covariances[:, features, features]
        return FullGmm(self.weights, self.means[:, features], covariances)

    def explain(self, frames: Floats) -> tuple[Floats, Floats]:
        """Return the (components, frames) posteriors, and each frame whitened by each component."""
        whitened = (frames - self.means[:, None]) @ np.linalg.inv(self._roots).mT
        scales = np.log(self.weights) - np.log(np.linalg.diagonal(self._roots)).sum(axis=1)
        joint = scales[:, None] - np.vecdot(whitened, whitened) / 2
        posteriors = np.exp(joint - joint.max(axis=0))
        return posteriors / posteriors.sum(axis=0), whitened

    def expected_rest(self, leading: Floats) -> Floats:
        """Return the mean of the other features, given each frame's leading ones."""
        known = leading.shape[1]
        posteriors, whitened = self.marginal(slice(known)).explain(leading)
        each = self.means[:, None, known:] + whitened @ self._roots[:, known:, :known].mT
        return np.einsum("cf,cfd->fd", posteriors, each)

    def em_step(self, frames: Floats, *, prior: Floats, prior_frames: float) -> "FullGmm":
        """Re-estimate once, as if each component had also seen frames of covariance `prior`."""
        posteriors, _ = self.explain(frames)
        counts = posteriors.sum(axis=1) + 1e-9
        means = posteriors @ frames / counts[:, None]
        centred = (frames - means[:, None]) * np.sqrt(posteriors)[:, :, None]
        scatter = centred.mT @ centred + prior_frames * prior
        covariances = scatter / (counts + prior_frames)[:, None, None]
        return FullGmm(counts / counts.sum(), means, covariances)


def fit_full_gmm(frames: Floats, components: int, *, seed: int = 0) -> FullGmm:
    """Start from a diagonal mixture, and draw every covariance towards its mean variances.

    The pull is worth as many frames as there are features, so it matters only to a component
    that has too few to estimate a covariance from.
    """
    start, features = fit_gmm(frames, components, seed=seed), frames.shape[1]
    prior = np.diag(start.weights @ start.variances)
    gmm = FullGmm(start.weights, start.means, start.variances[:, None] * np.eye(features))
    for _ in range(_ITERATIONS):
        gmm = gmm.em_step(frames, prior=prior, prior_frames=features)
    return gmm
