"""One node's own work: orient its inputs, deal with missing ones, normalise and fuse."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.evaluation.curves import DetCurve
from voxfuse.fusion.node import Node
from voxfuse.fusion.stage import Fitted
from voxfuse.io.scores.table import Names, ScoreTable
from voxfuse.types import Arrays, Bools, Floats


@dataclass(frozen=True, eq=False)
class Step:
    node: Node
    signs: Floats
    """1 for a similarity, -1 for a distance, and 0 for an input that had nothing to learn from."""
    stand_ins: Floats
    """The oriented score that takes the place of each input when it is missing."""
    normaliser: Arrays
    fuser: Arrays

    @classmethod
    def fit(cls, node: Node, inputs: ScoreTable) -> Self:
        """Learn from a table that has one column for each of the node's inputs."""
        scores = inputs.matrix()
        if node.missing == "abstain":
            complete = np.flatnonzero(~np.isnan(scores).any(axis=1))
            inputs, scores = inputs.take(complete), scores[complete]
        signs, stand_ins = np.array([_study(node, x, inputs.is_target) for x in scores.T]).T.copy()
        if not signs.any():
            return cls(node, signs, stand_ins, {}, {})
        names = [name for name, sign in zip(inputs.columns, signs, strict=True) if sign]
        oriented = (scores * signs)[:, signs != 0]
        normaliser = node.normaliser.learn(
            inputs.with_columns(dict(zip(names, oriented.T, strict=True)))
        )
        draft = cls(node, signs, stand_ins, normaliser, {})
        rows = draft.answerable(scores)
        prepared = dict(zip(names, draft.prepare(scores[rows]).T, strict=True))
        development = inputs.take(rows).with_columns(prepared)
        node = node.model_copy(update={"fuser": node.fuser.tuned(development)})
        return cls(node, signs, stand_ins, normaliser, node.fuser.learn(development))

    def answerable(self, scores: Floats) -> Bools:
        present = (~np.isnan(scores[:, self.signs != 0])).sum(axis=1)
        needed = np.count_nonzero(self.signs) if self.node.missing == "abstain" else 1
        return present >= max(needed, 1)

    def prepare(self, scores: Floats) -> Floats:
        """The inputs in use, as the fuser receives them."""
        oriented = np.where(np.isnan(scores), self.stand_ins, scores * self.signs)
        return Fitted(self.node.normaliser, self.normaliser).transform(oriented[:, self.signs != 0])

    def apply(self, scores: Floats, users: Names | None) -> Floats:
        """One output for each row of inputs; NaN where there is nothing to fuse."""
        outputs, rows = np.full(len(scores), np.nan), self.answerable(scores)
        if rows.any():
            outputs[rows] = Fitted(self.node.fuser, self.fuser).transform(
                self.prepare(scores[rows]), users=None if users is None else users[rows]
            )
        return outputs


def _study(node: Node, scores: Floats, is_target: Bools) -> tuple[float, float]:
    """An input's sign and its stand-in."""
    present = ~np.isnan(scores)
    scores, is_target = scores[present], is_target[present]
    if is_target.all() or not is_target.any() or scores.min() == scores.max():
        return 0.0, 0.0
    curve, sign = DetCurve.of(scores, is_target), 1.0
    if node.orient and curve.auc < 0.5:
        scores, sign = -scores, -1.0
        curve = DetCurve.of(scores, is_target)
    if node.missing == "skip":
        return sign, np.nan
    if node.missing == "lowest":
        return sign, scores.min()
    # A weak input's ratio can cross 1 anywhere, so keep to the stretch between the classes.
    low, high = np.sort([np.median(scores[is_target]), np.median(scores[~is_target])])
    return sign, float(np.clip(curve.neutral_threshold, low, high))
