"""Every fusion method on SASV 2022 and NIST BSSR1, fitted and ranked on development data only.

    python benchmarks/fusion_methods.py

The score sets are read from the folder named by VOXFUSE_SHARED. The exit status is 1 if the
method that ranks first misses its target on the test trials.
"""

import os
import sys
from pathlib import Path

import numpy as np

from voxfuse.evaluation.metrics import eer
from voxfuse.evaluation.resampling import Interval, find_speakers, paired_p_value, resample
from voxfuse.fusion.node import Node
from voxfuse.fusion.score_fusion import method_node, rank_methods
from voxfuse.fusion.tree import fit_tree
from voxfuse.io.score_files import read_score_set, read_scores


def sasv2022(shared):
    folder = shared / "data/scores/sasv2022"
    return read_scores(folder / "dev.csv.gz"), read_scores(folder / "eval.csv.gz")


def bssr1(shared):
    """People 1 to 258 for development, and the other 259 for testing. Failed scores stay -1."""
    table = read_score_set(sorted((shared / "data/scores/bssr1").glob("*.csv.gz"))).table
    sides = np.array(np.divmod(np.arange(len(table)), 517))
    return table.take((sides < 258).all(axis=0)), table.take((sides >= 258).all(axis=0))


def report(name, development, test):
    """Print each method's errors, and return the test EER of the one that ranks first."""
    print(f"\n{name:24}development EER  minCllr  test EER")
    fused = {}
    for ranked in rank_methods(development, ["*"]):
        tree = fit_tree(method_node(ranked.method, ["*"]), development)
        fused[ranked.method] = tree.apply(test.columns, users=test.users)
        error = eer(fused[ranked.method], test.is_target)
        print(f"{ranked.method:24}{ranked.eer:15.2%}{ranked.min_cllr:9.4f}{error:10.2%}")
    for column, scores in test.columns.items():
        print(f"{column + ' alone':48}{eer(scores, test.is_target):10.2%}")
    for fuser in "svm", "he-svm":
        tree = fit_tree(Node(inputs=("*",), fuser={"kind": fuser, "balanced": False}), development)
        error = eer(tree.apply(test.columns), test.is_target)
        print(f"{fuser + ', balanced = false':48}{error:10.2%}")
    speakers = find_speakers(test)
    drawn = {
        method: resample(fused[method], test.is_target, speakers)["eer"]
        for method in ("he-svm", "svm", "matcher-weighting")
    }
    for rival in "svm", "matcher-weighting":
        gap = drawn["he-svm"] - drawn[rival]
        interval, p = Interval.of(gap), paired_p_value(gap)
        print(f"he-svm minus {rival}: {interval.low:+.2%} to {interval.high:+.2%}, p = {p:.3f}")
    return eer(next(iter(fused.values())), test.is_target)


if __name__ == "__main__":
    shared = Path(os.environ.get("VOXFUSE_SHARED", Path(__file__).parents[2] / "shared"))
    met = [
        report("SASV 2022", *sasv2022(shared)) <= 0.016,
        report("BSSR1", *bssr1(shared)) <= 0.004,
    ]
    sys.exit(not all(met))
