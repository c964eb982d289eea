"""Thresholds, names and the replay signature, which need no database."""

import math
import re

import numpy as np
import pytest
import soxr
from hypothesis import given, strategies as st
from scipy import ndimage, signal

from tests.signals import RATE, sample_of, speech
from voxfuse import InputError
from voxfuse.features.audio_fingerprint import AudioFingerprint, same_audio, thinned
from voxfuse.store.identify import crowd_threshold, rival_threshold
from voxfuse.store.records import checked_text
from voxfuse.store.verify import verify_threshold

BOUNDS = (-1.31, 2.64)


def test_a_rate_gives_the_threshold_that_bounds_it():
    assert verify_threshold(BOUNDS) == verify_threshold(BOUNDS, far=0.01) == 2
    calibrated_impostors = np.random.default_rng(0).normal(-8, 4, 10**6) / math.log(10)
    for far in (0.1, 0.01, 0.003):
        assert np.mean(calibrated_impostors >= verify_threshold(BOUNDS, far=far)) <= far


@pytest.mark.parametrize(
    "options",
    [
        *({"far": far} for far in (0, 1, -1, 5, 0.001, math.nan)),
        *({"threshold": value} for value in (100, -1.31, math.nan, math.inf)),
        {"far": 0.01, "threshold": 2},
    ],
)
def test_unsupported_thresholds_are_refused(options):
    with pytest.raises(InputError):
        verify_threshold(BOUNDS, **options)


@given(st.integers(5, 199))
def test_the_rate_that_a_refusal_offers_is_supported(hundredths):
    bounds = (-1, hundredths / 100)
    with pytest.raises(InputError) as refusal:
        verify_threshold(bounds)
    offered = float(re.search(r"rate is ([\d.e-]+),", str(refusal.value))[1])
    assert bounds[1] - 0.05 < verify_threshold(bounds, far=offered) <= bounds[1] + 1e-9


def test_more_people_and_closer_rivals_need_more_evidence():
    assert [crowd_threshold(count) for count in (1, 1000, 100_000)] == [2, 2, 4]
    assert rival_threshold(np.log10([10, 20])) == pytest.approx(math.log10(90))
    assert rival_threshold(np.array([])) == -math.inf


@pytest.mark.parametrize(
    "name", ["", " ", "a\0b", "a\nb", "\x1b[2J", "\udcff", "\u202eab", "x" * 201]
)
def test_bad_names_are_refused(name):
    with pytest.raises(InputError):
        checked_text(name)


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1, max_size=50))
def test_a_stored_name_finds_itself(name):
    assert checked_text(checked_text(name)) == checked_text(name)


def signature(samples, rate=RATE):
    return sample_of(samples, rate).derive(AudioFingerprint())


@pytest.mark.parametrize("start", [16_000, 16_080, 16_160, 16_240])
def test_a_short_quiet_resampled_excerpt_is_a_replay_at_any_offset(start):
    excerpt = soxr.resample(0.05 * speech()[start : start + 2 * RATE], RATE, 44_100)
    assert same_audio(thinned(signature(speech())), signature(excerpt, 44_100))


def test_the_same_rhythm_with_other_detail_is_no_replay():
    """Noise under the speech's slow envelopes, as close as a second performance could come."""
    envelope = ndimage.gaussian_filter(np.abs(signal.stft(speech(), nperseg=256)[2]), (1, 3))
    other = envelope * np.exp(2j * np.pi * np.random.default_rng(0).random(envelope.shape))
    again = signature(signal.istft(other, nperseg=256)[1])
    assert np.count_nonzero(again) > 3000
    assert not same_audio(signature(speech()), again)
