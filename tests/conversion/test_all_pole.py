import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import linalg, signal

from tests.signals import noise
from voxfuse.conversion import envelopes
from voxfuse.conversion.envelopes import (
    ORDER,
    filters_from,
    levinson,
    line_frequencies,
    power_gains,
    spaced,
    stabilised,
)
from voxfuse.conversion.model import CUTOFF_HZ, HarmonicSpeech

_POLES = np.array([0.96, 0.94, 0.9, 0.9, 0.85, 0.7, 0.6]) * np.exp(
    1j * np.array([0.3, 0.8, 1.4, 1.9, 2.3, 2.6, 3.0])
)
FILTER = np.poly([*_POLES, *_POLES.conj()]).real


def test_levinson_solves_the_normal_equations():
    samples = signal.lfilter([1], FILTER, noise(0.2))
    lags = np.correlate(samples, samples, "full")[len(samples) - 1 :][: ORDER + 1]
    expected = linalg.solve_toeplitz(lags[:-1], -lags[1:])
    assert levinson(lags[None])[0, 1:] == pytest.approx(expected, abs=1e-5)


def test_the_power_gain_is_that_of_the_impulse_response():
    response = signal.lfilter([1], FILTER, signal.unit_impulse(2000))
    assert power_gains(FILTER[None]) == pytest.approx(response @ response)


def test_line_frequencies_are_the_roots_of_the_sum_and_the_difference():
    padded = np.append(FILTER, 0)
    angles = np.angle([np.roots(padded + sign * padded[::-1]) for sign in (1, -1)])
    lines = line_frequencies(FILTER[None])
    assert lines[0] == pytest.approx(np.sort(angles[(angles > 1e-6) & (angles < 3.1415)]))
    assert filters_from(lines)[0] == pytest.approx(FILTER)
    assert spaced(lines) == pytest.approx(lines)


@given(arrays(float, (1, ORDER), elements=st.floats(-10, 10)))
def test_any_prediction_gives_a_stable_filter_that_can_be_computed(lines):
    apart = spaced(lines)
    assert (np.diff(apart, prepend=0, append=np.pi) > 0).all()
    filters = stabilised(filters_from(apart))
    assert np.abs(np.roots(filters[0])).max() < 1
    assert 1 <= power_gains(filters)[0] < np.inf


@pytest.mark.parametrize("f0", [90.0, 230.0])
def test_the_envelope_of_an_all_pole_voice_is_found_better_than_by_prediction(f0, monkeypatch):
    f0s, angles = np.array([f0]), np.pi * np.arange(f0, CUTOFF_HZ, f0) / CUTOFF_HZ
    true = signal.freqz([1], FILTER, angles)[1]
    frame = HarmonicSpeech(np.zeros(1), f0s, np.abs(true)[None], *[np.zeros((1, 1))] * 3)

    def errors():
        (amplitudes,), (phases,) = envelopes.harmonics_under(envelopes.envelope_lines(frame), f0s)
        ratios = amplitudes * np.exp(1j * phases) / true
        return np.std(20 * np.log10(np.abs(ratios))), np.std(np.angle(ratios))

    level_db, phase = errors()
    assert level_db < 0.6
    assert phase < 0.15
    monkeypatch.setattr(envelopes, "_ITERATIONS", 0)
    assert level_db < errors()[0]
