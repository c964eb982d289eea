"""Decision-level fusers. Each input decides by itself, and the output is 1 (accept) or 0."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from voxfuse.fusion.stage import Fuser, input_curves
from voxfuse.io.scores.table import Names, ScoreTable
from voxfuse.types import Arrays, Floats


class Decision(Fuser):
    """An input accepts from its development EER threshold up."""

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
