"""A system trained on a few real speakers tells other speakers apart far better than chance."""

from itertools import combinations

import numpy as np
import pytest

import voxfuse
from tests.corpora import real_speakers
from voxfuse.evaluation.metrics import cllr, eer
from voxfuse.matchers.base import Pairs

TRAINING_SPEAKERS, TEST_SPEAKERS, SESSIONS = 16, 14, 3


@pytest.mark.parametrize(
    ("name", "most_eer", "most_cllr"), [("classic", 0.2, 0.7), ("thesis", 0.3, 0.9)]
)
def test_it_beats_chance_on_unseen_speakers(name, most_eer, most_cllr, shared, tmp_path):
    speakers = real_speakers(shared, sessions=SESSIONS, seconds=6)
    rows = [
        f"{clip},{speaker},{speaker}-{session}"
        for speaker, clips in enumerate(speakers[:TRAINING_SPEAKERS])
        for session, clip in enumerate(clips)
    ]
    (manifest := tmp_path / "corpus.csv").write_text("\n".join(["path,speaker,session", *rows]))
    recipe = voxfuse.Recipe.load(name).model_dump()
    recipe["matchers"]["spectrum"]["gaussians"], recipe["training"]["trials"] = 16, 2000
    system = voxfuse.train(manifest, recipe=voxfuse.Recipe(**recipe), jobs=1)

    unseen = speakers[TRAINING_SPEAKERS:][:TEST_SPEAKERS]
    voiceprints = [system.extractor.probe(clip) for clips in unseen for clip in clips]
    pairs = Pairs(*np.array(list(combinations(range(len(voiceprints)), 2))).T)
    results = system.score(voiceprints, voiceprints, pairs)
    is_target = pairs.model // SESSIONS == pairs.probe // SESSIONS
    assert is_target.sum() == 3 * TEST_SPEAKERS
    assert eer(results.unbounded_log10_lr, is_target) < most_eer
    assert cllr(results.log10_lr, is_target) < most_cllr
