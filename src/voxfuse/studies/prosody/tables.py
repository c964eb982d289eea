"""Tables 3.1 to 3.9 and the chapter's figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from voxfuse.features.units import UnitKind
from voxfuse.studies.estimates import rejecting_missing
from voxfuse.studies.findings import BarPlot, Cell, DetPlot, Estimate, Table
from voxfuse.studies.prosody import published as thesis
from voxfuse.studies.prosody.published import JITSHIM, PROSODY, SETS, SPECTRAL, published
from voxfuse.studies.prosody.systems import (
    DISTANCES,
    FUSERS,
    NORMALISERS,
    SPLITS,
    Results,
    System,
)
from voxfuse.types import Progress

_BASELINES = {"prosody": PROSODY, "spectrum": SPECTRAL, "prosody + spectrum": PROSODY + SPECTRAL}


@dataclass(frozen=True, eq=False)
class Chapter:
    results: Results
    units: Sequence[UnitKind]
    """The first has the published figures beside it, and is the one that is drawn."""

    def tables(self, progress: Progress) -> list[Table]:
        makers: list[Callable[[], Table]] = [
            self._spectrum,
            lambda: self._features("3.1", k=1),
            lambda: self._features("3.2", k=3),
            self._sets,
            lambda: self._with_spectrum("3.4", "sum"),
            lambda: self._with_spectrum("3.5", "matcher-weighting"),
            lambda: self._measures("3.6", "jitter", thesis.JITTER, thesis.TWO_JITTERS),
            lambda: self._measures("3.7", "shimmer", thesis.SHIMMER, thesis.TWO_SHIMMERS),
            lambda: self._measures("3.8", "the JitShim system", JITSHIM),
            self._with_jitshim,
        ]
        tables = []
        for make in makers:
            tables.append(make())
            progress("Making tables", len(tables), len(makers))
        return tables

    def plots(self) -> list[DetPlot | BarPlot]:
        rows: list[list[Cell]] = [
            [_short(name), *(self._cells(System((name,), distance=d))[0] for d in DISTANCES)]
            for name in thesis.FEATURES
        ]
        bars = Table("figure-3.2", "", ["feature", *DISTANCES], rows)
        fusions = {
            f"{normaliser}, {fuser}": System(SETS["all 13"], normaliser, fuser)
            for fuser, normaliser in product(FUSERS[::-1], NORMALISERS[::-1])
        }
        sets = {name: System(SETS[name]) for name in ("2 duration + 6 F0", "6 F0", "2 duration")}
        return [
            BarPlot("figure-3.2", self._title("3.2", "each feature, k = 3"), bars, "EER (%)"),
            self._det("3.3", "fusions of all 13 features", fusions),
            self._det("3.4", "duration and F0 features", sets),
            self._det("3.7", "JitShim and each baseline", _pair("spectrum") | _pair("prosody")),
            self._det("3.8", "JitShim and both baselines", _pair("prosody + spectrum")),
        ]

    def _cell(self, system: System, units: UnitKind, split: str = SPLITS[-1]) -> Estimate:
        rates = self.results.rates(system, units, split)
        theirs = published(system, split) if units == self.units[0] else math.nan
        return Estimate.of(rates[0], rates[1:], published=theirs)

    def _cells(self, system: System) -> list[Estimate]:
        return [self._cell(system, units) for units in self.units]

    def _spectrum(self) -> Table:
        cell, trials = self._cell(System(SPECTRAL), self.units[0]), len(self.results.both)
        wald = 1.96 * math.sqrt(cell.value * (1 - cell.value) / trials)
        return Table(
            "section-3.1",
            "Section 3.1: the spectral baseline",
            ["system", "EER", "Wald margin"],
            [["32 Gaussians, frequency filtering", cell, Estimate(wald, published=0.014)]],
            ["The thesis's Wald margin takes trials to be independent, so it is too narrow."],
        )

    def _features(self, number: str, *, k: int) -> Table:
        columns = [(self.units[0], split) for split in SPLITS]
        columns += [(units, SPLITS[-1]) for units in self.units[1:]]
        return _table(
            number,
            f"each prosodic feature, k = {k}",
            ["feature", "distance", *(f"{units} {split}" for units, split in columns)],
            [
                [
                    _short(name),
                    distance,
                    *(self._cell(System((name,), distance=distance, k=k), *at) for at in columns),
                ]
                for name, distance in product(thesis.FEATURES, DISTANCES)
            ],
        )

    def _sets(self) -> Table:
        rows: list[list[Cell]] = [
            [name, fuser, normaliser, *self._cells(System(SETS[name], normaliser, fuser))]
            for name, fuser, normaliser in product(SETS, FUSERS, NORMALISERS)
        ]
        header = ["features", "fusion", "normalisation", *self.units]
        return _table("3.3", "fused prosodic features", header, rows)

    def _with_spectrum(self, number: str, fuser: str) -> Table:
        rows: list[list[Cell]] = [
            [name, normaliser, *self._added(System(SETS[name], normaliser, fuser), SPECTRAL)]
            for name, normaliser in product(SETS, NORMALISERS)
        ]
        header = ["features", "normalisation", *self._added_header("spectrum")]
        return _table(number, f"prosody with the spectrum, fused by {fuser}", header, rows)

    def _measures(
        self, number: str, title: str, names: tuple[str, ...], *pairs: tuple[str, ...]
    ) -> Table:
        systems = {" + ".join(map(_short, one)): one for one in (*zip(names), *pairs)}
        rows: list[list[Cell]] = [
            [label, *self._cells(System(inputs))]
            for label, inputs in (systems | {"fusion": names}).items()
        ]
        return _table(number, title, ["measure", *self.units], rows)

    def _with_jitshim(self) -> Table:
        rows: list[list[Cell]] = [
            [name, *self._added(System(inputs), JITSHIM)] for name, inputs in _BASELINES.items()
        ]
        header = ["baseline", *self._added_header("JitShim")]
        return _table("3.9", "the baselines without and with JitShim", header, rows)

    def _added(self, base: System, added: tuple[str, ...]) -> list[Estimate]:
        systems = base, replace(base, inputs=base.inputs + added)
        return [self._cell(system, units) for units, system in product(self.units, systems)]

    def _added_header(self, added: str) -> list[str]:
        return [name for units in self.units for name in (units, f"{units} + {added}")]

    def _title(self, number: str, title: str) -> str:
        return f"Figure {number}: {title} ({self.units[0]})"

    def _det(self, number: str, title: str, systems: Mapping[str, System]) -> DetPlot:
        curves = {
            name: rejecting_missing(self.results.scores(system, self.units[0]))
            for name, system in systems.items()
        }
        scores = self.results.both.with_columns(curves)
        return DetPlot(f"figure-{number}", self._title(number, title), scores)


def _table(number: str, title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
    return Table(f"table-{number}", f"Table {number}: EER of {title}", header, rows)


def _pair(name: str) -> dict[str, System]:
    return {f"{name} + JitShim": System(_BASELINES[name] + JITSHIM), name: System(_BASELINES[name])}


def _short(column: str) -> str:
    return column.partition(".")[2]
