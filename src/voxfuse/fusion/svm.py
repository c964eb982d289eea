"""The radial-basis support vector machine, trained in time linear in the number of trials.

The kernel expansion is limited to a fixed number of development trials, and the primal problem is
solved by Newton's method on a hinge with a rounded corner: see Chapelle, "Training a support
vector machine in the primal".
"""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from voxfuse.evaluation.metrics import min_cllr
from voxfuse.evaluation.resampling import TooFewSpeakersError, speaker_folds
from voxfuse.fusion.stage import Fuser, nonzero
from voxfuse.io.scores import Names, ScoreTable
from voxfuse.types import Arrays, Bools, Floats, Ints

SIGMAS = (10.0, 3.0, 1.0, 0.3, 0.1)
_TUNING_TRIALS_PER_CLASS = 2_500
_FITTING_TRIALS_PER_CLASS = 100_000
_CORNER = 0.25
_CHUNK = 2_000


class Svm(Fuser):
    """Eq. 2.29 and 4.10 of Farrús's thesis, on min-max inputs.

    Without `sigma`, the one of `SIGMAS` with the lowest cross-validated minCllr is taken. Inputs
    are clamped to the development range, because far from its centres the kernel falls to zero and
    would reject an exceptionally good match.
    """

    kind: Literal["svm"] = "svm"
    c: float = Field(default=100.0, gt=0)
    sigma: float | None = Field(default=None, gt=0)
    balanced: bool = True
    """Whether the larger class is weighted down to count as much as the smaller."""
    centres: int = Field(default=256, ge=2, le=2_000)
    usual_normaliser: ClassVar[str] = "none"

    def tuned(self, development: ScoreTable) -> Self:
        if self.sigma is not None:
            return self
        sample = development.take(_sample(development.is_target, _TUNING_TRIALS_PER_CLASS))
        try:
            folds = speaker_folds(sample, groups=4)
        except TooFewSpeakersError:
            return self.model_copy(update={"sigma": 1.0})

        def cost(candidate: Self) -> float:
            outputs = np.empty(len(sample))
            for fold in folds:
                fitted = candidate.fit(sample.take(fold.train))
                outputs[fold.test] = fitted.transform(sample.matrix()[fold.test])
            return min_cllr(outputs, sample.is_target)

        return min((self.model_copy(update={"sigma": sigma}) for sigma in SIGMAS), key=cost)

    def learn(self, development: ScoreTable) -> Arrays:
        sigma = self.tuned(development).sigma
        assert sigma is not None
        scores = development.matrix()
        lowest, highest = scores.min(axis=0), scores.max(axis=0)
        unit = nonzero(highest - lowest) * sigma
        rows = _sample(development.is_target, _FITTING_TRIALS_PER_CLASS)
        points, is_target = (scores[rows] - lowest) / unit, development.is_target[rows]
        centres = points[_sample(is_target, self.centres // 2)]
        strengths, axes = np.linalg.eigh(_kernel(centres, centres))
        kept = strengths > 1e-10 * strengths[-1]
        whiten = axes[:, kept] / np.sqrt(strengths[kept])
        features = np.ones((len(points), kept.sum() + 1))
        for start in range(0, len(points), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            features[chunk, :-1] = _kernel(points[chunk], centres) @ whiten
        sizes = np.bincount(development.is_target)
        costs = self.c * (sizes.min() if self.balanced else sizes) / np.bincount(is_target)
        weights = _minimise_hinge(features, is_target, costs[is_target.astype(int)])
        return {
            "range": np.array([lowest, highest]),
            "unit": unit,
            "centres": centres,
            "weights": whiten @ weights[:-1],
            "bias": weights[-1:],
        }

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        lowest, highest = learned["range"]
        points = (np.clip(scores, lowest, highest) - lowest) / learned["unit"]
        chunks = np.array_split(points, len(points) // _CHUNK + 1)
        outputs = [_kernel(chunk, learned["centres"]) @ learned["weights"] for chunk in chunks]
        return np.concatenate(outputs) + learned["bias"]


def _kernel(points: Floats, centres: Floats) -> Floats:
    exponent = points @ centres.T
    exponent -= (points**2).sum(axis=1, keepdims=True) / 2
    exponent -= (centres**2).sum(axis=1) / 2
    return np.exp(exponent, out=exponent)


def _sample(is_target: Bools, most: int) -> Ints:
    """At most this many trials of each class, always the same ones."""
    rng = np.random.default_rng(0)
    classes = np.flatnonzero(is_target), np.flatnonzero(~is_target)
    return np.sort(np.concatenate([rng.permutation(rows)[:most] for rows in classes]))


def _minimise_hinge(features: Floats, is_target: Bools, costs: Floats) -> Floats:
    """Minimise |w|^2 / 2 + sum(costs * hinge). The last feature is the unpenalised constant."""
    signs = np.where(is_target, 1.0, -1.0)
    ridge = np.r_[np.ones(features.shape[1] - 1), 1e-6]
    weights, margins = np.zeros(len(ridge)), np.zeros(len(signs))

    def pull(margins: Floats, corner: float) -> Floats:
        return costs * np.clip((1 + corner - margins) / (2 * corner), 0, 1)

    for corner in 2.0, _CORNER:  # A wide corner first gives the narrow one a good start.
        for _ in range(100):
            gradient = ridge * weights - (pull(margins, corner) * signs) @ features
            bent = np.abs(1 - margins) < corner
            rows = features[bent] * np.sqrt(costs[bent, None] / (2 * corner))
            step = -np.linalg.solve(rows.T @ rows + np.diag(ridge), gradient)
            if -gradient @ step < 1e-7 * costs.sum():
                break
            shift = signs * (features @ step)
            short, long = 0.0, 2.0
            for _ in range(40):  # Bisect for the length at which the objective stops falling.
                length = (short + long) / 2
                slope = (ridge * (weights + length * step)) @ step
                if slope < pull(margins + length * shift, corner) @ shift:
                    short = length
                else:
                    long = length
                if long - short < 0.02 * long:
                    break
            weights, margins = weights + length * step, margins + length * shift
    return weights
