"""The root of a system's fusion: logistic regression whose weights follow the condition.

    ln LR = bias(q) + sum over cues of weight(q) * (score - neutral(q))

Here q are terms that describe the two recordings. `neutral` is the score halfway between the two
classes in that condition, so a cue's contribution has the sign of its evidence, and a cue with no
score adds nothing. Weights are positive: exp of a linear function of q.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.types import Bools, Floats

_LEAST_WEIGHT = -12.0
_BIAS_RELEVANCE, _WEIGHT_RELEVANCE, _EFFECT_RELEVANCE = 0.3, 1.0, 5.0
"""The penalties on a change to a parent's bias, log weights and effects of the condition, with
one new speaker. They fall in proportion to the number of speakers."""
_NEUTRAL_RELEVANCE = 100.0
"""MAP relevance factor, in speakers, for the quality-dependent score offsets."""


def trial_terms(model: Floats, probe: Floats) -> Floats:
    """Return q from both sides' (trials, quality measures). Swapping the sides changes nothing."""
    brief, narrow, noisy, several = (model + probe).T
    briefest, narrowest, noisiest, _ = np.maximum(model, probe).T
    # The logarithms keep telling lengths apart where `brief` has all but reached 0.
    short, shortest = np.log(model[:, 0] * probe[:, 0]), np.log(briefest)
    singly = [brief, briefest, short, shortest, narrow, narrowest, noisy, noisiest, several]
    jointly = [brief * narrowest, shortest * narrowest, shortest * noisiest, noisiest * narrowest]
    return np.column_stack([np.ones(len(model)), *singly, *jointly])


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Each row of `neutral` and `log_weights` belongs to a cue, and each column to a term."""

    neutral: Floats
    log_weights: Floats
    bias: Floats

    def apply(self, scores: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """Return the (trials, cues) contributions and the offsets, which sum to log10 LR."""
        evidence = np.nan_to_num(scores - terms @ self.neutral.T)
        contributions = np.exp(terms @ self.log_weights.T) * evidence
        return contributions / math.log(10), terms @ self.bias / math.log(10)

    def log10_lr(self, scores: Floats, terms: Floats) -> Floats:
        contributions, offsets = self.apply(scores, terms)
        return contributions.sum(axis=1) + offsets

    @classmethod
    def fit(cls, scores: Floats, terms: Floats, is_target: Bools, *, penalty: float) -> Self:
        """Minimise Cllr, in nats, plus `penalty` times the squares of the condition's effects."""
        neutral = np.stack([_neutral(column, terms, is_target) for column in scores.T])
        evidence = np.nan_to_num(scores - terms @ neutral.T)
        spread = np.maximum(evidence.std(axis=0), 1e-9)
        centre = np.append(0, terms.mean(axis=0)[1:])
        start = np.zeros((1 + len(neutral), terms.shape[1]))
        # A step in a log weight changes the ratio several times more than one in the bias.
        stiffness = np.full(start.shape, 10 * penalty)
        stiffness[0], stiffness[:, 0] = penalty, 0
        found = _minimise(start, stiffness, penalty, evidence / spread, terms - centre, is_target)
        found[:, 0] -= found @ centre
        found[1:, 0] -= np.log(spread)
        return cls(neutral, found[1:], found[0])

    def adapted(self, scores: Floats, terms: Floats, is_target: Bools, *, speakers: int) -> Self:
        """Minimise Cllr on the trials of a few speakers, with a penalty on every change."""
        centre = np.append(0, terms.mean(axis=0)[1:])
        residuals = (scores - terms @ self.neutral.T).T
        stiff = _NEUTRAL_RELEVANCE / speakers
        neutral = self.neutral + [_neutral(one, terms, is_target, stiff) for one in residuals]
        evidence = np.nan_to_num(scores - terms @ neutral.T)
        start = np.vstack([self.bias, self.log_weights])
        start[:, 0] += start @ centre
        stiffness = np.full(start.shape, _EFFECT_RELEVANCE)
        stiffness[0, 0], stiffness[1:, 0] = _BIAS_RELEVANCE, _WEIGHT_RELEVANCE
        found = _minimise(start, stiffness / speakers, 0, evidence, terms - centre, is_target)
        found[:, 0] -= found @ centre
        return type(self)(neutral, found[1:], found[0])


def _neutral(scores: Floats, terms: Floats, is_target: Bools, stiffness: float = 1e-3) -> Floats:
    middle = np.zeros(terms.shape[1])
    for rows in (is_target, ~is_target):
        known = rows & ~np.isnan(scores)
        ridge = np.diag([1e-9, *[stiffness * known.sum() + 1] * (terms.shape[1] - 1)])
        gram = terms[known].T @ terms[known] + ridge
        middle += np.linalg.solve(gram, terms[known].T @ scores[known]) / 2
    return middle


def _minimise(
    start: Floats,
    stiffness: Floats,
    penalty: float,
    evidence: Floats,
    terms: Floats,
    is_target: Bools,
) -> Floats:
    """The bias is in the first row of the parameters, and each cue's log weight in the others.

    `stiffness` holds each parameter to its `start`, and `penalty` holds the weights to 0.
    """
    from scipy.optimize import minimize

    signs = np.where(is_target, 1.0, -1.0)
    shares = 0.5 / np.where(is_target, is_target.sum(), (~is_target).sum())

    def cost(flat: Floats) -> tuple[float, Floats]:
        parameters = flat.reshape(start.shape)
        parts = np.exp(np.minimum(terms @ parameters[1:].T, 20)) * evidence
        losses = np.logaddexp(0, -signs * (parts.sum(axis=1) + terms @ parameters[0]))
        slopes = shares * signs * np.expm1(-losses)
        gradient = np.vstack([slopes @ terms, (parts * slopes[:, None]).T @ terms])
        weights, moved = np.exp(parameters[1:, 0]), parameters - start
        gradient[1:, 0] += penalty * weights**2
        total = shares @ losses + (stiffness * moved**2).sum() + penalty * weights @ weights / 2
        return float(total), (gradient + 2 * stiffness * moved).ravel()

    limits = [(at + _LEAST_WEIGHT, at - _LEAST_WEIGHT) for at in start.flat]
    found = minimize(cost, start.ravel(), method="L-BFGS-B", jac=True, bounds=limits, tol=1e-8)
    return found.x.reshape(start.shape)
