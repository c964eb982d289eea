"""Thresholds and names, which need no database."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.store.parts import reduced
from voxfuse import InputError
from voxfuse.store.cohort import ImpostorCohort
from voxfuse.store.db.records import checked_text
from voxfuse.store.decision import (
    Evidence,
    _threshold,
    decide,
    lowest_threshold,
    prior_threshold,
    verify_threshold,
)

SCORES = st.lists(st.floats(-20, 20), max_size=48).map(np.array)


def store_threshold(far, cohort_scores, size, **facts):
    return decide(Evidence(0, 0, list(cohort_scores), size, **facts), far=far).threshold


@pytest.mark.parametrize(
    ("evidence", "options", "reason"),
    [
        (Evidence(1.18), {}, "accepted"),
        (Evidence(1.17), {}, "near_miss"),
        (Evidence(1.18, margin_log10=0.8), {}, "near_miss"),
        (Evidence(-0.3), {}, "other_voice"),
        (Evidence(0.5), {"threshold": 2.5}, "other_voice"),
        (Evidence(1, 9, [9], 1), {"threshold": 1}, "accepted"),
        (Evidence(2, with_face=1), {}, "other_face"),
        (Evidence(1, with_face=2), {}, "near_miss"),
        (Evidence(1, with_face=2), {"trusted_camera": True}, "accepted"),
        (Evidence(0.5, with_face=2), {"trusted_camera": True}, "near_miss"),
        (Evidence(2, runner_up=1.7), {}, "accepted"),
        (Evidence(2, runner_up=1.9), {}, "ambiguous"),
    ],
)
def test_each_reason(evidence, options, reason):
    assert decide(evidence, **options).reason == reason


@pytest.mark.parametrize("far", [0.1, 0.01, 0.001])
def test_the_prior_holds_its_rate_for_calibrated_ratios_of_any_strength(far):
    noise = np.random.default_rng(0).standard_normal(10**5)
    for mean in (0.3, 1, 3, 10):
        impostors = (math.sqrt(2 * mean) * noise - mean) / math.log(10)
        assert np.mean(impostors >= prior_threshold(far)) <= 1.2 * far


@pytest.mark.parametrize("far", [0.05, 0.01])
@pytest.mark.parametrize(("level", "each_sex"), [(1, 20), (2, 20), (3, 20), (1, 6), (1, 3)])
def test_a_store_holds_its_rate_where_the_prior_does_not(far, level, each_sex):
    """Same-sex impostors score `level` on average, and the other sex far less."""
    random = np.random.default_rng(0)
    levels = [level] * (1 + each_sex) + [level - 3] * each_sex
    scores = random.normal(levels, 0.7, (round(100 / far), len(levels)))
    thresholds = [
        store_threshold(far, cohort_scores, 2 * each_sex) for cohort_scores in scores[:, 1:]
    ]
    assert np.mean(scores[:, 0] >= prior_threshold(far)) > 0.3
    assert far / 10 < np.mean(scores[:, 0] >= thresholds) < 2 * far


@pytest.mark.parametrize("enrolled", [10, 40, 1000])
def test_a_search_seldom_finds_a_stranger_in_a_store_of_any_size(enrolled):
    levels = np.resize([0, -3], enrolled)
    scores = -np.sort(-np.random.default_rng(0).normal(levels, 0.7, (1000, enrolled)))[:, :13]
    thresholds = [
        store_threshold(0.01, row[1:], enrolled - 1, runner_up=-math.inf) for row in scores
    ]
    assert np.mean(scores[:, 0] >= prior_threshold(0.01)) > 0.15
    assert np.mean(scores[:, 0] >= thresholds) < 0.02


def test_others_of_another_population_do_not_lower_a_threshold():
    """Each population shares a direction. Row 0 is of the first, and row 1 of the second."""
    vectors = np.random.default_rng(0).standard_normal((42, 200))
    vectors[0, 0] = vectors[1:, 1] = 8
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines, cohort_scores = vectors @ vectors.T, np.full(12, -2.0)
    cohorts = (ImpostorCohort.choose(cosines, cosines[at], at, np.arange(2, 42)) for at in (0, 1))
    mismatched, matched = (decide(cohort.evidence(0, 0, cohort_scores)) for cohort in cohorts)
    assert mismatched.threshold == prior_threshold(0.01)
    assert matched.threshold < prior_threshold(0.01) / 2


@given(SCORES, st.floats(0.001, 0.5))
def test_no_enrolments_push_a_threshold_under_the_floor(cohort_scores, far):
    assert store_threshold(far, cohort_scores, len(cohort_scores)) >= round(
        lowest_threshold(far), 3
    )
    unrounded = _threshold(Evidence(0, 0, list(cohort_scores), len(cohort_scores)), far)
    assert unrounded >= lowest_threshold(far)


def test_the_threshold_leaves_the_prior_gradually():
    low = [store_threshold(0.01, np.full(count, -1.5), count) for count in range(12)]
    assert low[0] == prior_threshold(0.01) > low[-1]
    assert abs(np.diff(low)).max() < 0.15


@pytest.mark.parametrize(
    "options",
    [
        *({"far": far} for far in (0, 1, -1, 5, 0.0009, math.nan)),
        *({"threshold": value} for value in (100, -20, math.nan, math.inf)),
        {"far": 0.01, "threshold": 1},
    ],
)
def test_unsupported_thresholds_are_refused(options):
    with pytest.raises(InputError):
        verify_threshold(reduced("prosody"), **options)


@pytest.mark.parametrize("highest", [0.5, 2.64, 3.3, 4.17])
def test_the_rate_that_a_refusal_offers_is_supported(highest):
    system = reduced("prosody", highest)
    with pytest.raises(InputError) as refusal:
        verify_threshold(system, far=1e-9)
    offered = float(re.search(r"rate is ([\d.e-]+),", str(refusal.value))[1])
    assert offered == pytest.approx(min(0.001, 10**-highest), rel=0.1)
    assert verify_threshold(system, far=offered) > verify_threshold(system)


@pytest.mark.parametrize(
    "name", ["", " ", "a\0b", "a\nb", "\x1b[2J", "\udcff", "\u202eab", "x" * 201]
)
def test_bad_names_are_refused(name):
    with pytest.raises(InputError):
        checked_text(name)


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1, max_size=50))
def test_a_stored_name_finds_itself(name):
    assert checked_text(checked_text(name)) == checked_text(name)
