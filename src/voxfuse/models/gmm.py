"""Gaussian mixtures: diagonal ones with MAP adaptation and top-C scoring, and full ones.

After Reynolds, Quatieri and Dunn, "Speaker verification using adapted Gaussian mixture models".
Frames are (count, features) arrays, and are taken a chunk at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voxfuse.kernels import dot, kernel
from voxfuse.types import Floats, Ints, Progress, no_progress

_CHUNK = 512
"""Frames at a time: few enough for their posteriors to stay in the processor's cache."""
_VARIANCE_FLOOR = 0.01
_FRAMES_PER_GAUSSIAN = 400
"""Enough to place the components while the mixture is still growing."""
_FULL_ITERATIONS = 20
_LEAST_LOG = np.float32(-30)
"""Smaller posteriors would lead to denormal numbers in float32, which are slow."""
_SERIES = tuple(np.float32(1 / np.prod(16.0 * np.arange(1, power + 1))) for power in range(9))
"""The Taylor coefficients of exp(x / 16)."""


@kernel
def _exp(x: np.float32) -> np.float32:
    """For x from -30 to 0, within 3e-6. Unlike the library's function, it vectorises."""
    c = _SERIES
    high = c[4] + x * (c[5] + x * (c[6] + x * (c[7] + x * c[8])))
    root = c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * high)))
    for _ in range(4):
        root *= root
    return root


@kernel
def _exponentiate(joint: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn (components, frames) log densities, in place, into densities over each frame's greatest.

    Returns those, each frame's greatest log density, and the sum of its new values. NumPy would
    make five passes.
    """
    components, frames = joint.shape
    peaks, mass = np.full(frames, -np.inf, np.float32), np.zeros(frames, np.float32)
    for component in range(components):
        row = joint[component]
        for frame in range(frames):
            peaks[frame] = row[frame] if row[frame] > peaks[frame] else peaks[frame]
    for component in range(components):
        row = joint[component]
        for frame in range(frames):
            below = row[frame] - peaks[frame]
            value = _exp(below if below > _LEAST_LOG else _LEAST_LOG)
            row[frame] = value
            mass[frame] += value
    return joint, peaks, mass


@kernel
def _chosen_densities(quadratic: Floats, terms: Floats, best: Ints) -> Floats:
    """Return the log joint densities of each frame's `best` components, both (top, frames)."""
    joint = np.empty(best.shape, np.float32)
    for rank in range(best.shape[0]):
        for frame in range(best.shape[1]):
            joint[rank, frame] = dot(terms[frame], quadratic[best[rank, frame]])
    return joint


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
        return np.ascontiguousarray(terms, np.float32)

    def _chunks(self, frames: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each chunk's (1, x, x²) and its (components, frames) log joint densities."""
        for start in range(0, len(frames), _CHUNK):
            chunk = frames[start : start + _CHUNK]
            terms = np.ones((len(chunk), 1 + 2 * chunk.shape[1]), np.float32)
            np.concatenate([chunk, chunk * chunk], axis=1, out=terms[:, 1:])
            yield terms, self._quadratic @ terms.T

    def statistics(self, frames: Floats) -> Statistics:
        totals, log_likelihood = np.zeros(self._quadratic.shape), 0.0
        for terms, joint in self._chunks(frames):
            densities, peaks, mass = _exponentiate(joint)
            totals += densities @ (terms / mass[:, None])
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
            best = np.ascontiguousarray(np.argpartition(joint, -top, axis=0)[-top:])
            totals -= _log_sum(np.take_along_axis(joint, best, axis=0))
            for index, speaker in enumerate(speakers):
                totals[index] += _log_sum(_chosen_densities(speaker._quadratic, terms, best))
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

    `frames` is (count, features). Variances are floored at 1% of the frames' own.

    Examples:
        >>> frames = np.random.default_rng(0).normal([-3, 3], 1, (500, 2)).reshape(-1, 1)
        >>> sorted(fit_gmm(frames, 2, iterations=60).means.round().ravel().tolist())
        [-3.0, 3.0]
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


@dataclass(frozen=True, eq=False)
class FullGmm:
    """A mixture with full covariances, for regressing some features on the others."""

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
    for _ in range(_FULL_ITERATIONS):
        gmm = gmm.em_step(frames, prior=prior, prior_frames=features)
    return gmm
