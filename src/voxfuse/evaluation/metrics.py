"""The field's measures of a verification system, as plain functions of scores and labels.

Cllr and minCllr follow Brümmer and du Preez, "Application-independent evaluation of speaker
detection". To take several measures from one sort of the scores, use `DetCurve`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from voxfuse.evaluation.curves import DEFAULT_COST, Cost, DetCurve, checked_trials
from voxfuse.types import Bools, Floats


def eer(scores: ArrayLike, is_target: ArrayLike, *, convex_hull: bool = False) -> float:
    """The equal error rate as a fraction, on the interpolated ROC or on its convex hull."""
    curve = DetCurve.of(scores, is_target)
    return (curve.hull if convex_hull else curve).eer


def min_dcf(scores: ArrayLike, is_target: ArrayLike, *, cost: Cost = DEFAULT_COST) -> float:
    """The detection cost at the best threshold, where 1 is the cost of ignoring the scores."""
    return DetCurve.of(scores, is_target).min_dcf(cost)


def actual_dcf(log10_lr: ArrayLike, is_target: ArrayLike, *, cost: Cost = DEFAULT_COST) -> float:
    """The detection cost at the Bayes threshold, on the scale of `min_dcf`."""
    return DetCurve.of(log10_lr, is_target).dcf(cost.log10_lr_threshold, cost)


def cllr(log10_lr: ArrayLike, is_target: ArrayLike) -> float:
    """The cost of likelihood ratios in bits: 0 is perfect, and always answering 1 costs 1."""
    values, labels = checked_trials(log10_lr, is_target)
    bits = cost_in_bits(values, labels)
    return float(bits[labels].mean() + bits[~labels].mean()) / 2


def cost_in_bits(log10_lr: Floats, is_target: Bools) -> Floats:
    """Each trial's term in Cllr."""
    return np.logaddexp(0, np.where(is_target, -log10_lr, log10_lr) * math.log(10)) / math.log(2)


def min_cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """Cllr after the best monotonic calibration on these very trials."""
    return DetCurve.of(scores, is_target).min_cllr


def pav_log10_lr(scores: ArrayLike, is_target: ArrayLike) -> Floats:
    """Each trial's ratio under that calibration; infinite where the classes do not overlap."""
    hull = DetCurve.of(scores, is_target).hull
    return hull.log10_lr[np.searchsorted(hull.scores, np.asarray(scores), side="right") - 1]


def wald_interval(rate: float, *, trials: int) -> tuple[float, float]:
    """The 95% interval of Farrús's Eq. 3.1. It takes trials as independent, so it is too narrow."""
    margin = 1.96 * math.sqrt(rate * (1 - rate) / trials)
    return max(rate - margin, 0.0), min(rate + margin, 1.0)
