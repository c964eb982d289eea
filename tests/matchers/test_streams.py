import numpy as np
import pytest

from tests.signals import NAMES, sample_of, speech
from voxfuse.errors import InputError
from voxfuse.features.phonetics.contours import Contours
from voxfuse.features.sample import Sample
from voxfuse.features.speech.condition import Condition
from voxfuse.matchers.base import Pairs, Reference
from voxfuse.matchers.streams import StreamsMatcher, StreamsSettings
from voxfuse.types import no_progress

UNFITTED = StreamsMatcher(StreamsSettings(gaussians=4))


def test_the_streams_log_ratios_add_and_a_missing_stream_is_not_scored(monkeypatch):
    rows = [sample_of(speech(name)).derive(Contours()) for name in NAMES]
    matcher = UNFITTED.fit_extractor(np.concatenate(rows), seed=0, progress=no_progress)
    unvoiced = np.isnan(rows[1][:, 0])
    monkeypatch.setattr(Contours, "compute", lambda _, sample: sample.recording)
    sides = [
        Reference(matcher.probe(Sample(one)), Condition(5, 8000, 30))
        for one in (rows[0], rows[1], rows[1][~unvoiced], rows[1][unvoiced])
    ]
    scores = matcher.score(sides[:1], sides[1:], Pairs.all(1, 3))
    voiced, rest = scores.columns["voiced"][0], scores.columns["unvoiced"][0]
    np.testing.assert_allclose(scores.columns["score"], [voiced + rest, voiced, np.nan])
    np.testing.assert_allclose(scores.columns["unvoiced"], [rest, np.nan, rest])
    assert "voiced" in scores.reasons["score"]
    assert np.isnan(matcher.score(sides[3:], sides[:1], Pairs.all(1, 1)).columns["score"][0])


def test_a_background_without_speech_is_refused():
    with pytest.raises(InputError, match="80 frames"):
        UNFITTED.fit_extractor(np.empty((0, 0)), seed=0, progress=no_progress)
