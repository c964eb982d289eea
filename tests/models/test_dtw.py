import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.distance import cdist

from voxfuse.models.dtw import warp


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 1000))
def test_the_path_has_the_cost_of_the_textbook_recursion(rows, columns, seed):
    first, second = np.split(np.random.default_rng(seed).normal(size=(rows + columns, 3)), [rows])
    distances, costs = cdist(first, second), np.full((rows + 1, columns + 1), np.inf)
    costs[0, 0] = 0
    for (i, j), d in np.ndenumerate(distances):
        costs[i + 1, j + 1] = min(costs[i, j] + 2 * d, costs[i, j + 1] + d, costs[i + 1, j] + d)

    found = warp(first, second)
    steps = np.diff([found.first, found.second], prepend=-1)
    assert set(map(tuple, steps.T)) <= {(0, 1), (1, 0), (1, 1)}
    assert steps.sum(axis=0) @ distances[found.first, found.second] == pytest.approx(costs[-1, -1])
    assert found.distance == pytest.approx(costs[-1, -1] / (rows + columns))


def test_a_stretched_copy_is_matched_row_by_row():
    first, rows = np.eye(5), [0, 0, 1, 2, 2, 2, 3, 4, 4]
    found = warp(first, first[rows])
    assert (found.first.tolist(), found.distance) == (rows, 0)
