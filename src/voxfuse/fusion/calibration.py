"""The root of a system's fusion: logistic regression whose weights follow the condition.

    ln LR = bias(q) + sum over cues of weight(q) * (score - neutral(q))

Here q are terms that describe the two recordings. `neutral` is the score halfway between the two
classes in that condition, so a cue's contribution has the sign of its evidence, and a cue with no
score adds nothing. Weights are positive: exp of a linear function of q. Above `neutral`, each
cue's weight has its own factor: likeness must count less where strangers may share a microphone.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.types import Bools, Floats, Ints

_MOST_CHANGE = 12.0
"""How far a fit may move any parameter."""
_BIAS_RELEVANCE = 0.3
"""The penalty on a change to a parent's bias, with one new speaker. It falls in proportion to the
number of speakers."""
_WEIGHT_RELEVANCE = 1.0
"""The same, for the log weights and the log factors."""
_EFFECT_RELEVANCE = 5.0
"""The same, for the effects of the condition."""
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
    log_factors: Floats | None = None
    """For each cue's scores above `neutral`. Without them, the ratio is linear in the scores."""

    def weights(self, terms: Floats, is_above: Bools | bool = False) -> Floats:
        """Return (trials, cues): the nats for a unit of each score, below `neutral` or above it."""
        factors = 0 if self.log_factors is None else is_above * self.log_factors
        return np.exp(terms @ self.log_weights.T + factors)

    def apply(self, scores: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """Return the (trials, cues) contributions and the offsets, which sum to log10 LR."""
        evidence = np.nan_to_num(scores - terms @ self.neutral.T)
        contributions = self.weights(terms, evidence > 0) * evidence
        return contributions / math.log(10), terms @ self.bias / math.log(10)

    def log10_lr(self, scores: Floats, terms: Floats) -> Floats:
        contributions, offsets = self.apply(scores, terms)
        return contributions.sum(axis=1) + offsets

    def of_cues(self, rows: Ints) -> Self:
        """Return the calibrator of some of the cues. The others then add nothing."""
        factors = None if self.log_factors is None else self.log_factors[rows]
        return type(self)(self.neutral[rows], self.log_weights[rows], self.bias, factors)

    @classmethod
    def fit(cls, scores: Floats, terms: Floats, is_target: Bools, *, penalty: float) -> Self:
        """Minimise Cllr, in nats, plus `penalty` times the squares of the condition's effects."""
        neutral = neutral_scores(scores, terms, is_target)
        evidence = np.nan_to_num(scores - terms @ neutral.T)
        spread = np.maximum(evidence.std(axis=0), 1e-9)
        prior = _Prior.afresh(len(neutral), terms.shape[1], penalty, factors=0)
        found, _ = _minimise(prior, evidence / spread, terms, is_target)
        found[1:, 0] -= np.log(spread)
        return cls(neutral, found[1:], found[0])

    def rescaled(self, scores: Floats, terms: Floats, is_target: Bools, *, penalty: float) -> Self:
        """Keep the proportions of the weights in each condition; fit the rest, and the factors."""
        neutral = neutral_scores(scores, terms, is_target)
        evidence = self.weights(terms) * np.nan_to_num(scores - terms @ neutral.T)
        prior = _Prior.afresh(1, terms.shape[1], penalty, factors=len(neutral))
        (bias, scale), log_factors = _minimise(prior, evidence, terms, is_target)
        return type(self)(neutral, self.log_weights + scale, bias, log_factors)

    def adapted(self, scores: Floats, terms: Floats, is_target: Bools, *, speakers: int) -> Self:
        """Minimise Cllr on the trials of a few speakers, with a penalty on every change."""
        residuals, stiff = scores - terms @ self.neutral.T, _NEUTRAL_RELEVANCE / speakers
        neutral = self.neutral + neutral_scores(residuals, terms, is_target, stiff)
        evidence = np.nan_to_num(scores - terms @ neutral.T)
        start = np.vstack([self.bias, self.log_weights])
        stiffness = np.full(start.shape, _EFFECT_RELEVANCE / speakers)
        stiffness[0, 0], stiffness[1:, 0] = _BIAS_RELEVANCE / speakers, _WEIGHT_RELEVANCE / speakers
        prior = _Prior(start, stiffness, self.log_factors, _WEIGHT_RELEVANCE / speakers, decay=0)
        found, log_factors = _minimise(prior, evidence, terms, is_target)
        return type(self)(neutral, found[1:], found[0], log_factors)


def mean_scores(scores: Floats, terms: Floats, stiffness: float = 1e-3) -> Floats:
    """Return the (cues, terms) of a ridge regression of each column, without its NaNs."""
    means = []
    for column in scores.T:
        known = ~np.isnan(column)
        ridge = np.diag([1e-9, *[stiffness * known.sum() + 1] * (terms.shape[1] - 1)])
        gram = terms[known].T @ terms[known] + ridge
        means.append(np.linalg.solve(gram, terms[known].T @ column[known]))
    return np.stack(means)


def neutral_scores(
    scores: Floats, terms: Floats, is_target: Bools, stiffness: float = 1e-3
) -> Floats:
    """Return the (cues, terms) that give the scores halfway between the two classes' means."""
    means = [mean_scores(scores[rows], terms[rows], stiffness) for rows in (is_target, ~is_target)]
    return np.mean(means, axis=0)


@dataclass(frozen=True, eq=False)
class _Prior:
    """Where a fit starts, and how stiffly each parameter is held there.

    The bias is in the first row. The log weights follow: a row for each cue, or one for them all.
    The first column is held at the mean condition.
    """

    start: Floats
    stiffness: Floats
    log_factors: Floats | None
    factor_stiffness: float
    decay: float
    """How strongly the weights are drawn to 0."""

    @classmethod
    def afresh(cls, rows: int, terms: int, penalty: float, *, factors: int) -> Self:
        start = np.zeros((1 + rows, terms))
        # A step in a log weight changes the ratio several times more than one in the bias.
        stiffness = np.full(start.shape, 10 * penalty)
        stiffness[0], stiffness[:, 0] = penalty, 0
        return cls(start, stiffness, np.zeros(factors) if factors else None, penalty, penalty)


def _minimise(
    prior: _Prior, evidence: Floats, terms: Floats, is_target: Bools
) -> tuple[Floats, Floats | None]:
    """Return the rows and the log factors with the least Cllr, in nats, plus the prior's cost."""
    from scipy.optimize import minimize

    signs = np.where(is_target, 1.0, -1.0)
    shares = 0.5 / np.where(is_target, is_target.sum(), (~is_target).sum())
    centre, start = np.append(0, terms.mean(axis=0)[1:]), prior.start.copy()
    start[:, 0] += start @ centre
    terms, size, cues = terms - centre, start.size, evidence.shape[1]
    first = np.append(start, np.zeros(cues) if prior.log_factors is None else prior.log_factors)
    held = np.append(prior.stiffness, np.full(cues, prior.factor_stiffness))
    # Without factors, nothing counts as above, so that they stay at 0.
    above = (evidence > 0) & (prior.log_factors is not None)

    def cost(flat: Floats) -> tuple[float, Floats]:
        rows = flat[:size].reshape(start.shape)
        parts = np.exp(np.minimum(terms @ rows[1:].T + above * flat[size:], 20)) * evidence
        losses = np.logaddexp(0, -signs * (parts.sum(axis=1) + terms @ rows[0]))
        slopes = shares * signs * np.expm1(-losses)
        by_cue = (parts * slopes[:, None]).T @ terms
        by_row = by_cue.reshape(len(rows) - 1, -1, len(centre)).sum(axis=1)
        weights, moved = np.exp(rows[1:, 0]), flat - first
        by_row[:, 0] += prior.decay * weights**2
        gradient = np.concatenate([slopes @ terms, *by_row, slopes @ (parts * above)])
        value = shares @ losses + held @ moved**2 + prior.decay * weights @ weights / 2
        return float(value), gradient + 2 * held * moved

    limits = np.column_stack([first - _MOST_CHANGE, first + _MOST_CHANGE])
    flat = minimize(cost, first, method="L-BFGS-B", jac=True, bounds=limits, tol=1e-8).x
    found = flat[:size].reshape(start.shape)
    found[:, 0] -= found @ centre
    return found, None if prior.log_factors is None else flat[size:]
