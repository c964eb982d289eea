"""One-step fusion methods by name, and their ranking by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

from voxfuse.errors import InputError
from voxfuse.evaluation.curves import DetCurve
from voxfuse.evaluation.summary import measured_trials
from voxfuse.fusion.node import FUSERS, NORMALISERS, Node
from voxfuse.fusion.tree import cross_fit
from voxfuse.io.labels import Label
from voxfuse.io.scores.table import SCORE, ScoreTable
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
        ranking.append(judge(method, development.with_columns({SCORE: fused})))
        progress("ranking methods", len(ranking), len(methods))
    return sorted(ranking, key=lambda ranked: ranked.min_cllr)


def judge(method: str, held_out: ScoreTable) -> Ranked:
    trials = measured_trials(held_out, SCORE)
    curve = DetCurve.of(trials.columns[SCORE], trials.is_target)
    return Ranked(method, curve.eer, curve.min_cllr)


def _can_skip(method: str) -> bool:
    return method in FUSERS and FUSERS[method].can_skip
