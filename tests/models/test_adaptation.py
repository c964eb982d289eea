"""Back ends move towards a new population, the further the more speakers it has."""

import numpy as np
import pytest

from voxfuse.evaluation.metrics import eer
from voxfuse.models.compensation import Compensator
from voxfuse.models.two_covariance import TwoCovariance

SETTINGS = {"rank": 6, "shrinkage": 0.3}


def voices(count, random, nuisance, shift=0.0):
    speakers = np.repeat(np.arange(count), 6)
    vectors = random.normal(size=(count, 40))[speakers] + 0.5 * random.normal(size=(6 * count, 40))
    vectors += 1.5 * random.normal(size=(6 * count, len(nuisance))) @ nuisance + shift
    return vectors, np.ones((6 * count, 1)), speakers


def error(compensator, vectors, terms, speakers):
    unit, (rows, columns) = compensator.apply(vectors, terms), np.triu_indices(len(vectors), 1)
    return eer((unit @ unit.T)[rows, columns], speakers[rows] == speakers[columns])


def test_compensation_learns_a_new_nuisance_and_keeps_the_old():
    random = np.random.default_rng(0)
    old, new, shift = (
        random.normal(size=(2, 40)),
        random.normal(size=(2, 40)),
        random.normal(size=40),
    )
    parent = Compensator.fit(*voices(200, random, old), **SETTINGS)
    adapted = parent.adapted(*voices(20, random, new, shift), **SETTINGS)
    test = voices(40, random, np.vstack([old, new]), shift)
    assert error(parent, *test) > 0.2
    assert error(adapted, *test) < 0.05


def test_speakers_with_one_recording_leave_the_directions_alone():
    random = np.random.default_rng(0)
    nuisance = random.normal(size=(2, 40))
    parent = Compensator.fit(*voices(200, random, nuisance), **SETTINGS)
    vectors, terms, _ = voices(3, random, nuisance)
    before, after = parent.directions, parent.adapted(vectors, terms, np.arange(18), **SETTINGS)
    np.testing.assert_allclose(after.directions.T @ after.directions, before.T @ before, atol=1e-6)


@pytest.mark.parametrize(("count", "between", "session"), [(30, 5, 2.5), (1500, 9, 4)])
def test_variances_move_halfway_with_30_speakers_and_all_the_way_with_many(count, between, session):
    random, speakers = np.random.default_rng(0), np.repeat(np.arange(count), 4)
    values = 3 * random.normal(size=(count, 50))[speakers] + 2 * random.normal(size=(4 * count, 50))
    parent = TwoCovariance(np.eye(50), np.ones(50), np.ones(50), np.zeros(50))
    model = parent.adapted(values, np.ones(4 * count), speakers)
    assert (model.between.mean(), model.session.mean()) == pytest.approx(
        (between, session), rel=0.1
    )
