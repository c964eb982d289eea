import re
from itertools import product

import numpy as np
import pytest

from voxfuse.evaluation.metrics import eer
from voxfuse.io.scores import ScoreTable
from voxfuse.studies.findings import Estimate, eer_draws
from voxfuse.studies.prosody.systems import (
    DISTANCES,
    FEATURES,
    FUSERS,
    NORMALISERS,
    SETS,
    SPECTRAL,
    SPLITS,
    Variant,
    VariantResults,
    published,
)
from voxfuse.studies.prosody.tables import claim_verdict

BOTH = Variant(("prosody.a", "prosody.b"))
A, B, NEVER = Variant((*BOTH.inputs, "prosody.never")).columns("words")


def split(seed):
    random = np.random.default_rng(seed)
    left, right = random.integers(6, size=(2, 400)) + 10 * seed
    same = left == right
    columns = {A: 2 * same + random.normal(size=400), B: 9 * (same + random.normal(seed, 1, 400))}
    columns[NEVER] = np.full(400, np.nan)
    return ScoreTable.of(columns, same, enrolment_speakers=left, probe_speakers=right)


def test_each_split_is_fused_with_the_others_statistics_and_weights():
    def by_hand(test, other):
        known = other.matrix()[:, :2]
        weights = np.array([1 / eer(scores, other.is_target) for scores in known.T])
        return (test.matrix()[:, :2] - known.mean(0)) / known.std(0) @ weights / weights.sum()

    first, second = split(0), split(1)
    expected = np.concatenate([by_hand(first, second), by_hand(second, first)])
    assert VariantResults(first, second).scores(BOTH, "words") == pytest.approx(expected)


def test_rates_are_those_of_the_named_split():
    results = VariantResults(split(0), split(1))
    for name, table in zip(SPLITS, (split(0), split(1), results.both), strict=True):
        rates = results.rates(Variant(("prosody.b",)), "words", name)
        assert rates.tolist() == eer_draws(table, table.columns[B]).tolist()


@pytest.mark.parametrize("count", [1, 2])
def test_features_that_never_occur_have_no_error_rate(count):
    system = Variant(("prosody.never",) * count)
    assert np.isnan(VariantResults(split(0), split(1)).rates(system, "words")).all()


@pytest.mark.parametrize(
    ("low", "high", "beats", "alike"),
    [
        (0.001, 0.015, "holds", "holds"),
        (-0.01, 0.03, "inconclusive", "inconclusive"),
        (-0.05, -0.03, "does not hold", "does not hold"),
        (0.03, 0.05, "holds", "does not hold"),
        (np.nan, np.nan, "inconclusive", "inconclusive"),
    ],
)
def test_verdicts(low, high, beats, alike):
    gain = Estimate((low + high) / 2, low, high)
    assert (claim_verdict("A beats B", gain), claim_verdict("A and B are alike", gain)) == (
        beats,
        alike,
    )


def test_a_verdict_says_when_the_published_gain_is_ruled_out():
    gain = Estimate(0, -0.01, 0.01, published=0.045)
    assert claim_verdict("A beats B", gain) == "inconclusive; less than published"


def test_the_published_figures_are_the_thesiss(shared):
    text = (shared / "papers/farrus-thesis.txt").read_text(encoding="utf-8")

    def printed(number, rows):
        lines = text[: text.index(f"\n\nTable {number}: EER")].splitlines()[-rows:]
        return [float(cell) / 100 for line in lines for cell in re.findall(r"\t([\d.]+)", line)]

    for number, k in ("3.1", 1), ("3.2", 3):
        cells = product(FEATURES, DISTANCES, SPLITS)
        ours = [published(Variant((name,), distance=d, k=k), split) for name, d, split in cells]
        assert ours == pytest.approx(printed(number, 14))
    cells = product(SETS.values(), FUSERS, NORMALISERS)
    assert [published(Variant(s, n, f)) for s, f, n in cells] == pytest.approx(printed("3.3", 7))
    for number, fuser in zip(("3.4", "3.5"), FUSERS, strict=True):
        cells = product(SETS.values(), NORMALISERS, ((), SPECTRAL))
        ours = [published(Variant(s + added, n, fuser)) for s, n, added in cells]
        assert ours == pytest.approx(printed(number, 7))
