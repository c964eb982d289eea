"""Fitting everything above the matchers on held-out scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.folds import speaker_folds
from voxfuse.evaluation.metrics import cllr
from voxfuse.fusion.bounds import elub
from voxfuse.fusion.calibration import Calibrator
from voxfuse.fusion.coverage import Coverage
from voxfuse.fusion.tree import FusionTree, cross_fit
from voxfuse.system.judge import Judge
from voxfuse.system.recipe import Recipe, Training
from voxfuse.system.scorer import RAW
from voxfuse.system.training.held_out import HeldOut
from voxfuse.types import Floats, Ints, Progress

_GROUPS = 5
_LEAST_GAIN = 0.02
"""The share of Cllr that a cohort must save: it takes room, and fits other domains less well."""
_SHIFT_DEVIATIONS, _SHIFT_OF_GAP = 0.85, 1 / 3
"""How far the network's scores rose on development speakers of speechocean762: in deviations of
the impostors' scores, and as a share of the gap between the classes. A cue takes the lesser."""
_MOST_TRIALS = 40_000
"""Per fit in a cross-validation: the speakers, not the trials, limit what can be learnt."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A judge, and log10 LRs from calibrators that never saw the trial's speakers."""

    judge: Judge
    fused: Floats
    alone: dict[str, Floats]
    without: dict[str, Floats]


def _fit(held_out: HeldOut, matrix: Floats, rows: Ints, settings: Training) -> Calibrator:
    """Allow for recordings that share a room, a device or an accent that the corpus lacks.

    They score higher whoever speaks, and one pair cannot show it, so some trials are shifted.
    """
    scores, is_target = matrix[rows], held_out.table.is_target[rows]
    targets, impostors = (np.ma.masked_invalid(scores[side]) for side in (is_target, ~is_target))
    gap = targets.mean(axis=0) - impostors.mean(axis=0)
    shift = np.ma.minimum(_SHIFT_DEVIATIONS * impostors.std(axis=0), _SHIFT_OF_GAP * gap).filled(0)
    draws = np.random.default_rng(settings.seed).random((len(rows), 1))
    scores = scores + shift * (draws < settings.unfamiliar_share)
    return Calibrator.fit(scores, held_out.terms[rows], is_target, penalty=settings.penalty)


def _cross_validated(held_out: HeldOut, scores: Mapping[str, Floats], settings: Training) -> Floats:
    matrix = np.column_stack(list(scores.values()))
    log10_lr = np.empty(len(matrix))
    for fold in speaker_folds(held_out.table, groups=_GROUPS):
        rows = np.flatnonzero(fold.train)
        fitted = _fit(held_out, matrix, rows[:: 1 + len(rows) // _MOST_TRIALS], settings)
        log10_lr[fold.test] = fitted.log10_lr(matrix[fold.test], held_out.terms[fold.test])
    return log10_lr


def settle_cohorts(
    recipe: Recipe, held_out: HeldOut
) -> tuple[Recipe, HeldOut, dict[str, dict[str, float]]]:
    """Drop each `if-helpful` cohort that does not lower its matcher's Cllr; return the costs."""
    columns, cohorts, costs = dict(held_out.table.columns), dict(recipe.cohorts), {}
    for name, settings in recipe.cohorts.items():
        normalised = {key: one for key, one in columns.items() if key.startswith(f"{name}.")}
        raw = {key: columns.pop(RAW + key) for key in normalised}
        if settings.keep == "if-helpful":
            costs[name] = {
                kind: cllr(
                    _cross_validated(held_out, scores, recipe.training),
                    held_out.table.is_target,
                )
                for kind, scores in {"with": normalised, "without": raw}.items()
            }
            if costs[name]["with"] > (1 - _LEAST_GAIN) * costs[name]["without"]:
                columns |= raw
                del cohorts[name]
    settled = replace(held_out, table=held_out.table.with_columns(columns))
    return recipe.model_copy(update={"cohorts": cohorts}), settled, costs


def calibrate(recipe: Recipe, held_out: HeldOut, *, progress: Progress) -> Calibration:
    table, settings = held_out.table, recipe.training
    cues: dict[str, str | FusionTree] = {}
    scores = {}
    for name, cue in recipe.cues.items():
        if not isinstance(cue, str):
            fit = cross_fit(cue, table)
            cues[name], scores[name] = fit.tree, fit.fused
        elif cue in table.columns:
            cues[name], scores[name] = cue, table.columns[cue]
        else:
            raise InputError(f"{recipe.name}: no column {cue!r} among {', '.join(table.columns)}")

    def fitted(*names: str) -> Calibrator:
        matrix = np.column_stack([scores[name] for name in names])
        return _fit(held_out, matrix, np.arange(len(table)), settings)

    alone, without = {}, {}
    for done, name in enumerate(scores, 1):
        alone[name] = _cross_validated(held_out, {name: scores[name]}, settings)
        others = {other: values for other, values in scores.items() if other != name}
        without[name] = (
            _cross_validated(held_out, others, settings) if others else np.zeros(len(table))
        )
        progress("Calibrating", done, len(scores))
    fused = _cross_validated(held_out, scores, settings)
    bounds = elub(fused, table.is_target, independent=_session_pairs(held_out))
    own = {name: fitted(name) for name in scores}
    judge = Judge(cues, fitted(*scores), own, bounds, Coverage.of(held_out.strangeness))
    bounded = {name: values.clip(*bounds) for name, values in without.items()}
    return Calibration(judge, fused.clip(*bounds), alone, bounded)


def _session_pairs(held_out: HeldOut) -> tuple[int, int]:
    """Trials between copies and sentences of the same two sessions count as one."""
    single = ~held_out.sides([item.length == "several" for item in held_out.items])[0]
    sessions = np.sort(np.column_stack(held_out.sides([i.session for i in held_out.items])), axis=1)
    is_target = held_out.table.is_target
    targets, nontargets = (
        len(np.unique(sessions[single & rows], axis=0)) for rows in (is_target, ~is_target)
    )
    return targets, nontargets
