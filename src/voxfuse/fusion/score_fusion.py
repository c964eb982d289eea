"""A fusion of users' score files: fitted on one set of trials, saved, and applied to another."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DetCurve
from voxfuse.evaluation.resampling import TooFewSpeakersError
from voxfuse.evaluation.summary import can_measure, measured_trials
from voxfuse.fusion.bounds import elub
from voxfuse.fusion.fusers import Logistic
from voxfuse.fusion.node import FUSERS, NORMALISERS, Node
from voxfuse.fusion.tree import FusionTree, cross_fit, fit_tree
from voxfuse.io.score_files import ScoreSet
from voxfuse.io.scores import LOG10_LR, SCORE, SCORED, UNBOUNDED, ScoreTable
from voxfuse.io.scores.labels import Label
from voxfuse.io.text import FilePath, read_toml, write_bytes
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Progress, no_progress

NO_SCORES = "no_scores"


class _Header(Settings):
    format: Literal[1]
    tree: Node
    systems: tuple[str, ...]
    calibration: tuple[float, float] | None
    bounds: tuple[float, float] | None = None
    sha256: str | None = None
    """The checksum of the arrays."""


@dataclass(frozen=True, eq=False)
class ScoreFusion:
    tree: FusionTree
    systems: tuple[str, ...]
    """The names of the development files, for `read_score_set`."""
    calibration: tuple[float, float] | None
    """The slope and offset that turn a fused score into a log10 LR."""
    bounds: tuple[float, float] | None = None
    """The lowest and highest log10 LR that the development trials support; None for no limit."""

    def apply(self, table: ScoreTable) -> ScoreTable:
        """The trials with `score` and `log10_lr`. One that cannot be fused has a log10 LR of 0."""
        inputs = {name: table.columns[table.find_column(name)] for name in self.tree.node.columns}
        fused = self.tree.apply(inputs, users=table.users)
        fused[table.abstained] = np.nan
        status = np.array([SCORED, NO_SCORES], object)[np.isnan(fused).astype(int)]
        if table.status is not None:
            status = np.where(table.abstained, table.status, status)
        return self.calibrated(replace(table, columns={SCORE: fused}, status=status))

    def calibrated(self, fused: ScoreTable) -> ScoreTable:
        if self.calibration is None:
            return fused
        (slope, offset), scores = self.calibration, fused.columns[SCORE]
        unbounded = np.nan_to_num(slope * scores + offset)
        bounded = unbounded.clip(*self.bounds) if self.bounds else unbounded
        return fused.with_columns(
            {LOG10_LR: bounded, SCORE: scores, UNBOUNDED + LOG10_LR: unbounded}
        )

    def save(self, path: FilePath) -> None:
        """Write one safetensors file, with the settings as JSON in its header."""
        arrays = self.tree.to_arrays()
        header = _Header(
            format=1,
            tree=self.tree.node,
            systems=self.systems,
            calibration=self.calibration,
            bounds=self.bounds,
            sha256=_checksum(arrays),
        )
        write_bytes(path, save(arrays, {"voxfuse_fusion": header.model_dump_json()}))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file")
        try:
            with safe_open(path, "numpy") as file:
                header = _Header.model_validate_json(file.metadata()["voxfuse_fusion"])
                arrays = {name: file.get_tensor(name) for name in list(file.keys())}
            if header.sha256 not in (None, _checksum(arrays)):
                raise ValueError("the arrays have changed")
            tree = FusionTree.from_arrays(header.tree, arrays)
            tree.apply(dict.fromkeys(header.tree.columns, 0.0))
        except (SafetensorError, LookupError, TypeError, ValueError):
            raise InputError(
                f"{path}: not a fusion saved by this version of voxfuse, or damaged"
            ) from None
        return cls(tree, header.systems, header.calibration, header.bounds)


def _checksum(arrays: Arrays) -> str:
    return hashlib.sha256(save(arrays)).hexdigest()


def beside_inputs(fusion: ScoreFusion, fused: ScoreTable, test: ScoreTable) -> ScoreTable:
    """Return the fused result beside each of its inputs, with distances negated."""
    main, distances = next(iter(fused.columns)), fusion.tree.inputs_with_sign(-1)
    columns = {name: fused.columns[name] for name in fused.columns if name.endswith(main)}
    for name in fusion.tree.node.columns:
        scores = test.columns[test.find_column(name)]
        title = f"-{name}" if name in distances else f"{name} (input)" if name in columns else name
        columns[title] = -scores if name in distances else scores
    return fused.with_columns(columns)


def development_cautions(fusion: ScoreFusion, development: ScoreTable) -> list[str]:
    """Return the warnings about the trials that a fusion was fitted on."""
    found = [
        f"{name} is not used: it lacks varying scores for both kinds of trial"
        for name in fusion.tree.inputs_with_sign(0)
    ]
    if unlabelled := int((development.labels == Label.UNKNOWN).sum()):
        found.append(f"trials left out for want of a label: {unlabelled:,}")
    if fusion.calibration is None:
        found.append("too few speakers to cross-validate, so the output has no log10_lr")
    return [f"{development.source}: {text}" for text in found + _gaps(fusion, development)]


def application_cautions(
    fusion: ScoreFusion, test: ScoreTable, development: ScoreTable | None
) -> list[str]:
    """Return the warnings about the trials that a fusion is applied to."""
    found = _gaps(fusion, test)
    if development is not None:
        found += _shifts(fusion, test, development)
        fitted_on = set() if development.users is None else set(development.users)
        if test.users is not None and (seen := fitted_on.intersection(test.users)):
            found.append(
                f"{len(seen):,} enrolled names are also in the development data; if they are the "
                "same people, the errors on these trials are optimistic"
            )
    return [f"{test.source}: {text}" for text in found]


def _gaps(fusion: ScoreFusion, table: ScoreTable) -> list[str]:
    gaps = {
        name: int((np.isnan(table.columns[table.find_column(name)]) & ~table.abstained).sum())
        for name in fusion.tree.node.columns
    }
    listed = ", ".join(f"{count:,} in {name}" for name, count in gaps.items() if count)
    return [f"missing scores: {listed}"] if listed else []


def _shifts(fusion: ScoreFusion, test: ScoreTable, development: ScoreTable) -> Iterator[str]:
    for name in fusion.tree.node.columns:
        known, new = development.columns[name], test.columns[test.find_column(name)]
        outside = (new < np.fmin.reduce(known)) | (new > np.fmax.reduce(known))
        if outside.sum() > (~np.isnan(new)).sum() / 2:
            yield (
                f"most of {name} lies outside its development range; "
                "check that both sets of files are from the same systems, in the same order"
            )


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
    can_skip = {name for name, fuser in FUSERS.items() if fuser.can_skip}
    unsuited = set(METHODS) - can_skip if missing == "skip" else set()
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
    trials = measured_trials(fusion.calibrated(held_out))
    fusion = replace(fusion, bounds=elub(trials.columns[LOG10_LR], trials.is_target))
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
