"""Fitting everything above the matchers on held-out scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import cllr
from voxfuse.fusion.bounds import elub
from voxfuse.fusion.calibration import Calibrator
from voxfuse.fusion.coverage import Coverage
from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import FusionTree, cross_fit
from voxfuse.system.fusion import Fusion
from voxfuse.system.recipe import Recipe
from voxfuse.system.scorer import RAW
from voxfuse.training.held_out import HeldOut
from voxfuse.types import Bools, Floats, Ints, Progress

_GROUPS = 5
_LEAST_GAIN = 0.02
"""The share of Cllr that a cohort must save: it takes room, and fits other domains less well."""
_SHIFTS = {"embedding": (0.25, 0.15), "supervector": (0.6, 0.85), "gmm-ubm": (0.6, 0.85)}
_OTHER_SHIFTS = (0.35, 0.15)
"""How far a matcher's scores rise when both recordings share an unfamiliar set-up, and when they
share a text, as shares of the gap between the classes. docs/training.md gives their source."""
_MOST_TRIALS = 40_000
"""Per fit in a cross-validation: the speakers, not the trials, limit what can be learnt."""


_Fit: TypeAlias = Callable[[tuple[str, ...], Floats, Ints], Calibrator]
"""Fits a calibrator for the named cues, on these rows of their (trials, cues) scores."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A fusion, and log10 LRs from calibrators that never saw the trial's speakers."""

    fusion: Fusion
    scores: Mapping[str, Floats]
    fused: Floats
    alone: dict[str, Floats]
    without: dict[str, Floats] = field(default_factory=dict)


def class_gap(scores: Floats, is_target: Bools) -> Floats:
    """Return how far the targets' mean lies above the impostors', for each column."""
    targets, impostors = (np.ma.masked_invalid(scores[rows]) for rows in (is_target, ~is_target))
    return np.ma.filled(targets.mean(axis=0) - impostors.mean(axis=0), 0)


def _shifts(recipe: Recipe, cue: str | Node) -> tuple[float, float]:
    columns = [cue] if isinstance(cue, str) else cue.columns
    return max(
        _SHIFTS.get(settings.kind, _OTHER_SHIFTS)
        for name, settings in recipe.matchers.items()
        if any(fnmatchcase(name, column.partition(".")[0]) for column in columns)
    )


def _afresh(held_out: HeldOut, recipe: Recipe) -> _Fit:
    """Fit with an allowance for recordings that share a set-up that the corpora lack, or a text.

    They score higher whoever speaks, and one pair cannot show it. So some trials are shifted up
    for each cause, by an exponentially distributed amount, as only its mean is known.
    """
    settings = recipe.training

    def fit(names: tuple[str, ...], matrix: Floats, rows: Ints) -> Calibrator:
        scores, is_target = matrix[rows], held_out.table.is_target[rows]
        first = held_out.corpora[rows] == 0
        shares = np.transpose([_shifts(recipe, recipe.cues.get(name, name)) for name in names])
        random, size = np.random.default_rng(settings.seed), (len(rows), len(shares))
        amounts = (random.random(size) < settings.unfamiliar_share) * random.exponential(size=size)
        scores = scores + amounts @ shares * class_gap(scores[first], is_target[first])
        return Calibrator.fit(scores, held_out.terms[rows], is_target, penalty=settings.penalty)

    return fit


def _cross_validated(held_out: HeldOut, scores: Mapping[str, Floats], fit: _Fit) -> Floats:
    matrix = np.column_stack(list(scores.values()))
    log10_lr = np.empty(len(matrix))
    for fold in held_out.folds(groups=_GROUPS):
        rows = np.flatnonzero(fold.train)
        fitted = fit(tuple(scores), matrix, rows[:: 1 + len(rows) // _MOST_TRIALS])
        log10_lr[fold.test] = fitted.log10_lr(matrix[fold.test], held_out.terms[fold.test])
    return log10_lr


def settle_cohorts(
    recipe: Recipe, held_out: HeldOut
) -> tuple[Recipe, HeldOut, dict[str, dict[str, float]]]:
    """Drop each `if-helpful` cohort that does not lower its matcher's Cllr; return the costs."""
    columns, cohorts, costs = dict(held_out.table.columns), dict(recipe.cohorts), {}
    for name, settings in recipe.cohorts.items():
        normalised = {key: values for key, values in columns.items() if key.startswith(f"{name}.")}
        raw = {key: columns.pop(RAW + key) for key in normalised}
        if settings.keep == "if-helpful":
            costs[name] = {
                kind: cllr(
                    _cross_validated(held_out, scores, _afresh(held_out, recipe)),
                    held_out.table.is_target,
                )
                for kind, scores in {"with": normalised, "without": raw}.items()
            }
            if costs[name]["with"] > (1 - _LEAST_GAIN) * costs[name]["without"]:
                columns |= raw
                del cohorts[name]
    settled = replace(held_out, table=held_out.table.with_columns(columns))
    return recipe.model_copy(update={"cohorts": cohorts}), settled, costs


def fit_fusion(recipe: Recipe, held_out: HeldOut, *, progress: Progress) -> Calibration:
    """Fit the cues' trees and the calibration. The fused ratios are bounded as the fusion's are."""
    table, fit = held_out.table, _afresh(held_out, recipe)
    cues: dict[str, str | FusionTree] = {}
    scores = {}
    for name, cue in recipe.cues.items():
        if not isinstance(cue, str):
            found = cross_fit(cue, table)
            cues[name], scores[name] = found.tree, found.fused
        elif cue in table.columns:
            cues[name], scores[name] = cue, table.columns[cue]
        else:
            raise InputError(f"{recipe.name}: no column {cue!r} among {', '.join(table.columns)}")

    def fitted(*names: str) -> Calibrator:
        matrix = np.column_stack([scores[name] for name in names])
        return fit(names, matrix, np.arange(len(matrix)))

    alone = {}
    for done, name in enumerate(scores, 1):
        alone[name] = _cross_validated(held_out, {name: scores[name]}, fit)
        progress("Calibrating", done, len(scores))
    weighted = {name: scores[name] for name in recipe.weighted}
    fused = _cross_validated(held_out, weighted, fit)
    bounds, without = elub(fused, table.is_target, independent=session_pairs(held_out)), {}
    for done, name in enumerate(scores, 1):
        others = {other: values for other, values in weighted.items() if other != name}
        ratios = _cross_validated(held_out, others, fit) if others else np.zeros(len(table))
        without[name] = ratios.clip(*bounds)
        progress("Leaving out each cue", done, len(scores))
    singly = {name: fitted(name) for name in scores}
    coverage = Coverage.of(held_out.outlier_scores)
    fusion = Fusion(cues, recipe.weighted, fitted(*weighted), singly, bounds, coverage)
    return Calibration(fusion, scores, fused.clip(*bounds), alone, without)


def session_pairs(held_out: HeldOut) -> tuple[int, int]:
    """Count the target and nontarget trials, with those between the same two sessions as one.

    A model of several sessions counts only for a speaker who has no other kind.
    """
    sides, is_target = held_out.sides, held_out.table.is_target
    several = held_out.by_trial([side.length == "several" for side in sides])[0]
    speakers = held_out.by_trial([side.speaker for side in sides])[0]
    counted = ~several | ~np.isin(speakers, speakers[~several])
    sessions = np.sort(np.column_stack(held_out.by_trial([side.session for side in sides])), axis=1)
    targets, nontargets = (
        len(np.unique(sessions[counted & rows], axis=0)) for rows in (is_target, ~is_target)
    )
    return targets, nontargets
