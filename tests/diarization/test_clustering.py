from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import adjusted_rand_score

from voxfuse.diarization.clustering import Clustering
from voxfuse.diarization.clusters import Clusters
from voxfuse.diarization.constants import fitted_constants
from voxfuse.diarization.windows import LocalSpeakers, Windows
from voxfuse.models.compensation import unit_length

SIZE = 192
CLUSTERING = Clustering(fitted_constants("pyannote"))


def find_speakers(windows, **options):
    return CLUSTERING.speakers(windows, **options).clusters


def windows_of(labels, *, noise=1.0, seed=0, cosine=0):
    random = np.random.default_rng(seed)
    voices = unit_length(random.normal(size=(labels.max() + 1, SIZE)))
    if cosine:
        voices[1] = cosine * voices[0] + np.sqrt(1 - cosine**2) * voices[1]
    vectors = voices[labels] + noise * unit_length(random.normal(size=(len(labels), SIZE)))
    count = len(labels)
    # A voice's spectrum goes with its embedding, as it does in speech.
    spectra = 3 * (vectors - vectors.mean(axis=0))[:, :24]
    return Windows(
        unit_length(vectors).astype("f4"), np.ones(count), np.zeros(count, bool), spectra
    )


@pytest.mark.parametrize("noise", [0.4, 1.0, 1.6])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_number_of_voices_does_not_depend_on_the_scale_of_the_cosines(count, noise):
    """Windows of one voice have a cosine of 0.86, 0.5 and 0.28 at these levels of noise."""
    labels = np.tile(np.arange(count).repeat(4), 6)
    found = find_speakers(windows_of(labels, noise=noise))
    assert adjusted_rand_score(labels, found.labels) == 1


def test_a_brief_speaker_is_found_in_a_long_conversation():
    labels = np.tile(np.arange(2).repeat(6), 150)
    labels[1000:1008] = 2
    assert adjusted_rand_score(labels, find_speakers(windows_of(labels)).labels) == 1


def test_like_voices_are_likelier_two_if_they_alternate_than_if_one_takes_over_for_good():
    def log_odds(labels):
        clusters = Clusters(windows_of(labels, cosine=0.6), labels)
        return CLUSTERING.log_odds(CLUSTERING.pair_terms(clusters))[0, 1]

    alternating, one_change = np.tile([0, 1], 8).repeat(4), np.arange(2).repeat(32)
    assert log_odds(alternating) > log_odds(one_change)
    assert find_speakers(windows_of(one_change, cosine=0.6)).count == 2


def test_a_loop_holds_as_many_voices_as_what_it_repeats():
    for labels in np.zeros(8, int), np.arange(2).repeat(6):
        once = windows_of(labels)
        looped = Windows(
            np.tile(once.vectors, (90, 1)),
            np.tile(once.seconds, 90),
            np.tile(once.joined, 90),
            np.tile(once.spectra, (90, 1)),
        )
        assert adjusted_rand_score(np.tile(labels, 90), find_speakers(looped).labels) == 1


@given(st.integers(1, 30), st.integers(1, 6))
def test_a_number_that_is_given_is_found_if_the_windows_suffice(windows, count):
    labels = np.arange(windows) // 5 % 3
    assert find_speakers(windows_of(labels), count=count).count == min(count, windows)


def test_an_offset_that_all_embeddings_share_hides_no_voice():
    labels = np.tile(np.arange(3).repeat(4), 6)
    windows, domain = windows_of(labels), unit_length(np.random.default_rng(1).normal(size=SIZE))
    shifted = replace(windows, vectors=unit_length(windows.vectors + 0.6 * domain))
    assert adjusted_rand_score(labels, find_speakers(shifted).labels) == 1


def test_local_speakers_count_for_two_people_if_they_differ_and_against_if_they_agree():
    labels, rows = np.tile([0, 0, 1, 1], 2), np.arange(8)

    def log_odds(speakers):
        local = LocalSpeakers(rows, np.zeros(8, int), np.eye(3)[speakers])
        return CLUSTERING.speakers(replace(windows_of(labels), local=local)).strongest

    unaided = CLUSTERING.speakers(windows_of(labels)).strongest
    assert log_odds(0 * labels) < unaided < log_odds(labels)


def test_a_brief_voice_needs_less_proof_and_the_segmenter_can_point_to_it():
    labels, rows = (np.arange(12) == 0).astype(int), np.arange(12)
    windows = windows_of(labels, noise=1.6, cosine=0.5)
    heard = replace(windows, local=LocalSpeakers(rows, np.zeros(12, int), np.eye(3)[2 * labels]))
    assert heard.are_asides().tolist() == labels.astype(bool).tolist()
    assert not windows.are_asides().any()
    assert find_speakers(windows).count == 1
    assert adjusted_rand_score(labels, find_speakers(heard).labels) == 1
    assert find_speakers(heard, count=1).count == 1


def test_fifty_minutes_of_four_people_whose_voices_drift_hold_four_voices():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=500).repeat(6)
    windows = windows_of(labels, noise=1.4)
    drifts = unit_length(random.normal(size=(4, 3, SIZE)))[labels, np.arange(3000) // 1000]
    drifting = replace(windows, vectors=unit_length(windows.vectors + 0.25 * drifts).astype("f4"))
    assert adjusted_rand_score(labels, find_speakers(drifting).labels) == 1
