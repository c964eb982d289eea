"""Choosing the inputs and the method for a fusion of score files, and fitting it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DetCurve
from voxfuse.evaluation.resampling import TooFewSpeakersError
from voxfuse.evaluation.summary import can_measure, measured_trials
from voxfuse.fusion.fusers import Logistic
from voxfuse.fusion.node import FUSERS, NORMALISERS, Node
from voxfuse.fusion.score_fusion import ScoreFusion
from voxfuse.fusion.tree import cross_fit, fit_tree
from voxfuse.io.labels import Label
from voxfuse.io.score_files import ScoreSet
from voxfuse.io.scores import SCORE, ScoreTable
from voxfuse.io.text import FilePath, read_toml
from voxfuse.types import Progress, no_progress

METHODS = (*FUSERS, "he-svm")


@dataclass(frozen=True)
class Ranked:
    """A method's held-out errors on the development trials, with spoofs among the impostors."""

    method: str
    eer: float
    min_cllr: float


def method_node(method: str, inputs: Sequence[str], *, missing: str = "neutral") -> Node:
    """The node for a name such as `svm`, or `tanh+sum` to choose the normaliser too."""
    normaliser, _, fuser = method.rpartition("+")
    if fuser not in METHODS or (normaliser and normaliser not in NORMALISERS):
        raise InputError(
            f"no method {method!r}; choose from {', '.join(METHODS)}, alone or after "
            f"{', '.join(f'{name}+' for name in NORMALISERS)}"
        )
    values = {"inputs": inputs, "fuser": fuser, "missing": missing}
    return Node.checked(values | ({"normaliser": normaliser} if normaliser else {}), source=method)


def default_method(development: ScoreTable) -> str:
    return "spoof-aware" if (development.labels == Label.SPOOF).any() else "logistic"


def all_methods(development: ScoreTable, *, missing: str = "neutral") -> list[str]:
    """The default, every other fuser that suits the table, and the sum after each normaliser."""
    unsuited = {name for name in METHODS if missing == "skip" and not _can_skip(name)}
    if development.users is None:
        unsuited.add("user-weighting")
    if default_method(development) != "spoof-aware":
        unsuited.add("spoof-aware")
    sums = [f"{name}+sum" for name in NORMALISERS if name not in ("none", "z-score")]
    names = dict.fromkeys([default_method(development), *METHODS, *sums])
    return [name for name in names if name not in unsuited]


def rank_methods(
    development: ScoreTable,
    inputs: Sequence[str],
    *,
    missing: str = "neutral",
    progress: Progress = no_progress,
) -> list[Ranked]:
    """The best first, by minCllr, which depends less than the EER on a few trials."""
    methods, ranking = all_methods(development, missing=missing), []
    for method in methods:
        fused = cross_fit(method_node(method, inputs, missing=missing), development).fused
        ranking.append(_ranked(method, development.with_columns({SCORE: fused})))
        progress("ranking methods", len(ranking), len(methods))
    return sorted(ranking, key=lambda ranked: ranked.min_cllr)


def _ranked(method: str, held_out: ScoreTable) -> Ranked:
    trials = measured_trials(held_out, SCORE)
    curve = DetCurve.of(trials.columns[SCORE], trials.is_target)
    return Ranked(method, curve.eer, curve.min_cllr)


def _can_skip(method: str) -> bool:
    return method in FUSERS and FUSERS[method].can_skip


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
    return Training(fusion, name, [_ranked(name, held_out)], fusion.calibrated(held_out))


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
