"""What every kind of matcher must do, on stretches of the three synthetic voices."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from pydantic import TypeAdapter

from tests.signals import NAMES, RATE, sample_of, speech
from voxfuse.evaluation.metrics import eer
from voxfuse.features.condition import Condition
from voxfuse.features.quality import QualityCheck
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference
from voxfuse.matchers.cohort import Cohort, CohortSettings
from voxfuse.matchers.embedding import NETWORK
from voxfuse.matchers.kinds import MATCHERS, MatcherSettings
from voxfuse.matchers.packing import pack, unpack
from voxfuse.system.pretrained import read_model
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
SPEAKERS, SESSIONS = np.arange(24) // 8, np.arange(24) // 4
PAIRS = Pairs.all(24, 24)


@dataclass
class Fitted:
    matcher: Matcher
    probes: list

    def score(self, pairs=PAIRS, models=None):
        return self.matcher.score(models or self.probes, self.probes, pairs).columns


@pytest.fixture(scope="module")
def samples():
    starts = [round(1.4 * RATE * step) for step in range(4)]
    return [sample_of(speech(name)[start:][: 3 * RATE]) for name in NAMES for start in starts]


@pytest.fixture(scope="module", params=SETTINGS)
def fitted(request, samples):
    settings = TypeAdapter(MatcherSettings).validate_python(SETTINGS[request.param])
    network = {NETWORK: np.frombuffer(read_model("voxfuse"), np.uint8)}
    matcher = MATCHERS[settings.kind](settings, network if settings.kind == "embedding" else {})
    material = np.concatenate([matcher.extractor_material(sample) for sample in samples])
    matcher = matcher.fit_extractor(material, seed=0, progress=no_progress)
    probes = [Reference(matcher.probe(s), Condition.of(s.derive(QualityCheck()))) for s in samples]
    return Fitted(matcher.fit_backend(Background(probes, SPEAKERS, SESSIONS)), probes)


def test_every_kind_is_covered():
    assert {settings["kind"] for settings in SETTINGS.values()} == set(MATCHERS)


def test_a_column_tells_the_voices_apart(fitted):
    across = SESSIONS[PAIRS.model] != SESSIONS[PAIRS.probe]
    same = (SPEAKERS[PAIRS.model] == SPEAKERS[PAIRS.probe])[across]
    assert min(eer(np.nan_to_num(one[across]), same) for one in fitted.score().values()) < 0.3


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
    copy = Fitted(pickle.loads(pickle.dumps(fitted.matcher)), fitted.probes)
    np.testing.assert_equal(copy.score(), fitted.score())


@pytest.mark.parametrize(
    ("method", "handsets"), [("adaptive-s", None), ("h", None), ("h", SESSIONS % 2)]
)
def test_a_cohort_can_wrap_it(fitted, method, handsets):
    matcher, probes = fitted.matcher, fitted.probes
    settings = CohortSettings(method=method, size=18, top=9)
    background = Background(probes, SPEAKERS, SESSIONS)
    cohort = Cohort.choose(settings, matcher, background, seed=0, handsets=handsets)
    raw = matcher.score(probes, probes, PAIRS)
    normalised = cohort.normalise(raw, matcher, probes, probes, PAIRS).columns
    name = next(iter(raw.columns))
    assert normalised.keys() == raw.columns.keys()
    assert not [key for key in cohort.arrays if key.startswith("detector") and "frames" in key]
    assert np.corrcoef(*np.nan_to_num([normalised[name], raw.columns[name]]))[0, 1] > 0.5
