import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.linear_model import LogisticRegression

from voxfuse.fusion.bounds import elub
from voxfuse.fusion.calibration import Calibrator, trial_terms
from voxfuse.fusion.coverage import Coverage

COUNT = 60_000
IS_TARGET = np.arange(COUNT) % 4 == 0


def test_without_conditions_it_is_balanced_logistic_regression():
    random = np.random.default_rng(0)
    scores = random.normal(size=(COUNT, 2)) * [1, 30] + IS_TARGET[:, None] * [2, 25] + [5, -100]
    theirs = LogisticRegression(C=1e9, class_weight="balanced", solver="newton-cholesky")
    terms = np.ones((COUNT, 1))
    ours = Calibrator.fit(scores, terms, IS_TARGET, penalty=1e-9).log10_lr(scores, terms)
    expected = theirs.fit(scores, IS_TARGET).decision_function(scores)
    np.testing.assert_allclose(ours * np.log(10), expected, atol=0.01)


def test_it_recovers_the_true_ratio_in_each_condition():
    """On a line the classes lie closer together and both score higher."""
    random = np.random.default_rng(0)
    line = random.integers(2, size=COUNT)
    gap, shift = np.where(line, 1, 3), 4.0 * line
    scores = (random.normal(size=COUNT) + IS_TARGET * gap + shift)[:, None]
    terms = np.column_stack([np.ones(COUNT), line])
    fitted = Calibrator.fit(scores, terms, IS_TARGET, penalty=1e-6)
    true = gap * (scores[:, 0] - shift - gap / 2) / np.log(10)
    assert np.abs(fitted.log10_lr(scores, terms) - true).mean() < 0.04


def test_a_missing_cue_adds_nothing_and_a_useless_one_gets_no_negative_weight():
    random = np.random.default_rng(0)
    scores = random.normal(size=(COUNT, 2)) + IS_TARGET[:, None] * [2, -1]
    scores[::7, 0] = np.nan
    terms = np.ones((COUNT, 1))
    contributions, _ = Calibrator.fit(scores, terms, IS_TARGET, penalty=1e-4).apply(scores, terms)
    assert (contributions[::7, 0] == 0).all()
    assert np.abs(contributions[:, 1]).max() < 0.01


def test_rescaling_keeps_the_weights_in_proportion_and_recovers_a_bend():
    """The labels are drawn from a known ratio, in which one cue counts half above 0."""
    random, terms = np.random.default_rng(0), np.ones((COUNT, 1))
    scores = random.normal(size=(COUNT, 2))
    log_odds = (scores * np.where(scores > 0, [0.5, 1], 1)) @ [3, 1]
    is_target = random.random(COUNT) < 1 / (1 + np.exp(-log_odds))
    parent = Calibrator(np.zeros((2, 1)), np.log([[30.0], [10.0]]), np.zeros(1))
    fitted = parent.rescaled(scores, terms, is_target, penalty=1e-9)
    first, second = fitted.weights(terms)[0]
    assert first / second == pytest.approx(3)
    assert (first, *np.exp(fitted.log_factors)) == pytest.approx((3, 0.5, 1), rel=0.1)


@given(st.lists(st.floats(0.1, 1.5), min_size=8, max_size=8))
def test_the_terms_ignore_which_side_is_which(values):
    first, second = np.reshape(values, (2, 1, 4))
    np.testing.assert_array_equal(trial_terms(first, second), trial_terms(second, first))


def test_perfect_ratios_are_bounded_by_the_number_of_trials():
    is_target = np.arange(1100) < 100
    log10_lr = np.where(is_target, 9.0, -9.0)
    assert elub(log10_lr, is_target) == pytest.approx((-2, 3), abs=0.02)
    assert elub(log10_lr, is_target, independent=(10, 100)) == pytest.approx((-1, 2), abs=0.05)


def test_misleading_ratios_tighten_the_bounds():
    is_target = np.arange(2000) < 1000
    log10_lr = np.where(is_target, 9.0, -9.0)
    log10_lr[-99:] = 9
    assert elub(log10_lr, is_target)[1] == pytest.approx(1, abs=0.02)
    assert elub(np.zeros(2000), is_target) == (0, 0)


def test_trust_is_whole_within_the_range_and_falls_beyond_it():
    coverage = Coverage.of({"noise": np.linspace(0, 100, 101)})
    shrinkage = coverage.shrinkage({"noise": np.array([-50.0, 99, 110, 150, 1e6])})
    assert shrinkage[:2].tolist() == [1, 1]
    assert 1 > shrinkage[2] > shrinkage[3] > shrinkage[4] > 0
    assert shrinkage[4] < 1e-3
