from itertools import product

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import adjusted_rand_score

from voxfuse.diarization.clustering import CohortVectors, Windows, _viterbi, find_speakers
from voxfuse.models.compensation import unit_length

SIZE = 192
NOBODY = CohortVectors(np.empty((0, SIZE), np.float32))


def windows_of(labels, *, noise=1.0, seed=0, cosine=0):
    random = np.random.default_rng(seed)
    voices = unit_length(random.normal(size=(labels.max() + 1, SIZE)))
    if cosine:
        voices[1] = cosine * voices[0] + np.sqrt(1 - cosine**2) * voices[1]
    vectors = voices[labels] + noise * unit_length(random.normal(size=(len(labels), SIZE)))
    count = len(labels)
    return Windows(unit_length(vectors).astype("f4"), np.ones(count), np.zeros(count, bool))


@pytest.mark.parametrize("noise", [0.4, 1.0, 1.6])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_number_of_voices_does_not_depend_on_the_scale_of_the_cosines(count, noise):
    """Windows of one voice have a cosine of 0.86, 0.5 and 0.28 at these levels of noise."""
    labels = np.tile(np.arange(count).repeat(4), 6)
    found = find_speakers(windows_of(labels, noise=noise), NOBODY)
    assert adjusted_rand_score(labels, found.labels) == 1


def test_a_brief_speaker_is_found_in_a_long_conversation():
    labels = np.tile(np.arange(2).repeat(6), 150)
    labels[1000:1008] = 2
    assert adjusted_rand_score(labels, find_speakers(windows_of(labels), NOBODY).labels) == 1


def test_like_voices_are_two_if_they_alternate_and_one_if_one_takes_over_for_good():
    alternating = np.tile([0, 2, 1, 2], 8).repeat(4)
    succeeding = np.r_[np.tile([0, 2], 8), np.tile([1, 2], 8)].repeat(4)
    assert find_speakers(windows_of(alternating, cosine=0.6), NOBODY).count == 3
    assert find_speakers(windows_of(succeeding, cosine=0.6), NOBODY).count == 2
    one_change = np.arange(2).repeat(32)
    assert find_speakers(windows_of(one_change, cosine=0.6), NOBODY).count == 2


def test_a_loop_holds_as_many_voices_as_what_it_repeats():
    for labels in np.zeros(8, int), np.arange(2).repeat(6):
        once = windows_of(labels)
        looped = Windows(
            np.tile(once.vectors, (90, 1)), np.tile(once.seconds, 90), np.tile(once.joined, 90)
        )
        assert adjusted_rand_score(np.tile(labels, 90), find_speakers(looped, NOBODY).labels) == 1


@given(st.integers(1, 30), st.integers(1, 6))
def test_a_number_that_is_given_is_found_if_the_windows_suffice(windows, count):
    labels = np.arange(windows) // 5 % 3
    assert find_speakers(windows_of(labels), NOBODY, count=count).count == min(count, windows)


@given(st.integers(0, 1000))
def test_the_path_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    scores, costs = random.normal(size=(5, 3)), random.uniform(0, 2, 5)

    def total(path):
        return scores[range(5), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(_viterbi(scores, costs)) == max(product(range(3), repeat=5), key=total)
