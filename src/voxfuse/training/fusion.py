"""Fitting everything above the matchers on held-out scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import cllr
from voxfuse.fusion.bounds import elub
from voxfuse.fusion.calibration import Calibrator
from voxfuse.fusion.coverage import Coverage
from voxfuse.fusion.tree import FusionTree, cross_fit
from voxfuse.system.fusion import Fusion
from voxfuse.system.recipe import Recipe
from voxfuse.system.scorer import RAW
from voxfuse.training.domain_shift import calibrator_with_domain_shift
from voxfuse.training.held_out import HeldOut
from voxfuse.types import Floats, Progress

_GROUPS = 5
_LEAST_GAIN = 0.02
"""The share of Cllr that a cohort must save: it takes room, and fits other domains less well."""
_LEAST_CONTRIBUTION_LOG10 = 0.005
"""A smaller one is shown as 0.00."""
_MOST_TRIALS = 40_000
"""Per fit in a cross-validation: the speakers, not the trials, limit what can be learnt."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A fusion, and log10 LRs from calibrators that never saw the trial's speakers."""

    fusion: Fusion
    scores: Mapping[str, Floats]
    fused: Floats
    alone: dict[str, Floats]
    without: dict[str, Floats] = field(default_factory=dict)


def _cross_validated(held_out: HeldOut, recipe: Recipe, scores: Mapping[str, Floats]) -> Floats:
    matrix = np.column_stack(list(scores.values()))
    log10_lr = np.empty(len(matrix))
    for fold in held_out.folds(groups=_GROUPS):
        rows = np.flatnonzero(fold.train)
        thinned = rows[:: 1 + len(rows) // _MOST_TRIALS]
        fitted = calibrator_with_domain_shift(held_out, recipe, tuple(scores), matrix, thinned)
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
                kind: cllr(_cross_validated(held_out, recipe, scores), held_out.table.is_target)
                for kind, scores in {"with": normalised, "without": raw}.items()
            }
            if costs[name]["with"] > (1 - _LEAST_GAIN) * costs[name]["without"]:
                columns |= raw
                del cohorts[name]
    settled = replace(held_out, table=held_out.table.with_columns(columns))
    return recipe.model_copy(update={"cohorts": cohorts}), settled, costs


def fit_fusion(recipe: Recipe, held_out: HeldOut, *, progress: Progress) -> Calibration:
    """Fit the cues' trees and the calibration. The fused ratios are bounded as the fusion's are."""
    table = held_out.table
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
        return calibrator_with_domain_shift(held_out, recipe, names, matrix, np.arange(len(matrix)))

    @cache
    def validated(*names: str) -> Floats:
        chosen = {name: scores[name] for name in names}
        return _cross_validated(held_out, recipe, chosen) if names else np.zeros(len(table))

    alone = {}
    for done, name in enumerate(scores, 1):
        alone[name] = validated(name)
        progress("Calibrating", done, len(scores))
    weighted = recipe.weighted
    fused = validated(*weighted)
    bounds, without = elub(fused, table.is_target, independent=session_pairs(held_out)), {}
    for done, name in enumerate(scores, 1):
        without[name] = validated(*(other for other in weighted if other != name)).clip(*bounds)
        progress("Leaving out each cue", done, len(scores))
    singly = {name: fitted(name) for name in scores}
    coverage = Coverage.of(held_out.outlier_scores)
    fusion = Fusion(cues, weighted, fitted(*weighted), singly, bounds, coverage)
    fusion = without_idle_cues(fusion, recipe, scores, held_out.terms)
    return Calibration(fusion, scores, fused.clip(*bounds), alone, without)


def without_idle_cues(
    fusion: Fusion, recipe: Recipe, scores: Mapping[str, Floats], terms: Floats
) -> Fusion:
    """Take all weight from each cue that contributes to no trial, so that a store can skip it.

    A store always needs the matchers that make vectors, so their cues stay as they are.
    """
    matrix = np.column_stack([scores[name] for name in fusion.weighted])
    largest = abs(fusion.fused.apply(matrix, terms)[0]).max(axis=0)
    counts = largest >= min(_LEAST_CONTRIBUTION_LOG10, largest.max())
    by_vectors = [{*recipe.matchers_by_cue[cue]} <= {*recipe.searchable} for cue in fusion.weighted]
    rows = np.flatnonzero(counts | by_vectors)
    weighted = tuple(fusion.weighted[row] for row in rows)
    return replace(fusion, weighted=weighted, fused=fusion.fused.of_cues(rows))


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
