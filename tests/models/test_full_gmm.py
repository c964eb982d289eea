import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from voxfuse.models.gmm import FullGmm, fit_full_gmm


def two_lines(count=2000):
    """y = 2x + 10 around x = -4, and y = -x around x = 4."""
    random = np.random.default_rng(0)
    x = random.normal(size=count) + np.resize([-4, 4], count)
    return np.column_stack([x, np.where(x < 0, 2 * x + 10, -x) + random.normal(0, 0.1, count)])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_step_agrees_with_scikit_learn():
    frames = two_lines(300)
    start = FullGmm(
        np.array([0.3, 0.7]), frames[:2], np.array([[[9.0, 2], [2, 7]], 20 * np.eye(2)])
    )
    ours = start.em_step(frames, prior=np.eye(2), prior_frames=0)
    theirs = GaussianMixture(
        2,
        max_iter=1,
        reg_covar=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances),
    ).fit(frames)
    assert ours.means == pytest.approx(theirs.means_)
    assert ours.covariances == pytest.approx(theirs.covariances_)
    assert pytest.approx(theirs.predict_proba(frames), abs=1e-8) == ours.explain(frames)[0].T


def test_regression_follows_each_component():
    predicted = fit_full_gmm(two_lines(), 2).expected_rest(np.array([[-5.0], [-3], [3], [5]]))
    assert predicted[:, 0] == pytest.approx([0, 4, -3, -5], abs=0.05)


def test_fewer_frames_than_parameters_still_give_covariances():
    frames = np.random.default_rng(0).normal(size=(40, 28))
    assert np.linalg.eigvalsh(fit_full_gmm(frames, 8).covariances).min() > 1e-3
