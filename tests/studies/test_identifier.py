import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from tests.signals import RATE, sample_of, speech
from voxfuse.errors import TooLittleSpeechError
from voxfuse.studies.identifier import fit_model, frames, log_likelihoods

VOICES = ("john", "linda", "cori")


def test_each_voice_is_identified_from_another_sentence_at_another_level():
    models = [fit_model(frames(sample_of(speech(f"{name}-1"))), seed=0) for name in VOICES]
    tests = [frames(sample_of(speech(f"{name}-2") / 10)) for name in VOICES]
    assert [log_likelihoods(models, test).argmax() for test in tests] == [0, 1, 2]

    model, some = models[0], tests[0][:50]
    assert model.means.shape == (32, 60)
    densities = norm.logpdf(some[:, None], model.means, np.sqrt(model.variances)).sum(axis=2)
    expected = logsumexp(densities, b=model.weights, axis=1).mean()
    assert log_likelihoods([model], some) == pytest.approx([expected], rel=1e-3)


def test_silence_has_no_frames():
    with pytest.raises(TooLittleSpeechError, match="no speech"):
        frames(sample_of(np.zeros(RATE)))
