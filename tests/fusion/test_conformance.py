"""What must hold for every normaliser and every fuser."""

from functools import cache

import numpy as np
import pytest
from safetensors.numpy import load, save

from tests.score_tables import by_class, gaussian_trials
from voxfuse.evaluation.metrics import eer
from voxfuse.fusion.node import NORMALISERS, Node
from voxfuse.fusion.score_fusion import METHODS, method_node
from voxfuse.fusion.tree import FusionTree, fit_tree

GAPS = {"a": 2, "b": 2, "c": 1.5}
DEVELOPMENT = gaussian_trials(GAPS, trials=600)
TEST = gaussian_trials(GAPS, trials=600, seed=1)

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", [*METHODS, *(f"{n}+sum" for n in NORMALISERS)])


def fit(method, table, **options):
    return fit_tree(method_node(method, ["*"], **options), table)


@cache
def fitted(method):
    return fit(method, DEVELOPMENT)


def apply(tree, table):
    return tree.apply(table.columns, users=table.users)


@every_method
def test_it_separates_unseen_trials(method):
    decides = len(set(apply(fitted(method), TEST))) == 2
    bound = 0.35 if decides else eer(TEST.columns["a"], TEST.is_target)
    assert eer(apply(fitted(method), TEST), TEST.is_target) < bound


@every_method
def test_a_trial_gets_the_same_score_alone_and_in_a_batch(method):
    alone = [apply(fitted(method), TEST.take(np.array([row])))[0] for row in range(5)]
    assert alone == pytest.approx(apply(fitted(method), TEST)[:5], abs=1e-7)
    assert apply(fitted(method), TEST.take(np.arange(0))).shape == (0,)


@every_method
def test_it_survives_saving_as_json_and_safetensors(method):
    tree = fitted(method)
    node = Node.model_validate_json(tree.node.model_dump_json())
    restored = FusionTree.from_arrays(node, load(save(tree.to_arrays())))
    np.testing.assert_array_equal(apply(restored, TEST), apply(tree, TEST))


@every_method
def test_distances_give_the_same_result_and_inputs_are_untouched(method):
    development, test = (
        t.with_columns({**t.columns, "b": -t.columns["b"]}) for t in (DEVELOPMENT, TEST)
    )
    before = development.matrix()
    tree = fit(method, development)
    assert tree.inputs_with_sign(-1) == ["b"]
    np.testing.assert_array_equal(apply(tree, test), apply(fitted(method), TEST))
    np.testing.assert_array_equal(development.matrix(), before)


@every_method
def test_it_copes_with_missing_constant_and_separating_inputs(method):
    rng = np.random.default_rng(0)
    table = gaussian_trials({"gappy": 2, "perfect": 30, "flat": 0, "empty": 0}, trials=200)
    table.columns["gappy"][rng.random(200) < 0.3] = np.nan
    table.columns["flat"][:], table.columns["empty"][:] = 7, np.nan
    tree = fit(method, table)
    assert tree.inputs_with_sign(0) == ["flat", "empty"]
    assert np.isfinite(apply(tree, table)).all()
    assert np.isnan(tree.apply(dict.fromkeys(table.columns, np.nan))).all()


@every_method
def test_an_exceptional_match_is_not_rejected(method):
    nontargets = apply(fitted(method), TEST)[~TEST.is_target]
    (best,), (worst,) = (fitted(method).apply(dict.fromkeys(GAPS, x)) for x in (1e4, -1e4))
    assert best >= np.quantile(nontargets, 0.99)
    assert worst < best


@pytest.mark.parametrize("kind", NORMALISERS)
def test_a_normaliser_keeps_order_and_gaps(kind):
    normaliser = NORMALISERS[kind]()
    ramp = np.tile(np.r_[np.linspace(-9, 9, 200), np.nan], (3, 1)).T
    mapped = normaliser.fit(DEVELOPMENT).transform(ramp)
    assert (np.diff(mapped[:-1], axis=0) >= 0).all()
    assert np.isnan(mapped[-1]).all()
    own = normaliser.fit(DEVELOPMENT).transform(DEVELOPMENT.matrix())
    assert not normaliser.bounded or 0 <= own.min() < own.max() <= 1


@pytest.mark.parametrize("kind", NORMALISERS)
def test_a_normaliser_copes_with_mostly_tied_scores(kind):
    table = by_class([5] * 9 + [0], [0] * 30 + [5])
    low, high = NORMALISERS[kind]().fit(table).transform([[0], [5]])[:, 0]
    assert -np.inf < low < high < np.inf
