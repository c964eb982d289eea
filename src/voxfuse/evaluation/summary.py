"""The measures of a score table, as `voxfuse metrics` and the reports show them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from voxfuse.errors import InputError
from voxfuse.evaluation import metrics
from voxfuse.evaluation.metrics import DEFAULT_COST, Cost, DetCurve, IdentificationRates
from voxfuse.evaluation.resampling import (
    MEASURES,
    Interval,
    Speakers,
    find_speakers,
    intervals,
    measures,
    paired_p_value,
    resample,
)
from voxfuse.io.scores import LOG10_LR, SCORE, UNBOUNDED, ScoreTable, join_scores, number_names
from voxfuse.io.scores.labels import Label
from voxfuse.settings import Settings
from voxfuse.types import Bools, Floats


@dataclass(frozen=True)
class ColumnSummary:
    """A column over the labelled trials that have it; NaN where those lack a class."""

    missing: int
    eer: float = math.nan
    min_cllr: float = math.nan
    f_ratio: float = math.nan
    """Between targets and nontargets."""
    sasv_eer: float = math.nan
    """Against nontargets and spoofs, if there are spoofs."""


def _column_summary(table: ScoreTable, column: str) -> ColumnSummary:
    scores, labels = table.ranking(column), table.labels
    missing = int(np.isnan(scores[labels != Label.UNKNOWN]).sum())
    target, nontarget, spoof = (
        (labels == label) & ~np.isnan(scores)
        for label in (Label.TARGET, Label.NONTARGET, Label.SPOOF)
    )
    if not target.any() or not (nontarget | spoof).any():
        return ColumnSummary(missing)
    every, plain = target | nontarget | spoof, target | (nontarget if nontarget.any() else spoof)
    sasv_eer = DetCurve.of(scores[every], target[every]).eer if spoof.any() else math.nan
    ratio = f_ratio(scores[plain], target[plain])
    curve = DetCurve.of(scores[plain], target[plain])
    return ColumnSummary(missing, curve.eer, curve.min_cllr, ratio, sasv_eer)


def f_ratio(values: Floats, groups: NDArray[Any]) -> float:
    """The variance of the groups' means over their mean variance (Farrús's thesis, Eq. 2.1).

    Missing values, and groups left with fewer than two, are passed over. NaN without two groups.
    """
    present = ~np.isnan(values)
    values, groups = values[present], groups[present]
    group = groups.astype(np.int8) if groups.dtype == bool else number_names(groups)[0][0]
    sizes = np.bincount(group)
    kept = sizes > 1
    if kept.sum() < 2:
        return np.nan
    means = np.bincount(group, values) / np.maximum(sizes, 1)
    variances = np.bincount(group, (values - means[group]) ** 2)[kept] / (sizes[kept] - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(means[kept].var(ddof=1) / variances.mean())


LogBase: TypeAlias = Literal["10", "e", "2", "none"]
"""How scores stand for likelihood ratios: as logarithms in this base, or as plain ratios."""
_FEW_SPEAKERS = 10


def as_log10(log_lr: Floats, base: LogBase) -> Floats:
    if base == "none":
        return np.log10(np.maximum(log_lr, np.finfo(float).tiny))
    return log_lr if base == "10" else log_lr / math.log(10, math.e if base == "e" else 2)


class Measuring(Settings):
    """The options of `summarise`."""

    cost: Cost = DEFAULT_COST
    threshold: float | None = None
    """For FAR, FRR and IAPAR; by default the EER threshold of the same trials."""
    base: LogBase | None = None
    """By default the column's name gives it, and otherwise it is e."""
    replicates: int = Field(default=1000, ge=0, le=10_000)
    ranks: tuple[int, ...] = (1, 5, 10)

    def base_of(self, table: ScoreTable, column: str) -> LogBase:
        name = column.casefold()
        if self.base:
            return self.base
        if re.search(r"(log|llr)[\W_]*10(?!\d)|(?<![a-z])(lg|l10)[\W_]*lr", name):
            return "10"
        if re.search(r"log[\W_]*2(?!\d)", name):
            return "2"
        is_ratio = re.search(r"(?<![a-z])(lrs?|likelihood[\W_]*ratios?)(?![a-z])", name)
        is_log = re.search(r"(?<![a-z])(log|ln)", name) or (table.columns[column] < 0).any()
        return "none" if is_ratio and not is_log else "e"


DEFAULT_MEASURING = Measuring()


@dataclass(frozen=True)
class TrialCounts:
    """The trials measured, of which some may be abstentions, and then those left out."""

    targets: int
    nontargets: int
    spoofs: int
    abstentions: int
    without_score: int
    without_label: int


@dataclass(frozen=True)
class SpoofSummary:
    """The EERs of SASV 2022 against nontargets, spoofs and both, and the attacks accepted."""

    sv_eer: float
    spf_eer: float
    sasv_eer: float
    iapar: float
    accepted: int


@dataclass(frozen=True)
class Summary:
    """Rates are fractions. Spoofs enter only `spoof`, unless they are the only impostors."""

    column: str
    eer: float
    eer_convex_hull: float
    min_dcf: float
    actual_dcf: float
    cllr: float
    min_cllr: float
    threshold: float
    threshold_given: bool
    far: float
    frr: float
    false_accepts: int
    false_rejects: int
    counts: TrialCounts
    cost: dict[str, float]
    log_base: LogBase
    intervals: dict[str, Interval]
    resampled: str
    """What the bootstrap drew, such as `40 speakers`."""
    eer_wald_interval: Interval
    spoof: SpoofSummary | None
    identification: IdentificationRates | None
    columns: dict[str, ColumnSummary]
    warnings: list[str]


def main_column(table: ScoreTable, wanted: str | None = None) -> str:
    """The column asked for; else `log10_lr`, `score` or the only one."""
    if wanted is not None:
        return table.find_column(wanted)
    filled = [name for name in table.reported if not np.isnan(table.columns[name]).all()]
    usual = [name for name in (LOG10_LR, SCORE) if name in table.columns] or filled
    if not usual:
        raise InputError(f"{table.source}: holds no scores")
    if len(usual) > 1 and usual is filled:
        raise InputError(f"{table.source}: choose one of {', '.join(filled)} with --column")
    return usual[0]


def can_measure(table: ScoreTable, column: str) -> bool:
    """Whether both a target and an impostor have a score in this column."""
    labels = table.labels[~np.isnan(table.columns[column]) & (table.labels != Label.UNKNOWN)]
    return 0 < int((labels == Label.TARGET).sum()) < len(labels)


def measured_trials(table: ScoreTable, *columns: str) -> ScoreTable:
    """The labelled trials that have a score in these columns."""
    kept = table.labels != Label.UNKNOWN
    if not kept.any():
        raise InputError(f"{table.source}: has no labels; add a label column or give a key file")
    for column in columns:
        kept &= ~np.isnan(table.columns[column])
    trials = table.take(kept)
    if trials.is_target.all() or not trials.is_target.any():
        absent = "nontarget" if trials.is_target.any() else "target"
        raise InputError(
            f"{table.source}: no {absent} trial has a score in {' and '.join(columns)}"
        )
    return trials


def without_spoofs(trials: ScoreTable) -> ScoreTable:
    """The trials for the usual measures. Spoofs stay if there are no other impostors."""
    others = (trials.labels == Label.NONTARGET).any()
    return trials.take(trials.labels != Label.SPOOF) if others else trials


def summarise(table: ScoreTable, column: str, measuring: Measuring = DEFAULT_MEASURING) -> Summary:
    """Return every measure of one column, with 95% intervals over speakers. Rates are fractions.

    Args:
        table: Labelled trials. Those without a label or a score are left out, with a warning.
        column: The scores to measure; higher means the same speaker. If the table also has them
            unbounded, those give every measure but Cllr, the actual DCF and a given threshold's.
        measuring: The costs, threshold, log base and number of bootstrap replicates.

    Examples:
        >>> table = ScoreTable.of({"score": [0.1, 0.4, 0.3, 0.9]}, [False, False, True, True])
        >>> summarise(table, "score").eer
        0.5
    """
    trials = measured_trials(table, column)
    plain, cost = without_spoofs(trials), measuring.cost
    scores, is_target = plain.ranking(column), plain.is_target
    speakers, base = find_speakers(plain), measuring.base_of(table, column)
    curve = DetCurve.of(scores, is_target)
    points, drawn = _measure(plain, column, speakers, base, measuring)
    spans = {name: Interval.of(values) for name, values in drawn.items()}
    if plain is not trials:
        ranked = trials.with_columns({column: trials.ranking(column)})
        spans["sasv_eer"] = intervals(ranked, column, replicates=measuring.replicates)["eer"]
    # An interval of no width, as when no trial is an error, would claim that there is no doubt.
    unknown = Interval(math.nan, math.nan)
    identified = None
    if plain.probes is not None:
        identified = metrics.identification(scores, is_target, plain.probes, ranks=measuring.ranks)
    given = measuring.threshold
    threshold = curve.eer_threshold if given is None else given

    def accepted(some: ScoreTable) -> Bools:
        return (some.ranking(column) if given is None else some.columns[column]) >= threshold

    false_accepts, false_rejects = accepted(plain)[~is_target], ~accepted(plain)[is_target]
    counts, wald = _counts(table, trials), metrics.wald_margin(curve.eer, trials=len(plain))
    resampled = f"{speakers.count:,} {speakers.unit}"
    warnings = [f"{table.source}: {text}" for text in _warnings(column, counts, curve)]
    if measuring.replicates and speakers.count < _FEW_SPEAKERS:
        warnings.append(f"{table.source}: intervals from only {resampled} are unreliable")
    return Summary(
        column=column,
        eer=curve.eer,
        eer_convex_hull=curve.hull.eer,
        min_dcf=curve.min_dcf(cost),
        actual_dcf=points["actual_dcf"],
        cllr=points["cllr"],
        min_cllr=curve.min_cllr,
        threshold=threshold,
        threshold_given=given is not None,
        far=float(false_accepts.mean()),
        frr=float(false_rejects.mean()),
        false_accepts=int(false_accepts.sum()),
        false_rejects=int(false_rejects.sum()),
        counts=counts,
        cost=cost.model_dump(),
        log_base=base,
        intervals={name: span if span.low < span.high else unknown for name, span in spans.items()},
        resampled=resampled,
        eer_wald_interval=Interval(max(curve.eer - wald, 0.0), min(curve.eer + wald, 1.0)),
        spoof=_spoof(trials, column, accepted(trials), curve.eer) if counts.spoofs else None,
        identification=identified,
        columns={name: _column_summary(table, name) for name in table.reported},
        warnings=warnings,
    )


def _measure(
    trials: ScoreTable, column: str, speakers: Speakers, base: LogBase, measuring: Measuring
) -> tuple[dict[str, float], dict[str, Floats]]:
    """Return each of `MEASURES`, and its bootstrap replicates."""
    is_target, cost = trials.is_target, measuring.cost

    def measure(scores: Floats) -> tuple[dict[str, float], dict[str, Floats]]:
        log10_lr = as_log10(scores, base)
        values = measures(DetCurve.of(log10_lr, is_target), metrics.cllr(log10_lr, is_target), cost)
        drawn = resample(log10_lr, is_target, speakers, cost=cost, count=measuring.replicates)
        return dict(zip(MEASURES, values, strict=True)), drawn

    points, drawn = measure(trials.ranking(column))
    if UNBOUNDED + column in trials.columns:
        bounded_points, bounded_drawn = measure(trials.columns[column])
        for name in ("cllr", "actual_dcf"):
            points[name], drawn[name] = bounded_points[name], bounded_drawn[name]
    return points, drawn


def _counts(table: ScoreTable, trials: ScoreTable) -> TrialCounts:
    nontargets, targets, spoofs = np.bincount(trials.labels, minlength=3).tolist()
    unlabelled = int((table.labels == Label.UNKNOWN).sum())
    abstained, unscored = int(trials.abstained.sum()), len(table) - len(trials) - unlabelled
    return TrialCounts(targets, nontargets, spoofs, abstained, unscored, unlabelled)


def _spoof(trials: ScoreTable, column: str, is_accepted: Bools, plain_eer: float) -> SpoofSummary:
    scores, is_target, labels = trials.ranking(column), trials.is_target, trials.labels
    attacks, others = is_accepted[labels == Label.SPOOF], labels == Label.NONTARGET
    return SpoofSummary(
        sv_eer=plain_eer if others.any() else math.nan,
        spf_eer=metrics.eer(scores[~others], is_target[~others]),
        sasv_eer=metrics.eer(scores, is_target),
        iapar=float(attacks.mean()),
        accepted=int(attacks.sum()),
    )


def _warnings(column: str, counts: TrialCounts, curve: DetCurve) -> Iterator[str]:
    if counts.without_score:
        yield f"trials left out for want of a score in {column}: {counts.without_score:,}"
    if counts.without_label:
        yield f"trials left out for want of a label: {counts.without_label:,}"
    if curve.auc < 0.45:
        yield (
            f"targets score lower than nontargets in {column}; "
            "if it holds distances, use --distance"
        )


@dataclass(frozen=True)
class CueSummary:
    eer: float
    min_dcf: float
    cllr: float
    min_cllr: float
    missing: int
    """Trials on which the cue has no score. They count as a ratio of 1."""


def summarise_cues(table: ScoreTable) -> dict[str, CueSummary]:
    """Measure each column beside `log10_lr` as a cue's own log10 likelihood ratio."""
    trials, cues = without_spoofs(measured_trials(table, LOG10_LR)), {}
    for name in trials.reported:
        if name != LOG10_LR:
            ratios = trials.columns[name]
            curve = DetCurve.of(np.nan_to_num(trials.ranking(name)), trials.is_target)
            cllr = metrics.cllr(np.nan_to_num(ratios), trials.is_target)
            missing = int(np.isnan(ratios).sum())
            cues[name] = CueSummary(curve.eer, curve.min_dcf(), cllr, curve.min_cllr, missing)
    return cues


@dataclass(frozen=True)
class Difference:
    """Every measure is a cost, so a negative difference favours this system."""

    this: float
    other: float
    difference: float
    interval: Interval
    p_value: float


@dataclass(frozen=True)
class PairedComparison:
    other: str
    trials: int
    differences: dict[str, Difference]


def compare_systems(
    this: tuple[ScoreTable, str],
    other: tuple[ScoreTable, str],
    *,
    name: str,
    measuring: Measuring = DEFAULT_MEASURING,
) -> PairedComparison:
    """Test the differences between two (table, column)s by drawing the same speakers for both."""
    paired = shared_trials(this, other, measuring)
    plain = without_spoofs(paired)
    differences = dict(_differences(plain, measuring))
    if plain is not paired:
        differences["sasv_eer"] = dict(_differences(paired, measuring))["eer"]
    return PairedComparison(name, len(paired), differences)


def shared_trials(
    this: tuple[ScoreTable, str], other: tuple[ScoreTable, str], measuring: Measuring
) -> ScoreTable:
    """Return the trials that both systems scored, as log10 LRs in columns `this` and `other`."""
    tables = []
    for role, (table, column) in {"this": this, "other": other}.items():
        base = measuring.base_of(table, column)
        prefixes = [prefix for prefix in ("", UNBOUNDED) if prefix + column in table.columns]
        columns = {one + role: as_log10(table.columns[one + column], base) for one in prefixes}
        tables.append(table.with_columns(columns))
    return measured_trials(join_scores(tables), "this", "other")


def _differences(paired: ScoreTable, measuring: Measuring) -> Iterator[tuple[str, Difference]]:
    speakers = find_speakers(paired)
    (these, these_drawn), (others, others_drawn) = (
        _measure(paired, role, speakers, "10", measuring) for role in ("this", "other")
    )
    for name in MEASURES:
        this, other, gaps = these[name], others[name], these_drawn[name] - others_drawn[name]
        yield name, Difference(this, other, this - other, Interval.of(gaps), paired_p_value(gaps))
