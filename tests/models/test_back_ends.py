import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import integrate, spatial, stats

from voxfuse.evaluation.metrics import eer
from voxfuse.matchers import neighbours
from voxfuse.models.compensation import Compensator, unit_length
from voxfuse.models.two_covariance import TwoCovariance

summaries = st.tuples(st.floats(-3, 3), st.floats(0.5, 3)).map(np.array)


@given(summaries, summaries)
def test_kullback_leibler_is_the_symmetrised_integral(first, second):
    x = np.linspace(-30, 30, 6001)
    p, q = stats.norm.logpdf(x, *first), stats.norm.logpdf(x, *second)
    expected = integrate.trapezoid((np.exp(p) - np.exp(q)) * (p - q), x)
    assert neighbours.kullback_leibler(first, second) == pytest.approx(expected, abs=1e-6)


def test_the_printed_equation_and_rates_by_hand():
    first, second = np.array([0.0, 1]), np.array([2.0, 2])
    assert neighbours.kullback_leibler(first, second, as_printed=True) == 2.5 + 2.25
    rates = neighbours.kullback_leibler(np.array([0.5]), np.array([0.25]))
    assert rates == pytest.approx(0.25 * np.log(2))


@given(summaries, summaries)
def test_euclidean_and_mahalanobis_against_scipy(first, second):
    covariance = np.array([[2.0, 0.6], [0.6, 0.5]])
    expected = spatial.distance.mahalanobis(first, second, np.linalg.inv(covariance))
    assert neighbours.mahalanobis(first, second, covariance) == pytest.approx(expected, abs=1e-9)
    assert neighbours.euclidean(first, second) == pytest.approx(np.linalg.norm(first - second))


@pytest.mark.parametrize("size", [40, 600])
def test_compensation_removes_session_directions_and_the_conditions_mean(size):
    random = np.random.default_rng(0)
    speakers, narrow = np.repeat(np.arange(80), 8), random.integers(2, size=640)
    vectors = random.normal(size=(80, size))[speakers] + 0.7 * random.normal(size=(640, size))
    vectors += 2 * random.normal(size=(640, 3)) @ random.normal(size=(3, size))
    vectors += 3 * narrow[:, None] * random.normal(size=size)
    terms = np.column_stack([np.ones(640), narrow])
    fitted = Compensator.fit(vectors[:480], terms[:480], speakers[:480], rank=5, shrinkage=0.1)
    rows, columns = np.triu_indices(160, 1)
    before, after = (
        eer((unit @ unit.T)[rows, columns], speakers[480 + rows] == speakers[480 + columns])
        for unit in (unit_length(vectors[480:]), fitted.apply(vectors[480:], terms[480:]))
    )
    assert before > 0.3
    assert after < 0.05


def test_two_covariance_ratio_against_scipy():
    model = TwoCovariance(np.eye(1), np.array([3.0]), np.array([0.5]), np.array([4.0]))
    first = model.project(np.array([[1.2]]), np.array([2.0]))
    second = model.project(np.array([[-0.4]]), np.array([8.0]))
    same, apart = (
        stats.multivariate_normal.logpdf([1.2, -0.4], cov=[[5.5, shared], [shared, 4]])
        for shared in (3, 0)
    )
    assert model.log_ratio(first, second)[0] == pytest.approx(same - apart)


def test_two_covariance_learns_how_error_falls_with_speech():
    random = np.random.default_rng(0)
    speakers, seconds = np.repeat(np.arange(300), 40), random.uniform(1, 10, 12_000)
    values = 2 * random.normal(size=300)[speakers] + random.normal(0, np.sqrt(0.5 + 3 / seconds))
    model = TwoCovariance.fit(values[:, None], seconds, speakers)
    found = np.concatenate([model.between, model.session, model.sampling]) / model.axes[0] ** 2
    np.testing.assert_allclose(found, [4, 0.5, 3], rtol=0.2)
