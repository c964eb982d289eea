import numpy as np
import pytest
from scipy import special, stats
from sklearn.mixture import GaussianMixture

from voxfuse.models.gmm import Gmm, _exponentiate, fit_gmm

TRUE = Gmm(
    np.array([0.5, 0.3, 0.2]),
    np.array([[-4.0, 0], [0, 5], [4, -1]]),
    np.array([[1.0, 0.5], [0.7, 1], [0.4, 2]]),
)


def draw(gmm, count, seed=0):
    random = np.random.default_rng(seed)
    component = random.choice(len(gmm.weights), count, p=gmm.weights)
    return random.normal(gmm.means[component], np.sqrt(gmm.variances[component]))


def joint(gmm, frames):
    densities = stats.norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances))
    return densities.sum(axis=2) + np.log(gmm.weights)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_step_over_several_chunks_equals_scikit_learn():
    frames, start = draw(TRUE, 3000), Gmm(np.full(3, 1 / 3), TRUE.means / 2, 3 * TRUE.variances)
    theirs = GaussianMixture(
        3,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.variances,
    ).fit(frames)
    ours = start.em_step(frames)
    np.testing.assert_allclose(ours.weights, theirs.weights_, atol=1e-5)
    np.testing.assert_allclose(ours.means, theirs.means_, atol=1e-4)
    np.testing.assert_allclose(ours.variances, theirs.covariances_, atol=1e-3)
    assert start.statistics(frames).log_likelihood / 3000 == pytest.approx(theirs.lower_bound_)


def test_fitting_recovers_a_known_mixture():
    fitted = fit_gmm(draw(TRUE, 20_000), 3, iterations=20)
    order = np.argsort(fitted.means[:, 0])
    np.testing.assert_allclose(fitted.weights[order], TRUE.weights, atol=0.02)
    np.testing.assert_allclose(fitted.means[order], TRUE.means, atol=0.06)
    np.testing.assert_allclose(fitted.variances[order], TRUE.variances, rtol=0.08)


def test_variances_are_floored_on_repeated_frames():
    frames = np.concatenate([np.zeros((500, 2)), draw(TRUE, 500)])
    assert (fit_gmm(frames, 4).variances >= 0.01 * frames.var(axis=0)).all()


def test_adaptation_goes_halfway_at_the_relevance_factor():
    counts = np.array([16.0, 0, 1e9])
    moved = TRUE.adapted(counts, counts[:, None] * (TRUE.means + 2), relevance=16)
    np.testing.assert_allclose(moved.means - TRUE.means, [[1, 1], [0, 0], [2, 2]], atol=1e-6)


@pytest.mark.parametrize("top", [1, 2, 3])
def test_top_c_scoring_against_scipy(top):
    speaker = Gmm(TRUE.weights, TRUE.means + 0.4, TRUE.variances)
    frames = draw(speaker, 1200)
    best = np.argsort(joint(TRUE, frames), axis=1)[:, -top:]
    own, background = (
        special.logsumexp(np.take_along_axis(joint(gmm, frames), best, axis=1), axis=1).mean()
        for gmm in (speaker, TRUE)
    )
    ratios = TRUE.log_ratios([speaker, TRUE], frames, top=top)
    np.testing.assert_allclose(ratios, [own - background, 0], atol=1e-4)


def test_the_compiled_exponential_agrees_with_numpy():
    logs = np.linspace(-40, 0, 4001, dtype=np.float32)
    joint = np.stack([logs + 7, np.full(len(logs), 7, np.float32)])
    expected = np.exp((joint[0] - 7).astype(float))
    joint, peaks, mass = _exponentiate(joint)
    assert (peaks == 7).all()
    np.testing.assert_allclose(joint[0], expected, rtol=3e-6, atol=1e-9)
    np.testing.assert_allclose(mass, 1 + expected, rtol=3e-6)
