import numpy as np
import pytest

from tests.features.vowels import RATE, glide, noise, sample_of, steady
from tests.signals import speech, tone
from voxfuse.features.phonetics.contours import Contours, Stream
from voxfuse.features.speech.detection import Speech, SpeechDetection
from voxfuse.io.timeline import Span
from voxfuse.simulation.handsets import CARBON, ELECTRET, FLAT, through_handset


@pytest.fixture
def _all_is_speech(monkeypatch):
    monkeypatch.setattr(SpeechDetection, "compute", lambda *_: Speech((Span(0, 100),)))


@pytest.mark.usefixtures("_all_is_speech")
def test_slopes_of_a_rising_voice_that_swells_by_20_db_a_second():
    swell = 10 ** np.linspace(0, 1, RATE, dtype=np.float32)
    rows = sample_of(glide(100, 200, 1.0) * swell).derive(Contours())[10:-10]
    f0 = 100 + np.arange(10, 90)
    np.testing.assert_allclose(np.exp(rows[:, 0]), f0, rtol=0.01)
    np.testing.assert_allclose(rows[:, 1], 1 / f0, atol=0.001)
    assert rows[:, 3].mean() == pytest.approx(0.2 + np.mean(10 / np.log(10) / f0), abs=0.01)
    assert np.abs(rows[:, [2, 4]].mean(axis=0)).max() < 0.005


@pytest.mark.usefixtures("_all_is_speech")
def test_pitch_derivatives_do_not_cross_a_voicing_break():
    sample = sample_of(steady(100, 0.5), noise(0.06, 0.005), steady(220, 0.5))
    voiced, unvoiced = (sample.derive(Stream(contours=Contours(), voiced=v)) for v in (True, False))
    assert (voiced.shape[1], unvoiced.shape[1], len(voiced) + len(unvoiced)) == (5, 2, 106)
    assert np.ptp(voiced[:, 0]) == pytest.approx(np.log(2.2), abs=0.03)
    assert np.abs(voiced[:, 1:3]).max() < 0.01


def test_gain_changes_nothing():
    loud, soft = (sample_of(gain * speech()).derive(Contours()) for gain in (1, 0.25))
    np.testing.assert_allclose(soft, loud, atol=1e-3)


@pytest.mark.parametrize("kind", [FLAT, ELECTRET, CARBON])
def test_every_handset_is_narrow_and_only_carbon_distorts(kind):
    samples = (tone(700, 1) + tone(5000, 1)).astype(np.float32)
    heard = through_handset(samples, kind, np.random.default_rng(0))
    spectrum = np.abs(np.fft.rfft(heard * np.hanning(RATE)))
    assert spectrum[5000] < 0.001 * spectrum[700]
    assert (spectrum[1400] > 0.03 * spectrum[700]) == (kind == CARBON)
