"""Fitting and applying a fusion tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DetCurve
from voxfuse.evaluation.resampling import Fold, speaker_folds
from voxfuse.fusion.node import Node
from voxfuse.fusion.stage import Fitted
from voxfuse.io.scores import Names, ScoreTable
from voxfuse.io.scores.labels import Label
from voxfuse.types import Arrays, Bools, Floats


@dataclass(frozen=True, eq=False)
class Step:
    """One fitted node: it orients its inputs, fills in missing ones, normalises and fuses."""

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
        signs, stand_ins = np.array([_orient(node, x, inputs.is_target) for x in scores.T]).T.copy()
        if not signs.any():
            return cls(node, signs, stand_ins, {}, {})
        names = [name for name, sign in zip(inputs.columns, signs, strict=True) if sign]
        oriented = (scores * signs)[:, signs != 0]
        usable = inputs.with_columns(dict(zip(names, oriented.T, strict=True)))
        normaliser = node.normaliser.learn(usable)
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


def _orient(node: Node, scores: Floats, is_target: Bools) -> tuple[float, float]:
    """Return the sign that makes an input a similarity, and the stand-in for its missing scores."""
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


Columns = Mapping[str, ArrayLike]
"""Scores by name: one number each for one trial, or equally long arrays. NaN is missing."""


@dataclass(frozen=True, eq=False)
class FusionTree:
    """A fitted node and its fitted children. `node` and `to_arrays()` together store it."""

    step: Step
    children: tuple["str | FusionTree", ...]

    @property
    def node(self) -> Node:
        """The settings, with patterns replaced by columns and every choice made."""
        return self.step.node

    def apply(self, columns: Columns, *, users: Names | None = None) -> Floats:
        """Return the fused score of each trial, shape (trials,); NaN where no input has a score."""
        inputs = [
            _leaf(columns, child) if isinstance(child, str) else child.apply(columns, users=users)
            for child in self.children
        ]
        return self.step.apply(np.column_stack(inputs), users)

    def inputs_with_sign(self, sign: int) -> list[str]:
        """The inputs, at any depth, that are read as distances (-1) or are not used (0)."""
        names = zip(self.node.input_names, self.step.signs, strict=True)
        found = [name for name, learned in names if learned == sign]
        for child in self.children:
            found += child.inputs_with_sign(sign) if isinstance(child, FusionTree) else []
        return list(dict.fromkeys(found))

    def to_arrays(self) -> Arrays:
        step = self.step
        parts = {"normaliser": step.normaliser, "fuser": step.fuser} | {
            str(index): child.to_arrays()
            for index, child in enumerate(self.children)
            if isinstance(child, FusionTree)
        }
        return {"signs": step.signs, "stand_ins": step.stand_ins} | {
            f"{prefix}.{name}": np.ascontiguousarray(values)
            for prefix, arrays in parts.items()
            for name, values in arrays.items()
        }

    @classmethod
    def from_arrays(cls, node: Node, arrays: Arrays) -> "FusionTree":
        """Rebuild a tree from its `node` and the result of `to_arrays`."""

        def under(prefix: str) -> Arrays:
            return {k.removeprefix(prefix): x for k, x in arrays.items() if k.startswith(prefix)}

        learned = under("normaliser."), under("fuser.")
        step = Step(node, arrays["signs"], arrays["stand_ins"], *learned)
        children = (
            part if isinstance(part, str) else cls.from_arrays(part, under(f"{index}."))
            for index, part in enumerate(node.inputs)
        )
        return cls(step, tuple(children))


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A tree fitted on all trials, and outputs from folds that never saw each trial's speakers."""

    tree: FusionTree
    fused: Floats
    """One for each row of the table; NaN for abstentions and unlabelled trials."""


def fit_tree(node: Node, development: ScoreTable) -> FusionTree:
    """Fit every node of a tree; a parent learns from its children's held-out outputs.

    Args:
        node: The root, whose inputs are columns, patterns of columns and other nodes.
        development: Labelled scores. Abstentions and unlabelled trials are left out.

    Examples:
        >>> scores = {"voice": [0, 1, 3, 4], "face": [20, 10, 40, 30]}
        >>> table = ScoreTable.of(scores, [False, False, True, True])
        >>> tree = fit_tree(Node(inputs=("*",), normaliser="min-max", fuser="sum"), table)
        >>> tree.apply({"voice": 2, "face": 40}).tolist()
        [1.5]
    """
    return _fit_root(node, development, held_out=False).tree


def cross_fit(node: Node, development: ScoreTable) -> CrossFit:
    """`fit_tree`, and the held-out outputs on which to calibrate or evaluate the tree."""
    return _fit_root(node, development, held_out=True)


def _fit_root(node: Node, development: ScoreTable, *, held_out: bool) -> CrossFit:
    usable = ~development.abstained & (development.labels != Label.UNKNOWN)
    table = development.take(usable)
    if (development.labels == Label.UNKNOWN).all():
        raise InputError(f"{table.source}: has no labels; add a label column or give a key file")
    if table.is_target.all() or not table.is_target.any():
        raise InputError(f"{table.source}: fitting needs scored target and nontarget trials")
    folds = cache(lambda: speaker_folds(table))
    fit = _fit(node.resolved(table.columns, source=table.source), table, folds, held_out=held_out)
    if not fit.tree.step.signs.any():
        raise InputError(f"{table.source}: no input has varying scores for both kinds of trial")
    fused = np.full(len(development), np.nan)
    fused[usable] = fit.fused
    return CrossFit(fit.tree, fused)


def _fit(
    node: Node, table: ScoreTable, folds: Callable[[], list[Fold]], *, held_out: bool
) -> CrossFit:
    children: list[str | FusionTree] = []
    cues = {}
    for name, part in zip(node.input_names, node.inputs, strict=True):
        fit = _fit(part, table, folds, held_out=True) if isinstance(part, Node) else None
        children.append(fit.tree if fit else name)
        cues[name] = fit.fused if fit else table.columns[name]
    fitted_inputs = tuple(child if isinstance(child, str) else child.node for child in children)
    inputs = table.with_columns(cues)
    step = Step.fit(node.model_copy(update={"inputs": fitted_inputs}), inputs)
    fused = np.full(len(table), np.nan)
    for fold in folds() if held_out else ():
        test = inputs.take(fold.test)
        blind = Step.fit(step.node, inputs.take(fold.train))
        fused[fold.test] = blind.apply(test.matrix(), test.users)
    return CrossFit(FusionTree(step, tuple(children)), fused)


def _leaf(columns: Columns, name: str) -> Floats:
    if name not in columns:
        raise InputError(f"the fusion needs a column {name!r}, not among {', '.join(columns)}")
    return np.atleast_1d(np.asarray(columns[name], dtype=float))
