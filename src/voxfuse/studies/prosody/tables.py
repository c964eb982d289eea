"""Tables 3.1 to 3.9, the chapter's figures, further tables, and a test of each claim."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from voxfuse.evaluation.metrics import wald_margin
from voxfuse.features.phonetics.units import UnitKind
from voxfuse.studies.findings import (
    Cell,
    DetPlot,
    Estimate,
    Table,
    TablePlot,
    paired_gain,
    rejecting_missing,
    verdict,
)
from voxfuse.studies.prosody import systems as thesis
from voxfuse.studies.prosody.systems import (
    DISTANCES,
    DURATION,
    F0,
    FUSERS,
    JITSHIM,
    JITTER,
    NORMALISERS,
    PAUSES,
    PROSODY,
    SETS,
    SHIMMER,
    SPECTRAL,
    SPLITS,
    Variant,
    VariantResults,
)
from voxfuse.types import Progress, Seconds

_BOTH = PROSODY + SPECTRAL
_BASELINES = {"prosody": PROSODY, "spectrum": SPECTRAL, "prosody + spectrum": _BOTH}
_ADDED = {"prosody": PROSODY, "JitShim": JITSHIM, "prosody + JitShim": PROSODY + JITSHIM}
_CURVE_FUSERS = ("matcher-weighting", "logistic")


@dataclass(frozen=True, eq=False)
class Chapter:
    results: VariantResults
    units: Sequence[UnitKind]
    """The first has the published figures beside it, and is the one that is drawn."""
    fixed_range: VariantResults
    by_enrolment: Sequence[tuple[Seconds, VariantResults]]
    """For each median length of the enrolment."""

    def tables(self, progress: Progress) -> list[Table]:
        makers: list[Callable[[], Table]] = [
            self._spectrum,
            lambda: self._features("3.1", k=1),
            lambda: self._features("3.2", k=3),
            self._sets,
            lambda: self._with_spectrum("3.4", "sum"),
            lambda: self._with_spectrum("3.5", "matcher-weighting"),
            lambda: self._measures("3.6", "jitter", JITTER, thesis.TWO_JITTERS),
            lambda: self._measures("3.7", "shimmer", SHIMMER, thesis.TWO_SHIMMERS),
            lambda: self._measures("3.8", "the JitShim system", JITSHIM),
            self._with_jitshim,
            *([self._by_units] if len(self.units) > 1 else []),
            self._logistic,
            self._enrolment,
            self._trackers,
            self._claims,
        ]
        tables = []
        for make in makers:
            tables.append(make())
            progress("Making tables", len(tables), len(makers))
        return tables

    def plots(self) -> list[DetPlot | TablePlot]:
        rows: list[list[Cell]] = [
            [_short(name), *(self._cells(Variant((name,), distance=d))[0] for d in DISTANCES)]
            for name in thesis.FEATURES
        ]
        bars = Table("figure-3.2", "", ["feature", *DISTANCES], rows)
        fusions = {
            f"{normaliser}, {fuser}": Variant(SETS["all 13"], normaliser, fuser)
            for fuser, normaliser in product(FUSERS[::-1], NORMALISERS[::-1])
        }
        sets = {name: Variant(SETS[name]) for name in ("2 duration + 6 F0", "6 F0", "2 duration")}
        by_length = self._enrolment()
        rows = [[row[1], *row[-2:]] for row in by_length.rows if row[0] == self.units[0]]
        gains = Table("enrolment", "", ["seconds", *_CURVE_FUSERS], rows)
        title = f"Gain from fusing prosody with the spectrum ({self.units[0]})"
        return [
            TablePlot("figure-3.2", self._title("3.2", "each feature, k = 3"), bars, "EER (%)"),
            self._det("3.3", "fusions of all 13 features", fusions),
            self._det("3.4", "duration and F0 features", sets),
            self._det("3.7", "JitShim and each baseline", _pair("spectrum") | _pair("prosody")),
            self._det("3.8", "JitShim and both baselines", _pair("prosody + spectrum")),
            TablePlot("enrolment", title, gains, "Net speech in the enrolment (s)", "gains"),
        ]

    def _cell(self, system: Variant, units: UnitKind, split: str = SPLITS[-1]) -> Estimate:
        theirs = thesis.published(system, split) if units == self.units[0] else math.nan
        return Estimate.of(self.results.rates(system, units, split), published=theirs)

    def _cells(self, system: Variant) -> list[Estimate]:
        return [self._cell(system, units) for units in self.units]

    def _spectrum(self) -> Table:
        cell, trials = self._cell(Variant(SPECTRAL), self.units[0]), len(self.results.both)
        wald = wald_margin(cell.value, trials=trials)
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
        rows: list[list[Cell]] = []
        for name, distance in product(thesis.FEATURES, DISTANCES):
            system = Variant((name,), distance=distance, k=k)
            cells = (self._cell(system, units, split) for units, split in columns)
            rows.append([_short(name), distance, *cells])
        header = ["feature", "distance", *(f"{units} {split}" for units, split in columns)]
        return _table(number, f"each prosodic feature, k = {k}", header, rows)

    def _sets(self) -> Table:
        rows: list[list[Cell]] = [
            [name, fuser, normaliser, *self._cells(Variant(SETS[name], normaliser, fuser))]
            for name, fuser, normaliser in product(SETS, FUSERS, NORMALISERS)
        ]
        header = ["features", "fusion", "normalisation", *self.units]
        return _table("3.3", "fused prosodic features", header, rows)

    def _with_spectrum(self, number: str, fuser: str) -> Table:
        rows: list[list[Cell]] = [
            [name, normaliser, *self._added(Variant(SETS[name], normaliser, fuser), SPECTRAL)]
            for name, normaliser in product(SETS, NORMALISERS)
        ]
        header = ["features", "normalisation", *self._paired_header("{} + spectrum")]
        return _table(number, f"prosody with the spectrum, fused by {fuser}", header, rows)

    def _measures(
        self, number: str, title: str, names: tuple[str, ...], *pairs: tuple[str, ...]
    ) -> Table:
        systems = {" + ".join(map(_short, inputs)): inputs for inputs in (*zip(names), *pairs)}
        rows: list[list[Cell]] = [
            [label, *self._cells(Variant(inputs))]
            for label, inputs in (systems | {"fusion": names}).items()
        ]
        return _table(number, title, ["measure", *self.units], rows)

    def _with_jitshim(self) -> Table:
        rows: list[list[Cell]] = [
            [name, *self._added(Variant(inputs), JITSHIM)] for name, inputs in _BASELINES.items()
        ]
        header = ["baseline", *self._paired_header("{} + JitShim")]
        return _table("3.9", "the baselines without and with JitShim", header, rows)

    def _by_units(self) -> Table:
        rows: list[list[Cell]] = []
        systems = SETS | {"JitShim": JITSHIM, "prosody + JitShim": PROSODY + JITSHIM}
        for name, inputs in (systems | {"prosody + spectrum + JitShim": _BOTH + JITSHIM}).items():
            words, syllables = (self.results.rates(Variant(inputs), kind) for kind in self.units)
            rows.append([name, *map(Estimate.of, (words, syllables, syllables - words))])
        header = ["system", "words", "syllables", "gain from words"]
        return Table("units", "EER on words and on transcript-free units", header, rows)

    def _logistic(self) -> Table:
        rows: list[list[Cell]] = [[name] for name in _ADDED]
        for kind, (row, inputs) in product(self.units, zip(rows, _ADDED.values(), strict=True)):
            fused = self.results.rates(Variant(SPECTRAL + inputs, fuser="logistic"), kind)
            row += map(Estimate.of, (fused, self.results.rates(Variant(SPECTRAL), kind) - fused))
        note = (
            "The gain is over the spectrum alone. Matcher weighting lets many weak features "
            "outweigh one strong one; this fusion shows whether they add anything at all."
        )
        title = "EER with the spectrum, fused by logistic regression"
        return Table("logistic", title, ["added", *self._paired_header("gain on {}")], rows, [note])

    def _enrolment(self) -> Table:
        rows: list[list[Cell]] = []
        for kind, (seconds, results) in product(self.units, self.by_enrolment):
            spectrum, prosody = (results.rates(Variant(one), kind) for one in (SPECTRAL, PROSODY))
            fused = (results.rates(Variant(_BOTH, fuser=fuser), kind) for fuser in _CURVE_FUSERS)
            gains = [spectrum - rates for rates in fused]
            rows.append([kind, round(seconds), *map(Estimate.of, (spectrum, prosody, *gains))])
        header = ["units", "seconds", "spectrum", "prosody"]
        header += [f"gain, {name}" for name in _CURVE_FUSERS]
        note = (
            "Seconds are the median net speech of a model. The tests and the cohort stay "
            "whole, and each length has its own fusion weights. A gain is the "
            "spectrum's EER less that of prosody + spectrum, so it is positive if prosody helps."
        )
        title = "EER by length of enrolment, and the gain from prosody"
        return Table("enrolment", title, header, rows, [note])

    def _trackers(self) -> Table:
        systems = {"prosody": PROSODY, "jitter": JITTER, "shimmer": SHIMMER, "JitShim": JITSHIM}
        systems["prosody + spectrum"] = _BOTH
        rows: list[list[Cell]] = []
        for kind, (name, inputs) in product(self.units, systems.items()):
            fixed = self.fixed_range.rates(Variant(inputs), kind)
            adaptive = self.results.rates(Variant(inputs), kind)
            rows.append([kind, name, *map(Estimate.of, (fixed, adaptive, fixed - adaptive))])
        header = ["units", "system", "fixed", "adaptive", "gain"]
        note = "The fixed range is 75 to 600 Hz. All other tables use the adaptive range."
        title = "EER with a fixed and an adaptive pitch range"
        return Table("pitch-range", title, header, rows, [note])

    def _claims(self) -> Table:
        rows: list[list[Cell]] = []
        for claim, groups in CLAIMS.items():
            rows.append([claim])
            for kind in self.units:
                rates = partial(self.results.rates, units=kind)
                gain = paired_gain(groups, rates, thesis.published, decimals=3)
                gain = gain if kind == self.units[0] else replace(gain, published=math.nan)
                rows[-1] += [gain, claim_verdict(claim, gain)]
        header = ["finding", *self._paired_header("verdict on {}")]
        note = (
            "A gain is a paired difference in points, averaged where several systems are meant; "
            "distances and k are compared on the 8 duration and F0 features. A finding holds if "
            f"its interval is above 0, and 'alike' if it is within {100 * _ALIKE:g} points of 0. "
            "Intervals are not widened for the number of findings."
        )
        return Table("findings", "The chapter's findings, as gains in EER", header, rows, [note])

    def _added(self, base: Variant, added: tuple[str, ...]) -> list[Estimate]:
        systems = base, replace(base, inputs=base.inputs + added)
        return [self._cell(system, units) for units, system in product(self.units, systems)]

    def _paired_header(self, second: str) -> list[str]:
        """Two columns for each kind of unit: its name, and `second` filled in with it."""
        return [name for units in self.units for name in (units, second.format(units))]

    def _title(self, number: str, title: str) -> str:
        return f"Figure {number}: {title} ({self.units[0]})"

    def _det(self, number: str, title: str, systems: Mapping[str, Variant]) -> DetPlot:
        curves = {
            name: rejecting_missing(self.results.scores(system, self.units[0]))
            for name, system in systems.items()
        }
        scores = self.results.both.with_columns(curves)
        return DetPlot(f"figure-{number}", self._title(number, title), scores)


def _table(number: str, title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
    return Table(f"table-{number}", f"Table {number}: EER of {title}", header, rows)


def _pair(name: str) -> dict[str, Variant]:
    return {
        f"{name} + JitShim": Variant(_BASELINES[name] + JITSHIM),
        name: Variant(_BASELINES[name]),
    }


def _short(column: str) -> str:
    return column.partition(".")[2]


_ALIKE = 0.02


def _each(
    names: Sequence[str], distances: Sequence[str] = DISTANCES[2:], k: int = 3
) -> list[Variant]:
    return [Variant((name,), distance=one, k=k) for name, one in product(names, distances)]


def _fusions(
    sets: Sequence[tuple[str, ...]],
    normalisers: Sequence[str] = NORMALISERS,
    fusers: Sequence[str] = FUSERS,
) -> list[Variant]:
    return [Variant(*case) for case in product(sets, normalisers, fusers)]


def _beats(better: tuple[str, ...], worse: tuple[str, ...]) -> tuple[list[Variant], list[Variant]]:
    return [Variant(better)], [Variant(worse)]


_ALONE = list(SETS.values())
_WITH_SPECTRUM = [inputs + SPECTRAL for inputs in _ALONE]
_WITH_PAUSES = [inputs for inputs in _WITH_SPECTRUM if PAUSES[0] in inputs]
_EUCLIDEAN = _each(PROSODY, ["euclidean"])
_MAHALANOBIS = _each(PROSODY, ["mahalanobis"])

CLAIMS = {
    "Singly, F0 features beat duration features": (_each(F0), _each(DURATION)),
    "Singly, mean and maximum F0 beat other F0 features": (_each(F0[:2]), _each(F0[2:])),
    "Singly, duration features beat pause features": (_each(DURATION), _each(thesis.ALL_PAUSES)),
    "Kullback-Leibler beats Euclidean": (_each(PROSODY), _EUCLIDEAN),
    "Kullback-Leibler beats Mahalanobis": (_each(PROSODY), _MAHALANOBIS),
    "Euclidean and Mahalanobis are alike": (_EUCLIDEAN, _MAHALANOBIS),
    "k = 3 beats k = 1": (_each(PROSODY, DISTANCES), _each(PROSODY, DISTANCES, k=1)),
    "Duration improves F0": _beats(PROSODY, F0),
    "Pauses harm duration + F0": _beats(PROSODY, PROSODY + PAUSES),
    "For all 13, matcher weighting beats the sum": (
        _fusions([PROSODY + PAUSES], fusers=["matcher-weighting"]),
        _fusions([PROSODY + PAUSES], fusers=["sum"]),
    ),
    "For prosody alone, z-score and min-max are alike": (
        _fusions(_ALONE, ["z-score"]),
        _fusions(_ALONE, ["min-max"]),
    ),
    "The spectrum beats prosody": _beats(SPECTRAL, PROSODY),
    "The spectrum improves prosody": _beats(_BOTH, PROSODY),
    "Prosody improves the spectrum": _beats(_BOTH, SPECTRAL),
    "Pauses harm the spectrum": _beats(SPECTRAL, PAUSES + SPECTRAL),
    "With the spectrum, matcher weighting beats the sum": (
        _fusions(_WITH_SPECTRUM, fusers=["matcher-weighting"]),
        _fusions(_WITH_SPECTRUM, fusers=["sum"]),
    ),
    "With the spectrum and pauses, min-max beats z-score": (
        _fusions(_WITH_PAUSES, ["min-max"]),
        _fusions(_WITH_PAUSES, ["z-score"]),
    ),
    "Absolute jitter beats relative jitter": (_each(JITTER[:1]), _each(JITTER[1:])),
    "Absolute jitter beats the fusion of all jitter": _beats(JITTER[:1], JITTER),
    "Absolute shimmer beats relative shimmer": (_each(SHIMMER[:1]), _each(SHIMMER[1:])),
    "The fusion of all shimmer beats absolute shimmer": _beats(SHIMMER, SHIMMER[:1]),
    "JitShim beats its measures taken singly": ([Variant(JITSHIM)], _each(JITSHIM)),
    "JitShim improves prosody": _beats(PROSODY + JITSHIM, PROSODY),
    "JitShim improves the spectrum": _beats(SPECTRAL + JITSHIM, SPECTRAL),
    "JitShim improves prosody + spectrum": _beats(_BOTH + JITSHIM, _BOTH),
}
"""For each claim, the systems that are said to be better, and those said to be worse."""


def claim_verdict(claim: str, gain: Estimate) -> str:
    """Return the `verdict`, with a remark if the interval rules out the published gain."""
    found = verdict(claim, gain, margin=_ALIKE)
    if found == "inconclusive" and gain.high < gain.published and not claim.endswith("are alike"):
        return f"{found}; less than published"
    return found
