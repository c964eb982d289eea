"""Fusers that learn a weighted sum, whose output is a natural-log likelihood ratio."""

from typing import Literal

import numpy as np
from pydantic import Field

from voxfuse.fusion.stage import Fuser, nonzero
from voxfuse.io.labels import Label
from voxfuse.io.scores.table import Names, ScoreTable
from voxfuse.types import Arrays, Bools, Floats


class Linear(Fuser):
    """Learns `weights` and a `bias`, so each input's part in a result can be shown."""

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
        rivals = [development.labels == label for label in (Label.NONTARGET, Label.SPOOF)]
        fits = [
            _logistic(scores[is_target | rival], is_target[is_target | rival], self.penalty)
            for rival in rivals
            if rival.any()
        ]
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
