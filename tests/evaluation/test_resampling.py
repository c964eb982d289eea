from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.score_tables import gaussian_trials
from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import actual_dcf, cllr, eer, min_cllr, min_dcf, wald_margin
from voxfuse.evaluation.resampling import (
    Speakers,
    find_speakers,
    intervals,
    resample,
    speaker_folds,
)
from voxfuse.evaluation.summary import Measuring, compare_systems
from voxfuse.io.scores import ScoreTable


@given(st.integers(0, 1000), st.integers(8, 40), st.booleans())
def test_folds_test_each_trial_once_and_never_train_on_its_speakers(seed, speakers, one_side):
    table = gaussian_trials({}, trials=400, speakers=speakers, seed=seed)
    table = replace(table, probe_speakers=None, probes=None) if one_side else table
    sides = [table.enrolment_speakers] + ([] if one_side else [table.probe_speakers])
    folds = speaker_folds(table)
    assert len(folds) == (5 if one_side else 10)
    assert (sum(fold.test.astype(int) for fold in folds) == 1).all()
    for fold in folds:
        trained = {name for side in sides for name in side[fold.train]}
        assert trained.isdisjoint(name for side in sides for name in side[fold.test])


def test_three_speakers_are_too_few_for_folds():
    with pytest.raises(InputError, match=r"too few speakers \(3\)"):
        speaker_folds(gaussian_trials({}, speakers=3))


def test_target_trials_link_the_recordings_of_a_speaker():
    table = ScoreTable.of(
        {}, [1, 1, 1, 0], enrolments=["a1", "a2", "b1", "a1"], probes=["a2", "a3", "b2", "b2"]
    )
    found = find_speakers(table)
    assert (list(found.enrolment), list(found.probe)) == ([0, 0, 1, 0], [0, 0, 1, 1])


def test_enrolments_and_probes_may_be_numbered_apart():
    table = ScoreTable.of({}, [1, 1, 0, 0], enrolments=[*"1212"], probes=[*"2112"])
    found = find_speakers(table)
    assert (list(found.enrolment), list(found.probe)) == ([0, 1, 0, 1], [0, 1, 1, 0])


def test_replicates_of_a_single_unit_are_the_measures_themselves():
    table = gaussian_trials({"a": 2}, trials=20_000)
    case, one = (table.columns["a"], table.is_target), np.zeros(len(table), int)
    drawn = resample(*case, Speakers(one, one, "speakers"), count=1)
    for measure in eer, min_dcf, min_cllr:
        assert drawn[measure.__name__] == pytest.approx([measure(*case)], abs=2e-3)
    for measure in actual_dcf, cllr:
        assert drawn[measure.__name__] == pytest.approx([measure(*case)])


def test_the_spread_is_that_of_rebuilding_the_trials_speaker_by_speaker():
    table = gaussian_trials({"a": 2}, trials=3000)
    speakers, rng = find_speakers(table), np.random.default_rng(1)
    scores = table.columns["a"] + rng.normal(size=20)[speakers.enrolment] * table.is_target
    rebuilt = []
    for _ in range(300):
        drawn = np.bincount(rng.integers(20, size=20), minlength=20)
        copies = drawn[speakers.enrolment] * np.where(table.is_target, 1, drawn[speakers.probe])
        rebuilt.append(eer(scores.repeat(copies), table.is_target.repeat(copies)))
    found = resample(scores, table.is_target, speakers, count=300)["eer"]
    assert (found.mean(), found.std()) == pytest.approx((np.mean(rebuilt), np.std(rebuilt)), 0.15)
    interval = intervals(table.with_columns({"a": scores}), "a", replicates=200)["eer"]
    assert interval.high - interval.low > 4 * wald_margin(found.mean(), trials=len(table))


def test_pairing_finds_a_gain_smaller_than_either_interval():
    table = gaussian_trials({"a": 2}, trials=3000)
    better = table.with_columns({"a": table.columns["a"] + 0.05 * table.is_target})
    shuffled = better.take(np.random.default_rng(0).permutation(len(table)))
    quick = Measuring(replicates=200)
    gain = compare_systems((shuffled, "a"), (table, "a"), name="", measuring=quick)
    same = compare_systems((table, "a"), (table, "a"), name="", measuring=quick)
    alone = intervals(table, "a", replicates=200)["eer"]
    assert gain.differences["eer"].p_value < 0.05
    assert alone.low < gain.differences["eer"].this < gain.differences["eer"].other
    assert (same.differences["eer"].difference, same.differences["eer"].p_value) == (0, 1)
