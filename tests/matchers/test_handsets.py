"""HNorm, on numbers that can be followed."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from voxfuse.features.speech.condition import Condition
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference, Scores
from voxfuse.matchers.cohort import UNKNOWN, Cohort, CohortSettings

WIDE, NARROW, NOISY = Condition(10, 8000, 30), Condition(10, 3400, 30), Condition(10, 3400, 8)


class Nearness(Matcher):
    probe = None

    def pool(self, references):
        return {"x": np.mean([one.arrays["x"] for one in references], axis=0)}

    def score(self, models, probes, pairs):
        left, right = (np.array([r.arrays["x"][0] for r in side]) for side in (models, probes))
        return Scores({"score": -np.abs(left[pairs.model] - right[pairs.probe])})


MATCHER = Nearness(None)


def numbers(condition, *values):
    return [Reference({"x": np.array([float(value)])}, condition) for value in values]


def cohort(handsets=None, method="h"):
    """The model 0 scores -2 ± 1 on the first class, -23 ± 3 on the second, and -12.5 on average."""
    members = numbers(WIDE, 1, 1, 3, 3) + numbers(NARROW, 20, 20, 26, 26)
    background = Background(members, np.arange(8), np.arange(8))
    settings = CohortSettings(method=method)
    return Cohort.choose(settings, MATCHER, background, seed=0, handsets=handsets)


def normalised(cohort, probes, **labels):
    sides = numbers(WIDE, 0), probes, Pairs.all(1, len(probes))
    return cohort.normalise(MATCHER.score(*sides), MATCHER, *sides, **labels).columns["score"]


LABELS = np.repeat([7, 2], 4)


def test_a_label_picks_the_members_that_a_probe_is_measured_against():
    scores = normalised(cohort(LABELS), numbers(WIDE, 5, 5), handsets=np.array([7, 2]))
    assert scores == pytest.approx([(-5 + 2) / 1, (-5 + 23) / 3])


def test_a_labelled_cohort_detects_the_class_of_a_probe_without_a_label():
    probes = numbers(WIDE, 5, 17, np.nan)
    assert cohort(LABELS).detect_handsets(MATCHER, probes).tolist() == [7, 2, UNKNOWN]
    assert normalised(cohort(LABELS), probes)[:2] == pytest.approx([-3, 2])


def test_without_any_labels_the_condition_is_the_class():
    assert normalised(cohort(), numbers(WIDE, 5) + numbers(NARROW, 5)) == pytest.approx([-3, 6])


@given(st.floats(-50, 50))
def test_a_class_that_the_cohort_lacks_gets_z_norm(value):
    probes = numbers(NOISY, value)
    z_norm = pytest.approx(normalised(cohort(method="z"), probes))
    assert normalised(cohort(), probes) == z_norm
    assert normalised(cohort(LABELS), probes, handsets=np.array([UNKNOWN])) == z_norm
    assert normalised(cohort(np.arange(8) // 3), probes, handsets=np.array([0])) == z_norm
