"""Bounds limit what is reported. They must not change how trials are ranked."""

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from voxfuse.io.score_files import read_score_set, write_scores
from voxfuse.io.scores import ScoreTable


@pytest.fixture
def scores(tmp_path):
    """So cautious a bound that a third of the trials of both classes tie on it."""
    is_target = np.arange(4000) < 1000
    unbounded = np.random.default_rng(0).normal(np.where(is_target, 5, 1), 1)
    columns = {"log10_lr": unbounded.clip(-1, 1.5), "cue": unbounded.clip(-1, 1.5)}
    columns |= {f"unbounded_{name}": unbounded for name in columns}
    write_scores(tmp_path / "scores.csv", table := ScoreTable.of(columns, is_target))
    return tmp_path / "scores.csv", table


def test_metrics_rank_by_the_unbounded_column_and_cost_the_bounded(cli, scores):
    path, table = scores
    far, hits, _ = roc_curve(table.is_target, table.columns["unbounded_log10_lr"])
    ratios = 10 ** table.columns["log10_lr"]
    costs = np.log2(1 + 1 / ratios[table.is_target]), np.log2(1 + ratios[~table.is_target])
    found = cli("metrics", path, "--bootstrap", 50, "--against", "cue", "--base", 10, "--json").json
    assert found["eer"] == pytest.approx(np.maximum(far, 1 - hits).min(), abs=0.002)
    assert found["cllr"] == pytest.approx((costs[0].mean() + costs[1].mean()) / 2, abs=1e-4)
    assert list(found["columns"]) == ["log10_lr", "cue"]
    assert found["columns"]["cue"]["eer"] == found["eer"] < 0.04
    for name in ("eer", "cllr"):
        assert found["intervals"][name]["low"] <= found[name] <= found["intervals"][name]["high"]
        assert found["against"]["differences"][name]["other"] == pytest.approx(found[name])
    assert cli("metrics", path, "--threshold", 2, "--bootstrap", 0, "--json").json["frr"] == 1


def test_a_fusion_takes_each_cue_once_and_unbounded(scores):
    path, table = scores
    inputs = read_score_set([path]).table.columns
    assert list(inputs) == ["log10_lr", "cue"]
    np.testing.assert_allclose(inputs["cue"], table.columns["unbounded_cue"], atol=1e-4)
    assert inputs["log10_lr"].max() == 1.5
