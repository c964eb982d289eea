"""Fusers that combine normalised scores by a fixed rule or by weights from their error rates.

Equation numbers are those of Farrús, "Fusing prosodic and acoustic information for speaker
recognition".
"""

import hashlib
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from voxfuse.errors import InputError
from voxfuse.evaluation.curves import DetCurve
from voxfuse.fusion.stage import Fuser, input_curves
from voxfuse.io.scores.table import Names, ScoreTable, number_names
from voxfuse.types import Arrays, Floats, Ints


class Rule(Fuser):
    """Eq. 2.25 and 2.27. A sum that skips inputs is scaled up to the full number of them."""

    kind: Literal["sum", "min", "max", "median"] = "sum"
    can_skip: ClassVar[bool] = True

    def learn(self, development: ScoreTable) -> Arrays:
        return {}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        if self.kind == "sum":
            return np.nanmean(scores, axis=1) * scores.shape[1]
        if self.kind == "median":
            return np.nanmedian(scores, axis=1)
        return (np.fmin if self.kind == "min" else np.fmax).reduce(scores, axis=1)


class Product(Fuser):
    """Eq. 2.26. Scores below 0 count as 0, so that two rejections never make an acceptance."""

    kind: Literal["product"] = "product"
    usual_normaliser: ClassVar[str] = "min-max"

    def learn(self, development: ScoreTable) -> Arrays:
        return {}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        return np.maximum(scores, 0).prod(axis=1)


class MatcherWeighting(Fuser):
    """Eq. 2.28: weights in proportion to 1 / EER."""

    kind: Literal["matcher-weighting"] = "matcher-weighting"
    can_skip: ClassVar[bool] = True

    def learn(self, development: ScoreTable) -> Arrays:
        return {"weights": _weights(input_curves(development))}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        return _weighted_mean(scores, learned["weights"])


class UserWeighting(Fuser):
    """Matcher weighting for each enrolled user, from the development trials that claim to be them.

    A user with n target trials gets n / (n + `shrinkage`) of their own weights, and the rest of the
    common ones. Other users get the common weights. Users are stored as hashes of their names.
    """

    kind: Literal["user-weighting"] = "user-weighting"
    shrinkage: float = Field(default=10.0, ge=0)
    can_skip: ClassVar[bool] = True

    def learn(self, development: ScoreTable) -> Arrays:
        if development.users is None:
            raise InputError(f"{development.source}: user weighting needs an enrolment column")
        common = _weights(input_curves(development))
        (codes,), names = number_names(development.users)
        groups = np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1])
        weights = [self._own_weights(development.take(rows), common) for rows in groups]
        return {"common": common, "users": _hashes(names), "weights": np.array(weights)}

    def _own_weights(self, trials: ScoreTable, common: Floats) -> Floats:
        present, is_target = ~np.isnan(trials.matrix()), trials.is_target
        if not (present[is_target].any(axis=0) & present[~is_target].any(axis=0)).all():
            return common
        trust = is_target.sum() / (is_target.sum() + self.shrinkage)
        return trust * _weights(input_curves(trials)) + (1 - trust) * common

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        if users is None:
            return _weighted_mean(scores, learned["common"])
        (codes,), names = number_names(users)
        own = dict(zip(learned["users"].tolist(), learned["weights"], strict=True))
        weights = [own.get(user, learned["common"]) for user in _hashes(names).tolist()]
        return _weighted_mean(scores, np.reshape(weights, (-1, scores.shape[1]))[codes])


def _weights(curves: list[DetCurve]) -> Floats:
    """An EER is floored at half an error, so that a faultless input gets a finite weight."""
    inverse = np.array([1 / max(curve.eer, 0.5 / curve.targets.sum()) for curve in curves])
    return inverse / inverse.sum()


def _weighted_mean(scores: Floats, weights: Floats) -> Floats:
    return np.nansum(scores * weights, axis=1) / (~np.isnan(scores) * weights).sum(axis=1)


def _hashes(names: list[str]) -> Ints:
    digests = (hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<i8").copy()
