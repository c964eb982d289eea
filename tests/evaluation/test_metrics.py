import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score, roc_curve

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import (
    Cost,
    DetCurve,
    actual_dcf,
    cllr,
    eer,
    identification,
    min_cllr,
    min_dcf,
    wald_margin,
)
from voxfuse.evaluation.summary import Measuring, f_ratio, summarise
from voxfuse.io.score_files import read_scores
from voxfuse.io.scores import ScoreTable

#  nontargets  1  2  3     5
#  targets              4     6  7  8
SCORES = np.arange(1.0, 9)
IS_TARGET = np.isin(SCORES, [4, 6, 7, 8])


@st.composite
def trials(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    is_target = np.r_[True, False, rng.random(draw(st.integers(0, 300))) < 0.3]
    scores = rng.normal(size=len(is_target)) + draw(st.floats(0, 4)) * is_target
    return scores.round(draw(st.sampled_from([0, 1, 8]))), is_target


def test_a_case_counted_by_hand():
    curve = DetCurve.of(SCORES, IS_TARGET)
    table = ScoreTable.of({"score": SCORES}, IS_TARGET)
    errors, at_4 = (summarise(table, "score", Measuring(threshold=at)) for at in (None, 4))
    assert (curve.eer, curve.hull.eer, curve.auc) == (0.25, 0.125, 15 / 16)
    assert (errors.threshold, errors.false_accepts, errors.false_rejects) == (4.5, 1, 1)
    assert (at_4.far, at_4.frr) == (0.25, 0)
    assert curve.min_cllr == pytest.approx(0.25)
    assert min_dcf(SCORES, IS_TARGET) == pytest.approx(0.25)
    assert actual_dcf(SCORES, IS_TARGET, cost=Cost(p_target=0.5)) == 1


@given(trials())
def test_cllr_min_cllr_and_the_hull_agree_with_llreval(case):
    scores, is_target = case
    expected = scoreslabels_2_eer_cllr_mincllr(scores, is_target.astype(int))
    found = eer(*case, convex_hull=True), cllr(scores / math.log(10), is_target), min_cllr(*case)
    assert found == pytest.approx(expected, abs=1e-5)


@given(trials())
def test_the_curve_and_pav_agree_with_scikit_learn(case):
    scores, is_target = case
    far, accepted, _ = roc_curve(is_target, scores, drop_intermediate=False)
    assert eer(*case) == pytest.approx(np.interp(0, far + accepted - 1, far))
    assert min_dcf(*case) == pytest.approx((1 - accepted + 99 * far).min())
    assert DetCurve.of(*case).auc == pytest.approx(roc_auc_score(is_target, scores))
    hull = DetCurve.of(*case).hull
    pooled = hull.log10_lr[np.searchsorted(hull.scores, scores, side="right") - 1]
    odds_against = 10**-pooled * (~is_target).sum() / is_target.sum()
    assert 1 / (1 + odds_against) == pytest.approx(IsotonicRegression().fit_transform(*case))


def test_tied_separated_and_huge_scores():
    assert (eer(np.zeros(8), IS_TARGET), min_cllr(np.zeros(8), IS_TARGET)) == (
        0.5,
        pytest.approx(1),
    )
    assert (eer(IS_TARGET, IS_TARGET), min_cllr(IS_TARGET, IS_TARGET)) == (0, 0)
    assert cllr([-1e4, -1e4], [True, False]) == pytest.approx(1e4 * math.log2(10) / 2)


@pytest.mark.parametrize(
    ("scores", "is_target"),
    [(IS_TARGET, SCORES), ([1, np.nan], [1, 0]), ([1, 2], [1, 1]), ([1, 2], [1, 0, 0])],
)
def test_swapped_missing_or_one_sided_input_is_refused(scores, is_target):
    with pytest.raises(InputError):
        eer(scores, is_target)


def test_the_wald_interval_is_the_one_in_the_thesis():
    assert wald_margin(0.101, trials=1860) == pytest.approx(0.014, abs=5e-4)


def test_identification_counts_ranks_and_shares_ties():
    # The target comes first for x, last for y and ties for first for z; w has no target.
    scores = np.array([3, 2, 1, 1, 2, 3, 5, 5, 0, 9.0])
    is_target = np.array([1, 0, 0] * 3 + [0], bool)
    found = identification(scores, is_target, np.array([*"xxxyyyzzzw"], object), ranks=[1, 2, 3])
    assert (found.probes, found.mean_candidates, found.error) == (3, 3, 0.5)
    assert found.rank == pytest.approx({1: 1.5 / 3, 2: 2 / 3, 3: 1})


def test_f_ratio_by_hand():
    # Means 2 and 8 have a variance of 18; the variances within are 2 and 8.
    values = np.array([1, 3, 6, 10, np.nan, 99])
    assert f_ratio(values, np.array([*"aabbbc"], object)) == pytest.approx(18 / 5)


def test_the_detection_costs_of_rocanalysis_jl(shared):
    table, cost = read_scores(shared / "data/scores/ru.2009.table.gz"), Cost(c_miss=10)
    found = summarise(table, "score", Measuring(cost=cost, replicates=0))
    assert found.actual_dcf * min(cost.weights) == pytest.approx(0.0358778718, abs=1e-10)
    assert found.min_dcf * min(cost.weights) == pytest.approx(0.0345930624, abs=1e-10)
    expected = scoreslabels_2_eer_cllr_mincllr(table.columns["score"], table.labels.astype(int))
    assert (found.eer_convex_hull, found.cllr, found.min_cllr) == pytest.approx(expected, abs=1e-6)
