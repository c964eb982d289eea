import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.neighbors import KNeighborsClassifier

from voxfuse.matchers.measures import moments
from voxfuse.studies.imitation.results import (
    SPLITS,
    identification_errors,
    passage_means,
)


def casting(natural, imitated, seed=0, passages=20):
    """Unit Gaussians, around 0 for the target and around the given means for the imitator."""
    means = np.array([np.zeros(len(natural)), natural, imitated])[:, None]
    return means + np.random.default_rng(seed).standard_normal((3, passages, len(natural)))


def test_one_feature_agrees_with_scikit_learn():
    one, random, rates = casting([2], [1]), np.random.default_rng(7), []
    for _ in range(SPLITS):
        train, test = np.split(one[:, random.permutation(20)], [5], axis=1)
        model = KNeighborsClassifier(1).fit(train[:2].reshape(-1, 1), [0] * 5 + [1] * 5)
        rates.append([1 - model.score(x, [y] * 15) for x, y in zip(test, (0, 1, 1), strict=True)])
    found = identification_errors([one], training=5, k=1, seed=7)
    target, natural, imitated = np.mean(rates, axis=0)
    ours = [found.baseline[0, 0], found.modified[0, 0], found.imitated[0, 0]]
    assert ours == pytest.approx([(target + natural) / 2, (target + imitated) / 2, imitated])


def test_fusion_trusts_the_telling_feature_and_falls_with_it():
    castings = [casting([20] + [0] * 11, [0] * 12, seed) for seed in range(3)]
    found = identification_errors(castings, training=10, k=3, seed=0)
    assert found.baseline[:, 1:-1].mean() == pytest.approx(0.5, abs=0.05)
    assert found.baseline[:, [0, -1]].max() == 0
    assert found.imitated[:, [0, -1]].min() == 1
    assert found.modified[:, -1].tolist() == [0.5] * 3


@given(st.integers(0, 100), st.sampled_from([1, 3]), st.sampled_from([2.0**-20, 2.0**10]))
def test_units_do_not_matter_and_a_missing_feature_is_a_coin_toss(seed, k, scale):
    one = casting([1, 2], [0, 1], seed, passages=8)
    other = np.concatenate([np.full((3, 8, 1), np.nan), one * [scale, 1]], axis=2)
    plain, odd = (identification_errors([x], training=5, k=k, seed=0) for x in (one, other))
    assert odd.modified[0] == pytest.approx([0.5, *plain.modified[0]])


def test_a_passage_is_the_mean_over_all_its_units():
    sentences = [[1, 2, 3], [6], [np.nan], [], [9]]
    found = passage_means(np.array([moments([np.array(x, float)]) for x in sentences]), 2)
    assert found.ravel() == pytest.approx([3, np.nan], nan_ok=True)
