import csv

import numpy as np
import pytest
from scipy import stats

from voxfuse.errors import InputError
from voxfuse.io.scores import ScoreTable
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import (
    DetPlot,
    Estimate,
    Findings,
    Table,
    TablePlot,
    eer_draws,
    mean_estimate,
    rate_estimate,
)
from voxfuse.studies.output import write_findings


@pytest.fixture(scope="module")
def scores():
    random = np.random.default_rng(0)
    left, right = random.integers(30, size=(2, 6000))
    right[:2000] = left[:2000]
    noise = random.standard_normal(6000)
    return ScoreTable.of(
        {"good": noise + 3 * (left == right), "poor": noise + (left == right)},
        left == right,
        source="made up",
        enrolment_speakers=left.astype(str),
        probe_speakers=right.astype(str),
    )


def test_intervals_hold_the_error_rates_of_two_gaussians(scores):
    better, worse = (eer_draws(scores, scores.columns[name]) for name in ("good", "poor"))
    good, gain = Estimate.of(better), Estimate.of(worse - better)
    assert good.low < 0.0668 < good.high
    assert 0 < gain.low < 0.3085 - 0.0668 < gain.high


def test_a_rate_is_resampled_by_speaker():
    flags = np.repeat([1.0, 0.0], 500)
    by_test, by_speaker = rate_estimate(flags, np.arange(1000)), rate_estimate(flags, flags)
    assert by_test.value == by_speaker.value == 0.5
    assert by_test.high < 0.55
    assert by_speaker.high == 1


@pytest.mark.parametrize(("true", "count"), [(2, 2), (18, 18), (0, 18), (7, 18), (1, 200)])
def test_independent_answers_get_the_exact_binomial_interval(true, count):
    rate = rate_estimate(np.arange(count) < true, np.arange(count))
    assert (rate.low, rate.high) == pytest.approx(stats.binomtest(true, count).proportion_ci())


def test_unanimous_answers_of_few_people_count_for_less():
    lows = [rate_estimate(np.ones(18, bool), np.arange(18) % people).low for people in (2, 6, 18)]
    assert lows[0] < lows[1] < lows[2] < 0.82
    assert str(rate_estimate(np.ones(18, bool), np.zeros(18))) == "100.00%"


@pytest.mark.parametrize("people", [4, 12])
def test_the_interval_covers_the_rate_of_people_who_differ(people):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(people), 6)
    draws = random.random((300, len(groups))) < random.beta(9, 1, (300, people))[:, groups]
    rates = [rate_estimate(answers, groups) for answers in draws]
    assert np.mean([rate.low < 0.9 < rate.high for rate in rates]) > 0.94


def test_a_mean_has_students_interval_over_the_groups():
    values = np.random.default_rng(0).normal(size=(4, 5))
    mean = mean_estimate(values.ravel(), np.repeat(np.arange(4), 5))
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert (mean.low, mean.high) == pytest.approx(expected)


def test_no_interval_has_zero_width(scores):
    perfect = Estimate.of(eer_draws(scores, scores.is_target.astype(float)))
    assert str(perfect) == str(mean_estimate(np.zeros(4), np.arange(4))) == "0.00%"


def test_the_folder_holds_numbers_plots_and_escaped_text(scores, tmp_path):
    rows = [["<b>x</b>", Estimate(0.1, 0.05, 0.2, published=0.0647)], ["=1+1", Estimate(0.3)]]
    table = Table("table-1", "Errors", ["system", "EER"], rows)
    plots = [DetPlot("det", "DET", scores), TablePlot("bars", "Errors", table, "EER (%)")]
    gains = Table(
        "gains", "", ["seconds", "gain"], [[15, Estimate(0.02, 0, 0.1)], [60, rows[1][1]]]
    )
    plots.append(TablePlot("lines", "Gains", gains, "Seconds", "gains"))
    write_findings(Findings("A study", {}, [table], plots), tmp_path)
    header, first, second = csv.reader(
        (tmp_path / "table-1.csv").read_text("utf-8-sig").splitlines()
    )
    assert header == ["system", "EER", "EER low", "EER high", "EER published"]
    assert list(map(float, first[1:])) == [0.1, 0.05, 0.2, 0.0647]
    assert second == ["'=1+1", "0.3", "", "", ""]
    page = (tmp_path / "report.html").read_text()
    assert "10.00% (5.00 to 20.00) [6.47%]" in page
    assert "<b>" not in page
    assert {path.name for path in tmp_path.glob("*.png")} == {"det.png", "bars.png", "lines.png"}


def test_a_stage_is_computed_once_for_the_same_inputs(tmp_path):
    calls = []

    def compute():
        calls.append(1)
        return {"value": np.array([len(calls)])}

    found = [Checkpoints.open(tmp_path, seed).stage("a", compute)["value"][0] for seed in (1, 1, 2)]
    assert found == [1, 1, 2]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    (tmp_path / "checkpoints").mkdir()
    with pytest.raises(InputError, match="no study wrote"):
        Checkpoints.open(tmp_path)
