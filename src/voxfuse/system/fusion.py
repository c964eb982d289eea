"""From score columns to calibrated likelihood ratios."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.fusion.calibration import Calibrator
from voxfuse.fusion.coverage import Coverage
from voxfuse.fusion.tree import FusionTree
from voxfuse.types import Bools, Floats

_DECIMALS = 9
"""Ratios are rounded, since matrix products differ in their last bits with the batch's size."""


def rounded(log10_lr: Floats) -> Floats:
    return np.round(log10_lr, _DECIMALS) + 0.0


@dataclass(frozen=True, eq=False)
class TrialResults:
    """Base-10 log likelihood ratios, one for each trial."""

    log10_lr: Floats
    """Within the bounds: the value to report."""
    unbounded_log10_lr: Floats
    """The value to rank by, since bounding makes ties."""
    voice_log10_lr: Floats
    """`log10_lr` without any face."""
    alone: dict[str, Floats]
    """What each cue says by itself, within the bounds; NaN where it has no score."""
    unbounded_alone: dict[str, Floats]
    contributions: dict[str, Floats]
    offset: Floats
    """With the contributions, it sums to the ratio before bounding."""
    reasons: dict[str, str]
    """For each cue that can be without a score, why."""

    @classmethod
    def empty(cls, cues: Iterable[str], reason: str) -> "TrialResults":
        """Return the results of no trials."""
        none = np.empty(0)
        by_cue: dict[str, Floats] = dict.fromkeys(cues, none)
        return cls(none, none, none, by_cue, by_cue, by_cue, none, dict.fromkeys(by_cue, reason))

    def spread(self, rows: Bools) -> "TrialResults":
        """Put these results at the marked rows of a longer list, with no evidence at the rest."""

        def filled(values: Floats, otherwise: float = 0.0) -> Floats:
            longer = np.full(len(rows), otherwise)
            longer[rows] = values
            return longer

        return TrialResults(
            log10_lr=filled(self.log10_lr),
            unbounded_log10_lr=filled(self.unbounded_log10_lr),
            voice_log10_lr=filled(self.voice_log10_lr),
            alone={name: filled(values, np.nan) for name, values in self.alone.items()},
            unbounded_alone={
                name: filled(values, np.nan) for name, values in self.unbounded_alone.items()
            },
            contributions={name: filled(values) for name, values in self.contributions.items()},
            offset=filled(self.offset),
            reasons=self.reasons,
        )

    def with_independent_cue(
        self, name: str, bounded: Floats, unbounded: Floats, reason: str
    ) -> "TrialResults":
        """Add the log10 LRs of a cue with its own calibration and bounds; NaN adds nothing."""
        added = np.nan_to_num(bounded)
        return replace(
            self,
            log10_lr=rounded(self.log10_lr + added),
            unbounded_log10_lr=rounded(self.unbounded_log10_lr + np.nan_to_num(unbounded)),
            alone=self.alone | {name: bounded},
            unbounded_alone=self.unbounded_alone | {name: unbounded},
            contributions=self.contributions | {name: added},
            reasons=self.reasons | {name: reason},
        )


@dataclass(frozen=True, eq=False)
class Fusion:
    """The calibration of all cues together and of each alone, with its bounds and coverage."""

    cues: Mapping[str, str | FusionTree]
    weighted: tuple[str, ...]
    """The cues that `fused` takes. The others are only shown."""
    fused: Calibrator
    alone: Mapping[str, Calibrator]
    bounds: tuple[float, float]
    coverage: Coverage
    store_margin_log10: float = 0.0
    """What a store adds to its thresholds, for a stored system with too little domain shift."""

    def apply(
        self,
        columns: Mapping[str, Floats],
        reasons: Mapping[str, str],
        terms: Floats,
        shrinkage: Floats,
    ) -> TrialResults:
        scores = {
            name: columns[cue] if isinstance(cue, str) else cue.apply(columns)
            for name, cue in self.cues.items()
        }
        matrix = np.column_stack([scores[name] for name in self.weighted])
        # Without any cue there is no evidence, whatever the condition suggests.
        shrinkage = shrinkage * ~np.isnan(matrix).all(axis=1)
        contributions, offset = self.fused.apply(matrix, terms)

        def final(log10_lr: Floats) -> Floats:
            return rounded(shrinkage * log10_lr)

        alone = {
            name: np.where(np.isnan(one), np.nan, self.alone[name].log10_lr(one[:, None], terms))
            for name, one in scores.items()
        }
        leaves = {
            name: [cue] if isinstance(cue, str) else cue.node.columns
            for name, cue in self.cues.items()
        }
        unbounded = final(contributions.sum(axis=1) + offset)
        return TrialResults(
            log10_lr=unbounded.clip(*self.bounds),
            unbounded_log10_lr=unbounded,
            voice_log10_lr=unbounded.clip(*self.bounds),
            alone={name: final(values).clip(*self.bounds) for name, values in alone.items()},
            unbounded_alone={name: final(values) for name, values in alone.items()},
            contributions=dict.fromkeys(scores, np.zeros(len(offset)))
            | dict(zip(self.weighted, map(final, contributions.T), strict=True)),
            offset=final(offset),
            reasons={name: reasons[own[0]] for name, own in leaves.items() if own[0] in reasons},
        )
