"""The default system's errors on a fixed part of the panel stay below their ceilings.

The ceilings are a little above the figures of the shipped system. Lower them when it improves.
"""

from functools import cache

import pytest
from panel_corpora import utterances_in
from panel_trials import build_basic

import voxfuse
from voxfuse.evaluation.metrics import cllr, eer

SPEAKERS_OF_EACH_SEX = {"eval": 8, "studio": 12}
CEILINGS = [  # Corpus, condition, trials, EER and Cllr.
    ("eval", "clean", 9763, 0.076, 0.30),
    ("eval", "phone", 9763, 0.175, 0.565),
    ("studio", "clean", 5112, 0.141, 0.56),
]


@pytest.fixture(scope="module")
def bench(shared, tmp_path_factory):
    @cache
    def build(corpus):
        """Make the panel's audio and trial lists for the first speakers of each sex."""
        everybody, chosen = utterances_in(shared / "data/speech" / corpus), []
        for sex in "FM":
            speakers = sorted({one.speaker for one in everybody if one.sex == sex})
            chosen += [
                o for o in everybody if o.speaker in speakers[: SPEAKERS_OF_EACH_SEX[corpus]]
            ]
        build_basic(chosen, folder := tmp_path_factory.mktemp(corpus))
        return folder

    return build


@pytest.mark.parametrize(("corpus", "condition", "trials", "most_eer", "most_cllr"), CEILINGS)
def test_the_errors_are_below_the_ceilings(bench, corpus, condition, trials, most_eer, most_cllr):
    trial_list = bench(corpus) / f"{condition}.txt"
    table = voxfuse.score_trials(trial_list, system="default", jobs=1, cache=False)
    rate = eer(table.ranking("log10_lr"), table.is_target)
    cost = cllr(table.columns["log10_lr"], table.is_target)
    measured = f"{len(table)} trials, EER {rate:.4f}, Cllr {cost:.3f}"
    assert (len(table), rate <= most_eer, cost <= most_cllr) == (trials, True, True), measured
