"""Synthetic score tables whose error rates are known."""

import numpy as np

from voxfuse.io.scores import ScoreTable


def gaussian_trials(gaps, *, trials=1500, speakers=20, seed=0, prefix="s"):
    """Unit normal scores, with targets `gaps[name]` higher: an EER of Phi(-gap / 2)."""
    rng = np.random.default_rng(seed)
    enrolled = rng.integers(speakers, size=trials)
    probed = np.where(rng.random(trials) < 0.25, enrolled, rng.integers(speakers, size=trials))
    is_target = enrolled == probed
    return ScoreTable.of(
        {name: rng.normal(size=trials) + gap * is_target for name, gap in gaps.items()},
        is_target,
        enrolments=[f"{prefix}{speaker}" for speaker in enrolled],
        probes=[f"{prefix}{speaker}-{trial}" for trial, speaker in enumerate(probed)],
        enrolment_speakers=[f"{prefix}{speaker}" for speaker in enrolled],
        probe_speakers=[f"{prefix}{speaker}" for speaker in probed],
    )


def by_class(targets, nontargets):
    """A table from each class's rows of scores, with columns named 0, 1 and so on."""
    rows = np.concatenate([targets, nontargets]).reshape(len(targets) + len(nontargets), -1)
    columns = {str(at): scores for at, scores in enumerate(rows.T)}
    return ScoreTable.of(columns, np.arange(len(rows)) < len(targets))
