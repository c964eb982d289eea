"""A paired test of two systems on the trials that both scored."""

from dataclasses import dataclass

from voxfuse.evaluation.bootstrap import Interval, paired_p_value, resample
from voxfuse.evaluation.curves import DetCurve
from voxfuse.evaluation.metrics import cllr
from voxfuse.evaluation.speakers import find_speakers
from voxfuse.evaluation.summary import DEFAULT_MEASURING, Measuring, measured_trials, without_spoofs
from voxfuse.io.scores.joins import join_scores
from voxfuse.io.scores.table import ScoreTable


@dataclass(frozen=True)
class Difference:
    """Every measure is a cost, so a negative difference favours this system."""

    this: float
    other: float
    difference: float
    interval: Interval
    p_value: float


@dataclass(frozen=True)
class Comparison:
    other: str
    trials: int
    differences: dict[str, Difference]


def compare_systems(
    this: tuple[ScoreTable, str],
    other: tuple[ScoreTable, str],
    *,
    name: str,
    measuring: Measuring = DEFAULT_MEASURING,
) -> Comparison:
    """Test the differences between two (table, column)s by drawing the same speakers for both."""
    tables = [
        table.with_columns({role: measuring.log10_lr(table, column)})
        for role, (table, column) in {"this": this, "other": other}.items()
    ]
    paired = measured_trials(join_scores(tables), "this", "other")
    plain = without_spoofs(paired)
    differences = _differences(plain, measuring)
    if plain is not paired:
        differences["sasv_eer"] = _differences(paired, measuring)["eer"]
    return Comparison(name, len(paired), differences)


def _differences(paired: ScoreTable, measuring: Measuring) -> dict[str, Difference]:
    speakers, is_target, cost = find_speakers(paired), paired.is_target, measuring.cost
    points, drawn = [], []
    for log10_lr in paired.columns["this"], paired.columns["other"]:
        drawn.append(resample(log10_lr, is_target, speakers, cost=cost, count=measuring.replicates))
        curve = DetCurve.of(log10_lr, is_target)
        points.append(
            {
                "eer": curve.eer,
                "min_dcf": curve.min_dcf(cost),
                "actual_dcf": curve.dcf(cost.log10_lr_threshold, cost),
                "cllr": cllr(log10_lr, is_target),
                "min_cllr": curve.min_cllr,
            }
        )
    this, other = points
    return {
        name: Difference(
            this[name], other[name], this[name] - other[name], Interval.of(gap), paired_p_value(gap)
        )
        for name in this
        for gap in [drawn[0][name] - drawn[1][name]]
    }
