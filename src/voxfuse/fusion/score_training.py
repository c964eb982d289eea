"""Chooses the inputs and the method for users' score files, and fits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.folds import TooFewSpeakersError
from voxfuse.evaluation.summary import can_measure
from voxfuse.fusion.linear import Logistic
from voxfuse.fusion.methods import Ranked, default_method, judge, method_node, rank_methods
from voxfuse.fusion.node import Node
from voxfuse.fusion.score_fusion import ScoreFusion
from voxfuse.fusion.tree import cross_fit, fit_tree
from voxfuse.io.documents import read_toml
from voxfuse.io.score_sets import ScoreSet
from voxfuse.io.scores.table import SCORE, ScoreTable
from voxfuse.io.text import FilePath
from voxfuse.types import Progress, no_progress


@dataclass(frozen=True, eq=False)
class Training:
    fusion: ScoreFusion
    method: str
    ranking: Sequence[Ranked] = ()
    """The methods that were cross-validated, the best first."""
    held_out: ScoreTable | None = None
    """The development trials, fused by folds that never saw their speakers."""


def read_tree(path: FilePath) -> Node:
    return Node.checked(read_toml(path), source=path)


def train_method(
    development: ScoreSet,
    method: str | None = None,
    *,
    columns: Sequence[str] = (),
    missing: str = "neutral",
    progress: Progress = no_progress,
) -> Training:
    """Fuse `columns`, or all of them, in one step. The method `all` takes the best."""
    table = development.table
    inputs = [table.find_column(name) for name in columns] or _all_inputs(development)
    _refuse_double_counting(inputs, development)
    ranking = []
    if method == "all":
        ranking = rank_methods(table, inputs, missing=missing, progress=progress)
        method = ranking[0].method
    method = method or default_method(table)
    done = train_tree(development, method_node(method, inputs, missing=missing), name=method)
    return Training(done.fusion, method, ranking or done.ranking, done.held_out)


def train_tree(development: ScoreSet, node: Node, *, name: str = "tree") -> Training:
    """Fit a tree, and calibrate it by logistic regression on its held-out outputs.

    With too few speakers for folds, a one-step tree is still fitted, but not calibrated.
    """
    table, systems = development.table, tuple(development.systems)
    # A pattern passes over a log10_lr that has cues beside it.
    offered = [c for c in table.columns if c not in development.derived or c in node.columns]
    node = node.resolved(offered, source=table.source)
    _refuse_double_counting(node.columns, development)
    try:
        fit = cross_fit(node, table)
    except TooFewSpeakersError:
        return Training(ScoreFusion(fit_tree(node, table), systems, None), name)
    held_out = table.with_columns({SCORE: fit.fused}).take(~np.isnan(fit.fused))
    if not can_measure(held_out, SCORE):
        return Training(ScoreFusion(fit.tree, systems, None), name)
    learned = Logistic().learn(held_out)
    slope, offset = (learned[part].item() / math.log(10) for part in ("weights", "bias"))
    # Noise can make a useless fusion look reversed; it then gives no evidence either way.
    fusion = ScoreFusion(fit.tree, systems, (slope, offset) if slope > 0 else (0.0, 0.0))
    return Training(fusion, name, [judge(name, held_out)], fusion.calibrated(held_out))


def _all_inputs(development: ScoreSet) -> list[str]:
    table = development.table
    filled = [name for name, scores in table.columns.items() if not np.isnan(scores).all()]
    if not filled:
        raise InputError(f"{table.source}: holds no scores")
    return [name for name in filled if not set(filled) & set(development.derived.get(name, ()))]


def _refuse_double_counting(inputs: Sequence[str], development: ScoreSet) -> None:
    for total, cues in development.derived.items():
        if total in inputs and (both := [cue for cue in cues if cue in inputs]):
            raise InputError(
                f"{development.table.source}: {total} already counts {', '.join(both)}; "
                "fuse one or the other, not both"
            )
