"""Gaussian mixtures with diagonal covariances: EM, MAP adaptation and top-C scoring.

After Reynolds, Quatieri and Dunn, "Speaker verification using adapted Gaussian mixture models".
Frames are (count, features) arrays, and are taken a chunk at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voxfuse.models.posteriors import exponentiate
from voxfuse.types import Floats, Progress, no_progress

_CHUNK = 512
"""Frames at a time: few enough for their posteriors to stay in the processor's cache."""
_VARIANCE_FLOOR = 0.01
_FRAMES_PER_GAUSSIAN = 400
"""Enough to place the components while the mixture is still growing."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over frames, weighted by each component's posterior."""

    counts: Floats
    sums: Floats
    squares: Floats
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Gmm:
    weights: Floats
    means: Floats
    variances: Floats

    @cached_property
    def _quadratic(self) -> Floats:
        """The matrix that takes (1, x, x²) to log(weight * density) for every component."""
        linear = self.means / self.variances
        constant = (self.means * linear + np.log(2 * np.pi * self.variances)).sum(axis=1) / -2
        terms = np.column_stack([np.log(self.weights) + constant, linear, -0.5 / self.variances])
        return terms.astype(np.float32)

    def _chunks(self, frames: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each chunk's (1, x, x²) and its (components, frames) log joint densities."""
        for start in range(0, len(frames), _CHUNK):
            chunk = frames[start : start + _CHUNK]
            terms = np.hstack([np.ones((len(chunk), 1)), chunk, chunk * chunk], dtype=np.float32)
            yield terms, self._quadratic @ terms.T

    def statistics(self, frames: Floats) -> Statistics:
        totals, log_likelihood = np.zeros(self._quadratic.shape), 0.0
        for terms, joint in self._chunks(frames):
            peaks, mass = exponentiate(joint)
            totals += joint @ (terms / mass[:, None])
            log_likelihood += float((peaks + np.log(mass)).sum(dtype=float))
        sums, squares = np.hsplit(totals[:, 1:], 2)
        return Statistics(totals[:, 0], sums, squares, log_likelihood)

    def em_step(self, frames: Floats, *, variance_floor: Floats | float = 0.0) -> "Gmm":
        """Re-estimate once. A component that no frame belongs to stays where it is."""
        found = self.statistics(frames)
        counts = np.maximum(found.counts, 1e-3)[:, None]
        means = found.sums / counts
        variances = np.maximum(found.squares / counts - means**2, variance_floor)
        used = counts > 1e-3
        return Gmm(
            counts[:, 0] / counts.sum(),
            np.where(used, means, self.means),
            np.where(used, variances, self.variances),
        )

    def adapted(self, counts: Floats, sums: Floats, *, relevance: float = 16) -> "Gmm":
        """Move the means towards a speaker's statistics (maximum a posteriori, one pass)."""
        means = (sums + relevance * self.means) / (counts + relevance)[:, None]
        return replace(self, means=means)

    def log_ratios(self, speakers: Sequence["Gmm"], frames: Floats, *, top: int = 5) -> Floats:
        """Return the mean of log p(frame | speaker) - log p(frame | self) for each speaker.

        The speakers are adapted from this mixture. Only the `top` components that this mixture
        finds likeliest for a frame are evaluated.
        """
        top, totals = min(top, len(self.weights)), np.zeros(len(speakers))
        for terms, joint in self._chunks(frames):
            best = np.argpartition(joint, -top, axis=0)[-top:]
            totals -= _log_sum(np.take_along_axis(joint, best, axis=0))
            for index, speaker in enumerate(speakers):
                totals[index] += _log_sum(np.einsum("cfd,fd->cf", speaker._quadratic[best], terms))
        return totals / len(frames)


def _log_sum(joint: Floats) -> float:
    peaks = joint.max(axis=0)
    return float((peaks + np.log(np.exp(joint - peaks).sum(axis=0))).sum(dtype=float))


def fit_gmm(
    frames: Floats,
    components: int,
    *,
    iterations: int = 8,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Gmm:
    """Grow a mixture by splitting its heaviest components, then run `iterations` of EM.

    Variances are floored at 1% of the frames' own.
    """
    random = np.random.default_rng(seed)
    mean, variance = frames.mean(axis=0, dtype=float), frames.var(axis=0, dtype=float) + 1e-8
    floor = _VARIANCE_FLOOR * variance
    gmm = Gmm(np.ones(1), mean[None], variance[None])
    while len(gmm.weights) < components:
        gmm = _split(gmm, components, random)
        size = min(len(frames), _FRAMES_PER_GAUSSIAN * max(len(gmm.weights), 32))
        some = frames[random.choice(len(frames), size, replace=False)]
        for _ in range(8):
            gmm = gmm.em_step(some, variance_floor=floor)
    for done in range(1, iterations + 1):
        gmm = gmm.em_step(frames, variance_floor=floor)
        progress("Fitting the background mixture", done, iterations)
    return gmm


def _split(gmm: Gmm, limit: int, random: np.random.Generator) -> Gmm:
    chosen = np.argsort(-gmm.weights, kind="stable")[: limit - len(gmm.weights)]
    shift = 0.2 * np.sqrt(gmm.variances[chosen]) * random.choice([-1, 1], gmm.means[chosen].shape)
    weights, means = gmm.weights.copy(), gmm.means.copy()
    weights[chosen] /= 2
    means[chosen] -= shift
    return Gmm(
        np.concatenate([weights, weights[chosen]]),
        np.concatenate([means, gmm.means[chosen] + shift]),
        np.concatenate([gmm.variances, gmm.variances[chosen]]),
    )
