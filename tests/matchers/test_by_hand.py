"""Cohort normalisation and the nearest-neighbour score, on numbers that can be followed."""

import numpy as np
import pytest

from voxfuse.features.speech.condition import Condition
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference, Scores
from voxfuse.matchers.cohort import Cohort, CohortSettings
from voxfuse.matchers.measures import moments
from voxfuse.matchers.neighbours import NeighbourMatcher, NeighbourSettings
from voxfuse.matchers.packing import pack, spread_over_speakers

ONE_FILE, ONE_PAIR = Condition(10, 8000, 30), Pairs.all(1, 1)


class Lopsided(Matcher):
    """Scores model * probe + model."""

    probe = pool = None

    def score(self, models, probes, pairs):
        left, right = (np.array([r.arrays["x"][0] for r in side]) for side in (models, probes))
        return Scores({"score": left[pairs.model] * (right[pairs.probe] + 1)})


def numbers(*values):
    return [Reference({"x": np.array([float(value)])}, ONE_FILE) for value in values]


# The model 2 scores 2, 4, 6, 8 against the cohort; the cohort scores 0, 5, 10, 15 on the probe 4.
Z, T = (10 - 5) / np.sqrt(5), (10 - 7.5) / np.sqrt(31.25)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("z", Z),
        ("t", T),
        ("s", (Z + T) / 2),
        ("adaptive-s", ((10 - 7) / 1 + (10 - 12.5) / 2.5) / 2),
    ],
)
def test_cohort_normalisation(method, expected):
    matcher, sides = Lopsided(None), (numbers(2), numbers(4), ONE_PAIR)
    cohort = Cohort(CohortSettings(method=method, top=2), pack(numbers(0, 1, 2, 3)))
    scores = cohort.normalise(matcher.score(*sides), matcher, *sides)
    assert scores.columns["score"][0] == pytest.approx(expected)


def test_a_cohort_takes_every_speaker_before_any_twice():
    speakers = np.array([0] * 20 + [1, 2, 2])
    rows = spread_over_speakers(speakers, 5, np.random.default_rng(0))
    assert np.bincount(speakers[rows]).tolist() == [2, 1, 2]


def recordings(*means):
    """Every measure has this mean, and the same deviation, in each recording."""
    sums = [moments([np.array([mean - 1.0, mean + 1.0])] * 9) for mean in means]
    return Reference({"moments": np.array(sums)}, Condition(10, 8000, 30, len(means)))


@pytest.mark.parametrize(
    ("k", "model", "expected"),
    [
        (1, (1, 3, 9), (10 + 20) / 2 / 1),
        (2, (1, 3, 9), (12 + 25) / 2 / 2),
        (3, (4,), (10 + 20) / 2 / 4),  # one point on both sides
        (3, (1, 3, 8), 14 / 4),  # the second cohort speaker has too few
    ],
)
def test_nearest_neighbours(k, model, expected):
    cohort = [recordings(mean) for mean in (10, 14, 18, -20, -30)]
    matcher = NeighbourMatcher(NeighbourSettings(voice_quality={}, distance="euclidean", k=k))
    matcher = matcher.fit_backend(Background(cohort, np.array([0, 0, 0, 1, 1]), np.arange(5)))
    columns = matcher.score([recordings(*model)], [recordings(0)], ONE_PAIR).columns
    assert len(columns) == 9
    assert columns["jitter_local"][0] == pytest.approx(np.log(expected))


def test_prosody_has_fourteen_columns_and_no_score_for_pauses_that_never_occur():
    def speaker(mean):
        values = [np.array([mean, mean + 1.0, 2 * mean])] * 8 + [np.empty(0)] * 3
        return Reference({"moments": moments(values)[None]}, ONE_FILE)

    everyone = [speaker(mean) for mean in range(1, 6)]
    matcher = NeighbourMatcher(NeighbourSettings(prosody={}))
    matcher = matcher.fit_backend(Background(everyone, np.arange(5), np.arange(5)))
    scores = matcher.score(everyone[:1], everyone[1:2], ONE_PAIR)
    missing = [name for name, values in scores.columns.items() if np.isnan(values[0])]
    assert len(scores.columns) == 14
    assert missing == [name for name in scores.columns if "pause" in name]
    assert len(missing) == 6
