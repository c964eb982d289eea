import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.score_tables import gaussian_trials
from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import eer
from voxfuse.fusion.node import Node
from voxfuse.fusion.score_fusion import ScoreFusion, read_tree
from voxfuse.fusion.tree import cross_fit, fit_tree

GAPS = {"prosody.f0": 1, "prosody.rate": 1, "spectrum": 2, "face": 2.5}
TABLE = gaussian_trials(GAPS, trials=3000)
CUES = Node(inputs=("spectrum", Node(name="prosody", inputs=("prosody.*",))))


@pytest.mark.parametrize(
    ("strategy", "cues"),
    [
        ("one-step", ["prosody.f0", "prosody.rate", "spectrum", "face"]),
        ("two-step-a", ["speech", "face"]),
        ("two-step-b", ["prosody", "spectrum", "face"]),
        ("three-step", ["speech", "face"]),
    ],
)
def test_the_strategies_of_the_thesis_beat_the_best_input(examples, strategy, cues):
    development, test = (gaussian_trials(GAPS, trials=500, seed=seed) for seed in (1, 2))
    tree = fit_tree(read_tree(examples / f"trees/{strategy}.toml"), development)
    assert tree.node.input_names == cues
    assert eer(tree.apply(test.columns), test.is_target) < eer(test.columns["face"], test.is_target)


def test_a_missing_cue_is_no_evidence():
    fused = fit_tree(CUES, TABLE).apply(
        {"spectrum": 2.5, "prosody.f0": np.nan, "prosody.rate": np.nan}
    )
    assert fused == pytest.approx(2 * 2.5 - 2, abs=0.5)  # The ratio of the spectrum alone.


def test_the_rules_for_missing_scores():
    def fused(missing):
        node = Node(inputs=("spectrum", "face"), fuser="sum", normaliser="none", missing=missing)
        return fit_tree(node, TABLE).apply({"spectrum": np.nan, "face": 3}).item()

    assert fused("neutral") == pytest.approx(3 + 1, abs=0.3)
    assert fused("skip") == 6
    assert fused("lowest") == 3 + TABLE.columns["spectrum"].min()
    assert np.isnan(fused("abstain"))


def test_a_parent_does_not_trust_a_child_that_only_memorises():
    table = gaussian_trials({"real": 2} | {f"noise.{n}": 0 for n in range(40)}, trials=200)
    noise = Node(name="noise", inputs=("noise.*",))
    tree = fit_tree(Node(inputs=("real", noise)), table)
    memorised, held_out = tree.children[1].apply(table.columns), cross_fit(noise, table).fused
    assert eer(memorised, table.is_target) < 0.33 < 0.42 < eer(held_out, table.is_target)
    from_noise = tree.apply({**table.columns, "real": np.zeros(len(table))})
    assert from_noise.std() < 0.2 * (tree.apply(table.columns) - from_noise).std()


def test_abstentions_are_not_trained_on():
    status = np.where(np.arange(len(TABLE)) % 3, "ok", "too_little_speech").astype(object)
    fit = cross_fit(CUES, replace(TABLE, status=status))
    expected = fit_tree(CUES, TABLE.take(status == "ok"))
    np.testing.assert_equal(fit.tree.to_arrays(), expected.to_arrays())
    np.testing.assert_array_equal(np.isnan(fit.fused), status != "ok")


def test_a_cue_without_any_development_scores_is_left_out():
    table = TABLE.with_columns({"spectrum": TABLE.columns["spectrum"], "prosody.f0": np.ones(3000)})
    low, high = fit_tree(CUES, table).apply({"spectrum": [1, 1], "prosody.f0": [-5, 5]})
    assert low == high


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"inputs": []}, "inputs: .*at least 1"),
        ({"inputs": ["face"], "fuser": "svn"}, "fuser: .*'svn'"),
        ({"inputs": ["face"], "fuser": {"kind": "svm", "sgima": 1}}, "sgima"),
        ({"inputs": ["face"], "fuser": "product", "normaliser": "z-score"}, "from 0 to 1"),
        ({"inputs": ["face"], "missing": "skip"}, "logistic cannot skip"),
        ({"inputs": ["iris"]}, "no column 'iris' among prosody.f0"),
        ({"inputs": ["face", "f*"]}, "'face' is an input of .* 2 times"),
    ],
)
def test_a_bad_tree_is_explained(values, message):
    with pytest.raises(InputError, match=message):
        fit_tree(Node.checked(values, source="tree.toml"), TABLE)


def test_applying_a_saved_tree_imports_neither_scipy_nor_scikit_learn(tmp_path):
    ScoreFusion(fit_tree(CUES, TABLE), (), None).save(tmp_path / "saved")
    program = (
        "import sys; from voxfuse.fusion.score_fusion import ScoreFusion\n"
        "tree = ScoreFusion.load(sys.argv[1]).tree\n"
        "tree.apply(dict.fromkeys(tree.node.columns, 1))\n"
        "print({'scipy', 'sklearn'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "saved"])
    assert printed.strip() == b"set()"
