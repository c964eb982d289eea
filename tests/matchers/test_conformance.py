"""What every kind of matcher must do. Each is fitted on real speakers, and tested on others."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from pydantic import TypeAdapter
from sklearn.metrics import roc_auc_score

from tests.corpora import real_speakers
from tests.signals import sample_of, speech
from voxfuse.features.sample import Sample
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.source import load_recording
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference
from voxfuse.matchers.cohort import Cohort, CohortSettings
from voxfuse.matchers.kinds import MATCHERS, MatcherSettings
from voxfuse.matchers.packing import pack, unpack
from voxfuse.system.pretrained import load_network
from voxfuse.types import no_progress

PITCH = {"pitch": {"step_s": 0.01}}
SETTINGS = {
    "embedding": {"kind": "embedding"},
    "gmm-ubm": {"kind": "gmm-ubm", "gaussians": 8},
    "supervector": {"kind": "supervector", "gaussians": 8},
    "prosody-streams": {"kind": "prosody-streams", "gaussians": 8},
    "prosody profile": {"kind": "profile", "prosody": PITCH},
    "voice profile": {"kind": "profile", "voice_quality": PITCH},
    "voice neighbours": {"kind": "neighbours", "voice_quality": PITCH},
    **{
        distance: {"kind": "neighbours", "prosody": PITCH, "distance": distance}
        for distance in ("euclidean", "mahalanobis", "kullback-leibler")
    },
}
SPEAKERS = np.arange(24) // 3
BACKGROUND = 36
PAIRS = Pairs.all(24, 24)


@dataclass
class Fitted:
    matcher: Matcher
    background: Background
    probes: list

    def score(self, pairs=PAIRS, models=None):
        return self.matcher.score(models or self.probes, self.probes, pairs).columns


def samples_of(speakers):
    return [Sample(load_recording(clip)) for clips in speakers for clip in clips]


@pytest.fixture(scope="module")
def speakers(shared):
    return real_speakers(shared, sessions=3, seconds=8)


@pytest.fixture(scope="module")
def samples(speakers):
    return samples_of(speakers[BACKGROUND // 3 :][:8])


@pytest.fixture(scope="module")
def background_samples(speakers):
    return samples_of(speakers[: BACKGROUND // 3])


@pytest.fixture(scope="module", params=SETTINGS)
def fitted(request, samples, background_samples):
    settings = TypeAdapter(MatcherSettings).validate_python(SETTINGS[request.param])
    make = load_network if settings.kind == "embedding" else MATCHERS[settings.kind]
    matcher = make(settings)
    material = np.concatenate([matcher.extractor_material(one) for one in background_samples])
    matcher = matcher.fit_extractor(material, seed=0, progress=no_progress)
    others, probes = (
        [Reference(matcher.probe(one), Condition.of(one.derive(QualityCheck()))) for one in some]
        for some in (background_samples, samples)
    )
    background = Background(others, np.arange(BACKGROUND) // 3, np.arange(BACKGROUND))
    return Fitted(matcher.fit_backend(background), background, probes)


def test_every_kind_is_covered():
    """`style` gives no score, and has tests of its own."""
    assert {settings["kind"] for settings in SETTINGS.values()} == set(MATCHERS) - {"style"}


def test_it_tells_unseen_voices_apart(fitted):
    across = PAIRS.model != PAIRS.probe
    same = (SPEAKERS[PAIRS.model] == SPEAKERS[PAIRS.probe])[across]
    columns = fitted.score()
    scores = columns["score"] if "score" in columns else np.nansum([*columns.values()], axis=0)
    settings = fitted.matcher.settings
    least = {"neighbours": 0.7, "profile": 0.75, "prosody-streams": 0.75}.get(settings.kind, 0.85)
    if settings.kind == "neighbours" and settings.voice_quality:
        least = 0.6  # Nine correlated measures, merely summed, are the weakest cue.
    assert roc_auc_score(same, scores[across]) > least


def test_a_score_does_not_depend_on_its_batch(fitted):
    alone = fitted.matcher.score([fitted.probes[3]], [fitted.probes[17]], Pairs.all(1, 1)).columns
    sparse = fitted.score(Pairs(np.array([9, 3]), np.array([1, 17])))
    for name, values in fitted.score().items():
        np.testing.assert_allclose(
            [alone[name][0], sparse[name][1]], values[3 * 24 + 17], atol=1e-9
        )


def test_a_missing_score_has_a_reason_and_none_is_infinite(fitted):
    scores = fitted.matcher.score(fitted.probes, fitted.probes, PAIRS)
    for name, values in scores.columns.items():
        assert not np.isinf(values).any()
        assert name in scores.reasons or not np.isnan(values).any()


def test_a_reference_keeps_no_frames_and_scores_the_same_after_storage(fitted):
    matcher = fitted.matcher
    stored = [Reference(matcher.reference(one.arrays), one.condition) for one in fitted.probes]
    longer = matcher.reference(matcher.probe(sample_of(speech())))
    assert {k: v.shape for k, v in longer.items()} == {
        k: v.shape for k, v in stored[0].arrays.items()
    }
    np.testing.assert_equal(fitted.score(models=unpack(pack(stored))), fitted.score())


def test_pooling_ignores_the_order(fitted):
    def pooled(rows):
        own = [fitted.probes[row] for row in rows]
        return Reference(fitted.matcher.pool(own), Condition.pooled([r.condition for r in own]))

    for values in fitted.score(Pairs.all(2, 24), [pooled([0, 1, 5]), pooled([5, 0, 1])]).values():
        np.testing.assert_allclose(values[:24], values[24:], atol=1e-6)


def test_it_can_be_sent_to_a_worker(fitted):
    copy = Fitted(pickle.loads(pickle.dumps(fitted.matcher)), fitted.background, fitted.probes)
    np.testing.assert_equal(copy.score(), fitted.score())


@pytest.mark.parametrize(
    ("method", "handsets"), [("adaptive-s", None), ("h", None), ("h", np.arange(BACKGROUND) % 2)]
)
def test_a_cohort_can_wrap_it(fitted, method, handsets):
    matcher, probes = fitted.matcher, fitted.probes
    settings = CohortSettings(method=method, size=18, top=9)
    cohort = Cohort.choose(settings, matcher, fitted.background, seed=0, handsets=handsets)
    raw = matcher.score(probes, probes, PAIRS)
    normalised = cohort.normalise(raw, matcher, probes, probes, PAIRS).columns
    name = next(iter(raw.columns))
    assert normalised.keys() == raw.columns.keys()
    assert not [key for key in cohort.arrays if key.startswith("detector") and "frames" in key]
    assert np.corrcoef(*np.nan_to_num([normalised[name], raw.columns[name]]))[0, 1] > 0.5
