"""The systems of the chapter, and their error rates on the two scored splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from voxfuse.evaluation.bootstrap import resample
from voxfuse.evaluation.metrics import eer
from voxfuse.evaluation.speakers import find_speakers
from voxfuse.features.units import UnitKind
from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import fit_tree
from voxfuse.io.scores.table import ScoreTable
from voxfuse.matchers.neighbours import NeighbourSettings
from voxfuse.studies.estimates import REPLICATES, rejecting_missing
from voxfuse.studies.prosody.scores import SPECTRUM, joined, thesis_settings
from voxfuse.types import Floats

DISTANCES = ("euclidean", "mahalanobis", "kullback-leibler")
NEIGHBOURS = (1, 3)
NORMALISERS = ("min-max", "z-score")
FUSERS = ("sum", "matcher-weighting")
SPLITS = ("1-3", "4-6", "1-6")
"""The thesis's names for each half of the speakers, and for both."""


@dataclass(frozen=True)
class System:
    """One column, or several fused in one step. The defaults are the thesis's choice."""

    inputs: tuple[str, ...]
    normaliser: str = "z-score"
    fuser: str = "matcher-weighting"
    distance: str = "kullback-leibler"
    k: int = 3

    def columns(self, units: UnitKind) -> list[str]:
        prefix = _prefix(units, self.distance, self.k)
        return [name if name == SPECTRUM else prefix + name for name in self.inputs]


def matchers(units: Sequence[UnitKind]) -> dict[str, NeighbourSettings]:
    """Every variant that a `System` can name."""
    best = System(())
    variants = [("prosody", *one) for one in product(DISTANCES, NEIGHBOURS)]
    return {
        _prefix(kind, distance, k) + family: thesis_settings(family, kind, distance=distance, k=k)
        for kind in units
        for family, distance, k in (*variants, ("voice_quality", best.distance, best.k))
    }


def _prefix(units: UnitKind, distance: str, k: int) -> str:
    return f"{units}/{distance}/{k}/"


class Results:
    """Fuses and resamples each system once. All share their draws, so differences are paired."""

    def __init__(self, first: ScoreTable, second: ScoreTable) -> None:
        self.both = joined([first, second])
        self._tables = dict(zip(SPLITS, (first, second, self.both), strict=True))
        self._rates: dict[tuple[System, UnitKind, str], Floats] = {}

    def scores(self, system: System, units: UnitKind) -> Floats:
        """For both splits. Each is fused with the normalisation and weights of the other."""
        columns = system.columns(units)
        if len(columns) == 1:
            return self.both.columns[columns[0]]
        node = Node.checked(
            {
                "inputs": columns,
                "normaliser": system.normaliser,
                "fuser": system.fuser,
                "orient": False,
            },
            source="the thesis's fusion",
        )
        first, second, _ = self._tables.values()
        return np.concatenate([_fused(node, second, first), _fused(node, first, second)])

    def rates(self, system: System, units: UnitKind, split: str = SPLITS[-1]) -> Floats:
        """The EER and then its replicates; NaN for a system that scores under half the trials."""
        if (system, units, split) not in self._rates:
            table, scores = self._tables[split], self.scores(system, units)
            scores = scores[-len(table) :] if split == SPLITS[1] else scores[: len(table)]
            filled = rejecting_missing(scores)
            draws = resample(filled, table.is_target, find_speakers(table), count=REPLICATES)
            rates = np.append(eer(filled, table.is_target), draws["eer"])
            if np.isnan(scores).mean() > 0.5:
                rates[:] = np.nan
            self._rates[system, units, split] = rates
        return self._rates[system, units, split]


def _fused(node: Node, development: ScoreTable, test: ScoreTable) -> Floats:
    """NaN if there is nothing to learn from, as when short files hold no pauses."""
    for name in node.columns:
        known = ~np.isnan(development.columns[name])
        if len(set(development.is_target[known])) > 1 and np.ptp(development.columns[name][known]):
            return fit_tree(node, development).apply(test.columns)
    return np.full(len(test), np.nan)
