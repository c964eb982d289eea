"""Fusers: fixed rules, weights from error rates, linear classifiers and votes.

Equation numbers are those of Farrús, "Fusing prosodic and acoustic information for speaker
recognition".
"""

import hashlib
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DetCurve
from voxfuse.fusion.stage import Fuser, input_curves, nonzero
from voxfuse.io.scores import Names, ScoreTable, number_names
from voxfuse.io.scores.labels import Label
from voxfuse.types import Arrays, Bools, Floats, Ints


class Rule(Fuser):
    """Eq. 2.25 and 2.27. A sum that skips inputs is scaled up to the full number of them."""

    kind: Literal["sum", "min", "max", "median"] = "sum"
    can_skip: ClassVar[bool] = True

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
        weights = [self._user_weights(development.take(rows), common) for rows in groups]
        return {"common": common, "users": _hashes(names), "weights": np.array(weights)}

    def _user_weights(self, trials: ScoreTable, common: Floats) -> Floats:
        present, is_target = ~np.isnan(trials.matrix()), trials.is_target
        if not (present[is_target].any(axis=0) & present[~is_target].any(axis=0)).all():
            return common
        share = is_target.sum() / (is_target.sum() + self.shrinkage)
        return share * _weights(input_curves(trials)) + (1 - share) * common

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        if users is None:
            return _weighted_mean(scores, learned["common"])
        (codes,), names = number_names(users)
        by_user = dict(zip(learned["users"].tolist(), learned["weights"], strict=True))
        weights = [by_user.get(user, learned["common"]) for user in _hashes(names).tolist()]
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


class Linear(Fuser):
    """A weighted sum plus a bias, whose output is a natural-log likelihood ratio."""

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        return (scores * learned["weights"]).sum(axis=1) + learned["bias"]


class Logistic(Linear):
    """Logistic regression with both classes weighted equally, however many trials each has.

    It minimises the mean loss plus `penalty` / 2n times the squared weights of the standardised
    inputs, where n is the size of the smaller class.
    """

    kind: Literal["logistic"] = "logistic"
    penalty: float = Field(default=0.1, gt=0)

    def learn(self, development: ScoreTable) -> Arrays:
        return _logistic(development.matrix(), development.is_target, self.penalty)


class Lda(Linear):
    """Fisher's discriminant, with the mean of the two classes' covariances."""

    kind: Literal["lda"] = "lda"

    def learn(self, development: ScoreTable) -> Arrays:
        scores, is_target = development.matrix(), development.is_target
        spread = nonzero(scores.std(axis=0))
        same, different = scores[is_target] / spread, scores[~is_target] / spread
        within = (np.cov(same.T, bias=True) + np.cov(different.T, bias=True)) / 2
        gap, middle = same.mean(0) - different.mean(0), (same.mean(0) + different.mean(0)) / 2
        weights = np.linalg.solve(within + 1e-6 * np.eye(len(gap)), gap)
        return {"weights": weights / spread, "bias": np.array([-weights @ middle])}


class SpoofAware(Fuser):
    """One logistic regression against nontargets and one against spoofs; a trial must pass both.

    The output is the ratio against an even mixture of the two, -ln(mean(exp(-ratio))), after Wang
    et al., "Revisiting and improving scoring fusion for spoofing-aware speaker verification using
    compositional data analysis". Without spoof trials it equals `Logistic`.
    """

    kind: Literal["spoof-aware"] = "spoof-aware"
    penalty: float = Field(default=0.1, gt=0)

    def learn(self, development: ScoreTable) -> Arrays:
        scores, is_target = development.matrix(), development.is_target
        kinds = [development.labels == label for label in (Label.NONTARGET, Label.SPOOF)]
        subsets = [is_target | impostors for impostors in kinds if impostors.any()]
        fits = [_logistic(scores[rows], is_target[rows], self.penalty) for rows in subsets]
        return {name: np.array([fit[name] for fit in fits]) for name in ("weights", "bias")}

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        ratios = (scores[:, None] * learned["weights"]).sum(axis=2) + learned["bias"].T
        return np.log(ratios.shape[1]) - np.logaddexp.reduce(-ratios, axis=1)


def _logistic(scores: Floats, is_target: Bools, penalty: float) -> Arrays:
    from sklearn.linear_model import LogisticRegression

    classes = scores[is_target], scores[~is_target]
    centre = (classes[0].mean(axis=0) + classes[1].mean(axis=0)) / 2
    spread = nonzero(np.sqrt(sum(((part - centre) ** 2).mean(axis=0) for part in classes) / 2))
    model = LogisticRegression(
        C=min(map(len, classes)) / (penalty * len(scores)),
        class_weight="balanced",
        solver="newton-cholesky",
        tol=1e-8,
    ).fit((scores - centre) / spread, is_target)
    weights = model.coef_[0] / spread
    return {"weights": weights, "bias": model.intercept_ - weights @ centre}


class Decision(Fuser):
    """Decision-level fusion: an input accepts from its EER threshold up; the output is 1 or 0."""

    usual_normaliser: ClassVar[str] = "none"
    can_skip: ClassVar[bool] = True

    def learn(self, development: ScoreTable) -> Arrays:
        curves = input_curves(development)
        return {"thresholds": np.array([curve.eer_threshold for curve in curves])}


class Vote(Decision):
    """Accepts if all inputs do (`and`), any does (`or`), or more than half do (`majority`)."""

    kind: Literal["and", "or", "majority"] = "majority"

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        share = (scores >= learned["thresholds"]).sum(axis=1) / (~np.isnan(scores)).sum(axis=1)
        accepted = {"and": share == 1, "or": share > 0, "majority": share > 0.5}[self.kind]
        return accepted.astype(float)


class Cascade(Decision):
    """Asks the inputs in order, until one is sure. The last that has a score must decide.

    An input is sure above all but `risk` of the development nontargets, and below all but `risk`
    of the targets.
    """

    kind: Literal["cascade"] = "cascade"
    risk: float = Field(default=0.001, ge=0, lt=0.5)

    def learn(self, development: ScoreTable) -> Arrays:
        scores, is_target = development.matrix(), development.is_target
        return super().learn(development) | {
            "reject_below": np.nanquantile(scores[is_target], self.risk, axis=0),
            "accept_above": np.nanquantile(scores[~is_target], 1 - self.risk, axis=0),
        }

    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        accepts = scores >= learned["thresholds"]
        sure = np.where(accepts, scores > learned["accept_above"], scores < learned["reject_below"])
        last = scores.shape[1] - 1 - np.argmax(~np.isnan(scores[:, ::-1]), axis=1)
        deciding = np.where(sure.any(axis=1), np.argmax(sure, axis=1), last)
        return accepts[np.arange(len(scores)), deciding].astype(float)
