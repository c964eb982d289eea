"""The chapter's systems, with their error rates here and as printed for Switchboard-I."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from voxfuse.features.phonetics.units import UnitKind
from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import fit_tree
from voxfuse.io.scores import ScoreTable
from voxfuse.matchers.neighbours import NeighbourSettings
from voxfuse.studies.findings import eer_draws
from voxfuse.studies.prosody.scores import SPECTRUM, Systems, joined, thesis_settings
from voxfuse.types import Floats

DISTANCES = ("euclidean", "mahalanobis", "kullback-leibler")
NEIGHBOURS = (1, 3)
NORMALISERS = ("min-max", "z-score")
FUSERS = ("sum", "matcher-weighting")
SPLITS = ("1-3", "4-6", "1-6")
"""The thesis's names for each half of the speakers, and for both."""


@dataclass(frozen=True)
class Variant:
    """One column, or several fused in one step. The defaults are the thesis's choice."""

    inputs: tuple[str, ...]
    normaliser: str = "z-score"
    fuser: str = "matcher-weighting"
    distance: str = "kullback-leibler"
    k: int = 3

    def columns(self, units: UnitKind) -> list[str]:
        prefix = _prefix(units, self.distance, self.k)
        return [name if name == SPECTRUM else prefix + name for name in self.inputs]


def all_matchers(units: Sequence[UnitKind]) -> Systems:
    """Every variant that a `Variant` can name."""
    return best_matchers(units) | {
        _prefix(kind, distance, k) + "prosody": thesis_settings(
            "prosody", kind, distance=distance, k=k
        )
        for kind, distance, k in product(units, DISTANCES, NEIGHBOURS)
    }


def best_matchers(
    units: Sequence[UnitKind], *, adaptive: bool = True
) -> dict[str, NeighbourSettings]:
    """The matchers with the distance and the k that the thesis chose."""
    best = Variant(())
    return {
        _prefix(kind, best.distance, best.k) + family: thesis_settings(
            family, kind, adaptive=adaptive, distance=best.distance, k=best.k
        )
        for kind, family in product(units, ("prosody", "voice_quality"))
    }


def _prefix(units: UnitKind, distance: str, k: int) -> str:
    return f"{units}/{distance}/{k}/"


class VariantResults:
    """Fuses and resamples each system once. All share their draws, so differences are paired."""

    def __init__(self, first: ScoreTable, second: ScoreTable) -> None:
        self.both = joined([first, second])
        self._tables = dict(zip(SPLITS, (first, second, self.both), strict=True))
        self._rates: dict[tuple[Variant, UnitKind, str], Floats] = {}

    def scores(self, system: Variant, units: UnitKind) -> Floats:
        """For both splits. Each is fused with the normalisation and weights of the other."""
        columns = system.columns(units)
        if len(columns) == 1:
            return self.both.columns[columns[0]]
        values = {"inputs": columns, "normaliser": system.normaliser, "fuser": system.fuser}
        node = Node.checked(values | {"orient": False}, source="the thesis's fusion")
        first, second, _ = self._tables.values()
        return np.concatenate([_fused(node, second, first), _fused(node, first, second)])

    def singly(self, units: UnitKind) -> ScoreTable:
        """Return the scores of each feature alone, with the thesis's distance and k."""
        names = SPECTRAL + FEATURES + JITTER + SHIMMER
        return self.both.with_columns({one: self.scores(Variant((one,)), units) for one in names})

    def rates(self, system: Variant, units: UnitKind, split: str = SPLITS[-1]) -> Floats:
        """The EER and then its replicates; NaN for a system that scores under half the trials."""
        if (system, units, split) not in self._rates:
            table, scores = self._tables[split], self.scores(system, units)
            scores = scores[-len(table) :] if split == SPLITS[1] else scores[: len(table)]
            rates = eer_draws(table, scores)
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


# In percent, for each distance, each of the splits.
_TABLE_3_1 = {
    "prosody.log_duration": (35.7, 36.0, 35.9, 36.0, 35.9, 36.0, 32.9, 29.9, 31.3),
    "prosody.voiced_fraction": (36.0, 37.4, 36.6, 36.6, 37.2, 36.9, 30.1, 32.8, 31.3),
    "prosody.log_mean_f0": (26.5, 27.9, 27.2, 26.8, 28.8, 28.0, 20.4, 20.0, 20.2),
    "prosody.log_max_f0": (26.6, 27.4, 27.0, 26.3, 28.8, 27.4, 18.8, 21.6, 20.2),
    "prosody.log_min_f0": (30.6, 31.0, 30.8, 30.6, 32.3, 31.5, 21.9, 21.9, 21.9),
    "prosody.log_f0_range": (34.5, 34.7, 34.8, 35.1, 34.9, 34.6, 27.2, 29.4, 28.4),
    "prosody.f0_slope": (40.8, 42.6, 41.7, 39.3, 42.3, 40.9, 39.3, 40.0, 39.5),
    "prosody.stylised_f0_slope": (39.8, 34.6, 37.5, 39.0, 33.5, 36.6, 31.0, 27.1, 29.3),
    "prosody.short_pause_rate": (47.6, 50.2, 48.7, 47.6, 50.2, 48.7, 46.8, 46.0, 46.5),
    "prosody.medium_pause_rate": (45.5, 43.2, 44.4, 45.5, 43.2, 44.4, 44.3, 43.1, 43.5),
    "prosody.long_pause_rate": (43.0, 44.7, 44.1, 43.0, 44.7, 44.1, 42.7, 44.0, 43.3),
    "prosody.log_short_pause_duration": (49.3, 50.2, 49.7, 49.5, 51.4, 50.3, 48.4, 51.3, 49.7),
    "prosody.log_medium_pause_duration": (43.0, 43.8, 43.4, 42.1, 44.3, 43.2, 41.6, 42.0, 41.8),
    "prosody.log_long_pause_duration": (47.3, 45.7, 46.4, 48.8, 46.9, 47.9, 42.7, 39.5, 41.2),
}
_TABLE_3_2 = {
    "prosody.log_duration": (33.8, 35.0, 34.2, 33.4, 34.3, 34.0, 31.6, 29.0, 30.4),
    "prosody.voiced_fraction": (33.5, 34.9, 34.6, 34.2, 36.5, 35.3, 30.1, 32.7, 31.6),
    "prosody.log_mean_f0": (24.8, 26.4, 25.7, 25.3, 28.8, 26.7, 20.4, 18.2, 19.2),
    "prosody.log_max_f0": (25.0, 24.6, 24.8, 25.6, 27.4, 26.5, 21.0, 21.8, 21.4),
    "prosody.log_min_f0": (27.7, 28.3, 27.6, 28.3, 30.3, 29.0, 22.3, 20.7, 21.5),
    "prosody.log_f0_range": (32.4, 33.7, 33.1, 31.1, 34.3, 32.2, 26.6, 28.0, 27.2),
    "prosody.f0_slope": (38.1, 41.1, 39.7, 35.6, 40.8, 38.5, 38.4, 39.4, 39.1),
    "prosody.stylised_f0_slope": (37.7, 32.8, 35.7, 38.3, 32.5, 35.8, 29.9, 27.6, 28.7),
    "prosody.short_pause_rate": (46.1, 46.8, 46.5, 46.1, 46.8, 46.5, 46.7, 48.7, 47.4),
    "prosody.medium_pause_rate": (43.7, 42.6, 43.1, 43.7, 42.6, 43.1, 45.0, 44.1, 44.4),
    "prosody.long_pause_rate": (41.2, 43.1, 42.2, 41.2, 43.1, 42.2, 42.3, 44.4, 43.3),
    "prosody.log_short_pause_duration": (51.3, 50.2, 50.7, 50.6, 52.0, 51.4, 49.8, 51.4, 50.6),
    "prosody.log_medium_pause_duration": (40.2, 42.0, 41.3, 40.9, 42.3, 41.6, 40.5, 41.3, 41.0),
    "prosody.log_long_pause_duration": (46.0, 44.3, 45.2, 46.5, 44.9, 45.8, 41.0, 39.3, 40.1),
}
# For each fuser, each normaliser: alone (as in Table 3.3), then with the spectrum.
_TABLES_3_4_AND_3_5 = {
    "2 duration": (26.0, 10.4, 24.9, 10.7, 25.6, 9.2, 24.8, 9.2),
    "6 F0": (18.6, 8.9, 18.7, 8.8, 18.7, 8.5, 18.3, 8.2),
    "5 pauses": (38.5, 21.3, 38.4, 24.6, 38.4, 11.7, 38.2, 13.7),
    "2 duration + 6 F0": (15.0, 9.2, 15.6, 9.4, 14.9, 7.7, 15.3, 7.7),
    "2 duration + 5 pauses": (31.8, 17.7, 30.6, 21.0, 29.9, 11.0, 29.3, 12.6),
    "6 F0 + 5 pauses": (23.5, 15.0, 25.5, 18.2, 21.0, 9.4, 23.1, 10.6),
    "all 13": (21.6, 13.8, 22.4, 15.6, 19.2, 8.1, 19.0, 9.5),
}
_TABLE_3_6 = {
    "voice_quality.jitter_absolute_s": 26.9,
    "voice_quality.jitter_local": 33.7,
    "voice_quality.jitter_rap": 34.2,
    "voice_quality.jitter_ppq5": 33.8,
}
_TABLE_3_7 = {
    "voice_quality.shimmer_db": 26.9,
    "voice_quality.shimmer_local": 28.9,
    "voice_quality.shimmer_apq3": 28.1,
    "voice_quality.shimmer_apq5": 32.9,
    "voice_quality.shimmer_apq11": 33.8,
}

FEATURES = tuple(_TABLE_3_1)
JITTER = tuple(_TABLE_3_6)
SHIMMER = tuple(_TABLE_3_7)
DURATION = FEATURES[:2]
F0 = FEATURES[2:8]
ALL_PAUSES = FEATURES[8:]
PAUSES = tuple(name for name in ALL_PAUSES if name != "prosody.log_short_pause_duration")
PROSODY = DURATION + F0
SPECTRAL = (SPECTRUM,)
TWO_JITTERS = JITTER[:2]
TWO_SHIMMERS = (SHIMMER[0], SHIMMER[2])
JITSHIM = (JITTER[0], *TWO_SHIMMERS)
_SETS = (DURATION, F0, PAUSES, PROSODY, DURATION + PAUSES, F0 + PAUSES, PROSODY + PAUSES)
SETS = dict(zip(_TABLES_3_4_AND_3_5, _SETS, strict=True))

_SINGLE = {
    (Variant((name,), distance=distance, k=k), split): percent
    for k, table in ((1, _TABLE_3_1), (3, _TABLE_3_2))
    for name, row in table.items()
    for (distance, split), percent in zip(product(DISTANCES, SPLITS), row, strict=True)
}
_OTHERS = {
    Variant(SETS[name] + added, normaliser, fuser): percent
    for name, row in _TABLES_3_4_AND_3_5.items()
    for (fuser, normaliser, added), percent in zip(
        product(FUSERS, NORMALISERS, ((), SPECTRAL)), row, strict=True
    )
} | {
    **{Variant((name,)): percent for name, percent in (_TABLE_3_6 | _TABLE_3_7).items()},
    Variant(JITTER): 29.2,
    Variant(TWO_JITTERS): 29.3,
    Variant(SHIMMER): 25.5,
    Variant(TWO_SHIMMERS): 26.3,
    Variant(JITSHIM): 22.5,
    Variant(SPECTRAL): 10.1,
    Variant(PROSODY + JITSHIM): 13.1,
    Variant(SPECTRAL + JITSHIM): 8.6,
    Variant(PROSODY + SPECTRAL + JITSHIM): 6.8,
}


def published(system: Variant, split: str = SPLITS[-1]) -> float:
    """As a fraction. Beyond Table 3.2, the thesis has one figure, which is for splits 1-3."""
    return round((_SINGLE.get((system, split)) or _OTHERS[system]) / 100, 3)
