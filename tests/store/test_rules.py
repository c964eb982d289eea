"""Thresholds and names, which need no database."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.store.parts import reduced
from voxfuse import InputError
from voxfuse.store.records import checked_text
from voxfuse.store.thresholds import (
    lowest_threshold,
    prior_threshold,
    store_threshold,
    verify_threshold,
)

SCORES = st.lists(st.floats(-20, 20), max_size=48).map(np.array)


@pytest.mark.parametrize("far", [0.1, 0.01, 0.001])
def test_the_prior_holds_its_rate_for_calibrated_ratios_of_any_strength(far):
    noise = np.random.default_rng(0).standard_normal(10**5)
    for mean in (0.3, 1, 3, 10):
        impostors = (math.sqrt(2 * mean) * noise - mean) / math.log(10)
        assert np.mean(impostors >= prior_threshold(far)) <= 1.2 * far


@pytest.mark.parametrize("far", [0.05, 0.01])
@pytest.mark.parametrize("level", [1, 2, 3])
def test_a_store_nears_its_rate_where_the_prior_is_far_off(far, level):
    """Same-sex impostors score `level` on average, and the other sex far less.

    Real scores have a lighter tail than these normal ones, for which the rule is too lenient.
    """
    random = np.random.default_rng(0)
    scores = random.normal([level] * 21 + [level - 3] * 20, 0.7, (2000, 41))
    thresholds = [store_threshold(far, rivals, 40) for rivals in scores[:, 1:]]
    assert np.mean(scores[:, 0] >= prior_threshold(far)) > 0.3
    assert far / 10 < np.mean(scores[:, 0] >= thresholds) < 4 * far


@given(SCORES, st.floats(0.001, 0.5))
def test_no_enrolments_push_a_threshold_under_the_floor(rivals, far):
    assert store_threshold(far, rivals, len(rivals)) >= lowest_threshold(far)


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
