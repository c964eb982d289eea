"""DET, ROC, Tippett, histogram and cross-entropy plots of a table of scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from voxfuse.evaluation.metrics import DetCurve
from voxfuse.evaluation.summary import (
    LogBase,
    as_log10,
    can_measure,
    measured_trials,
    without_spoofs,
)
from voxfuse.io.scores import ScoreTable
from voxfuse.io.scores.labels import Label
from voxfuse.types import Floats

_COLOURS = {Label.TARGET: "#0072b2", Label.NONTARGET: "#d55e00", Label.SPOOF: "#009e73"}
_OTHER_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#777777")
_OTHER_STYLES = [(colour, dashes) for dashes in ("-", "-.") for colour in _OTHER_COLOURS]
_POINTS = 500


@dataclass(frozen=True, eq=False)
class OtherSystem:
    """A second system, whose log10 LRs are the column `other` of the trials that both scored."""

    name: str
    trials: ScoreTable


@dataclass(frozen=True, eq=False)
class ScorePlots:
    """Each method draws one plot of `column`. DET and ROC add up to 12 other columns."""

    table: ScoreTable
    column: str
    base: LogBase
    """The logarithm that the Tippett and cross-entropy plots read the scores as."""
    against: OtherSystem | None = None
    """Drawn in every plot but the histograms, whose axis is in the units of `column`."""

    @property
    def warnings(self) -> list[str]:
        """Name the columns that the DET and ROC plots leave out."""
        left_out = {
            "a curve needs the scores of both classes": [
                name for name in self.table.reported if name not in self._measurable
            ],
            f"they hold at most {1 + len(_OTHER_STYLES)} columns; choose one with --column": (
                self._measurable[1 + len(_OTHER_STYLES) :]
            ),
        }
        return [
            f"the DET and ROC plots leave out {', '.join(names)}, as {cause}"
            for cause, names in left_out.items()
            if names
        ]

    @property
    def panels(self) -> dict[str, Callable[[Axes], None]]:
        return {
            "DET": self.det,
            "ROC": self.roc,
            "Score histograms": self.histograms,
            "Tippett plot": self.tippett,
            "Empirical cross-entropy": self.cross_entropy,
        }

    def det(self, axes: Axes) -> None:
        finest = 1 / np.clip(len(self._trials), 1_000, 10_000)
        ticks = np.array([0.01, 0.1, 1, 5, 20, 40, 60, 80])
        ticks = ticks[ticks >= 100 * finest]
        self._trade_off(axes, lambda far, frr: ndtri(np.clip([far, frr], 1e-9, 1 - 1e-9)))
        limits = ndtri([finest, 0.85])
        axes.plot(limits, limits, color="0.6", linewidth=0.6)
        axes.set_xticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
        axes.set_yticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
        axes.set(xlim=limits, ylim=limits, xlabel="False accepts (%)", ylabel="False rejects (%)")
        _finish(axes, "upper right")

    def roc(self, axes: Axes) -> None:
        finest = 100 / max(len(self._trials), 1000)
        self._trade_off(axes, lambda far, frr: 100 * np.array([np.maximum(far, 1e-12), 1 - frr]))
        axes.set(xscale="log", xlim=(finest, 100), ylim=(0, 101))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="False accepts (%)", ylabel="True accepts (%)")
        _finish(axes, "lower right")

    def histograms(self, axes: Axes) -> None:
        classes = _by_class(self._trials, self._trials.columns[self.column])
        bins = int(np.clip(np.sqrt(len(self._trials)), 10, 60))
        edges = np.histogram_bin_edges(_central_range(classes), bins)
        for label, scores in classes.items():
            counts, _ = np.histogram(np.clip(scores, edges[0], edges[-1]), edges)
            shares = 100 * counts / len(scores)
            axes.stairs(
                shares, edges, fill=True, alpha=0.5, color=_COLOURS[label], label=label.word
            )
        axes.set_xlabel(self.column, parse_math=False)
        axes.set_ylabel("Trials of the class (%)")
        _finish(axes, "best")

    def tippett(self, axes: Axes) -> None:
        ratios = as_log10(self._trials.columns[self.column], self.base)
        systems = [("", "-", _by_class(self._trials, ratios))]
        if other := self.against:
            classes = _by_class(other.trials, other.trials.columns["other"])
            systems.append((f", {self._other_label}", "--", classes))
        ends = np.array([_central_range(classes) for _, _, classes in systems])
        grid = np.linspace(ends.min(), ends.max(), _POINTS)
        for name, dashes, classes in systems:
            for label, log10_lr in classes.items():
                above = 1 - np.searchsorted(np.sort(log10_lr), grid) / len(log10_lr)
                axes.plot(grid, 100 * above, dashes, color=_COLOURS[label], label=label.word + name)
        axes.axvline(0, color="0.4", linewidth=0.8)
        axes.set(xlabel="log10 LR", ylabel="Trials with at least this ratio (%)", ylim=(-1, 101))
        _finish(axes, "best")

    def cross_entropy(self, axes: Axes) -> None:
        plain = without_spoofs(self._trials)
        rounded = np.round(as_log10(plain.columns[self.column], self.base), 3)
        curve, hull = DetCurve.of(rounded, plain.is_target), _curve(self.table, self.column).hull
        log10_odds = np.linspace(-2.5, 2.5, 41)
        lines = {
            "as given": (curve, curve.scores, "-", _COLOURS[Label.TARGET]),
            "best calibration": (hull, hull.log10_lr, "--", _COLOURS[Label.NONTARGET]),
            "no evidence (LR = 1)": (hull, np.zeros(len(hull.scores)), ":", "0.3"),
        }
        if other := self.against:
            shared = without_spoofs(other.trials)
            theirs = DetCurve.of(shared.columns["other"].round(3), shared.is_target)
            lines[f" {self._other_label}, as given"] = (theirs, theirs.scores, "-.", "black")
        for name, (counts, log10_lr, dashes, colour) in lines.items():
            bits = [counts.cross_entropy(log10_lr, p_target=p) for p in 1 / (1 + 10**-log10_odds)]
            axes.plot(log10_odds, bits, dashes, color=colour, label=name)
        axes.set(xlabel="Prior log10 odds", ylabel="Cross-entropy (bits)", ylim=(0, None))
        _finish(axes, "best")

    def figure(self, *titles: str) -> Figure:
        """These panels, or all of them, three to a row."""
        titles = titles or tuple(self.panels)
        rows, columns = (len(titles) + 2) // 3, min(len(titles), 3)
        figure = Figure(figsize=(4.6 * columns, 4.2 * rows), layout="constrained")
        for index, title in enumerate(titles):
            self.panels[title](figure.add_subplot(rows, columns, index + 1, title=title))
        return figure

    @cached_property
    def _trials(self) -> ScoreTable:
        return measured_trials(self.table, self.column)

    @cached_property
    def _measurable(self) -> list[str]:
        names = dict.fromkeys([self.column, *self.table.reported])
        return [name for name in names if can_measure(self.table, name)]

    @property
    def _other_label(self) -> str:
        return _shortened(self.against.name) if self.against else ""

    @cached_property
    def _lines(self) -> list[tuple[tuple[Floats, Floats], dict[str, Any]]]:
        """The FAR and FRR of each curve of the DET and ROC plots, with its style."""
        lines = []
        styles = [(_COLOURS[Label.TARGET], "-"), *_OTHER_STYLES]
        for name, (colour, dashes) in zip(self._measurable, styles, strict=False):
            weight = 2 if name == self.column else 1
            # The space keeps matplotlib from hiding a name that starts with an underscore.
            style = {"c": colour, "ls": dashes, "lw": weight, "label": f" {_shortened(name)}"}
            lines.append((_rates(_curve(self.table, name)), style | {"zorder": 1 + weight}))
        if other := self.against:
            label = f" against: {self._other_label}"
            if len(other.trials) < len(self._trials):
                label += f"\n ({len(other.trials):,} shared trials)"
            style = {"c": "black", "ls": "--", "lw": 1.5, "label": label}
            lines.insert(1, (_rates(_curve(other.trials, "other")), style))
        return lines

    def _trade_off(self, axes: Axes, place: Callable[[Floats, Floats], Floats]) -> None:
        for rates, style in self._lines:
            axes.plot(*place(*rates), **style)
        curves = len({self.column, *self.table.reported}) + bool(self.against)
        if hidden := curves - len(self._lines):
            axes.plot([], [], " ", label=f" {hidden} more not drawn")


def _curve(table: ScoreTable, column: str) -> DetCurve:
    plain = without_spoofs(measured_trials(table, column))
    return DetCurve.of(plain.ranking(column), plain.is_target)


def _rates(curve: DetCurve) -> tuple[Floats, Floats]:
    """Return FAR and FRR at points that are densest in the tails."""
    shares = 1 / (1 + np.geomspace(1e7, 1e-7, _POINTS))
    steps = np.r_[np.searchsorted(curve.frr, shares), np.searchsorted(-curve.far, -shares)]
    points = np.unique(np.r_[0, steps - 1, steps, len(curve.scores)])
    return curve.far[points], curve.frr[points]


def _by_class(trials: ScoreTable, values: Floats) -> dict[Label, Floats]:
    classes = {label: values[trials.labels == label] for label in _COLOURS}
    return {label: part for label, part in classes.items() if len(part)}


def _shortened(name: str) -> str:
    return name if len(name) <= 32 else f"...{name[-29:]}"


def _central_range(classes: dict[Label, Floats]) -> tuple[float, float]:
    """All but the wildest scores of each class, with a margin."""
    ends = np.array([np.quantile(part, [0.002, 0.998]) for part in classes.values()])
    margin = 0.05 * np.ptp(ends) or 1.0
    return ends.min() - margin, ends.max() + margin


def _finish(axes: Axes, legend_place: Literal["best", "upper right", "lower right"]) -> None:
    axes.grid(alpha=0.25)
    size = "small" if len(axes.lines) < 9 else "x-small"
    for text in axes.legend(loc=legend_place, fontsize=size).get_texts():
        text.set_parse_math(False)
