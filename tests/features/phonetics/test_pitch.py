import tracemalloc

import numpy as np
import parselmouth
import pytest
from hypothesis import given, strategies as st

from tests.features.vowels import RATE, glide, noise, sample_in_parts, sample_of, silence, steady
from voxfuse.errors import InputError
from voxfuse.features.phonetics import pitch
from voxfuse.features.phonetics.pitch import Pitch


@pytest.mark.parametrize("step_s", [1 / 300, 0.01, 0.05])
@pytest.mark.parametrize("f0", [65, 120, 250, 450])
def test_steady_voices_are_tracked(f0, step_s):
    track = sample_of(steady(f0)).derive(Pitch(floor_hz=60, step_s=step_s))
    np.testing.assert_allclose(track.f0, f0, rtol=0.002)
    np.testing.assert_allclose(np.diff(track.times), step_s)
    assert track.locally_voiced.all()
    assert track.strength.min() > 0.95


def test_a_glide_is_followed_at_the_right_times():
    track = sample_of(glide(100, 200, 1.0)).derive(Pitch())
    np.testing.assert_allclose(track.f0, 100 + 100 * track.times, rtol=0.01)


@given(st.floats(80, 550), st.floats(-4, 0), st.floats(-1, 1))
def test_gain_and_offset_change_nothing(f0, log_gain, offset):
    samples = (steady(f0, 0.2) + np.float32(offset)) * np.float32(10**log_gain)
    np.testing.assert_allclose(sample_of(samples).derive(Pitch()).f0, f0, rtol=0.003)


@pytest.mark.parametrize("samples", [silence(1), noise(1), silence(1) + 0.3])
def test_silence_noise_and_an_offset_are_unvoiced(samples):
    track = sample_of(samples).derive(Pitch())
    assert len(track.times) == 293
    assert not track.voiced.any()
    assert not track.locally_voiced.any()


def test_a_periodic_sound_below_the_silence_threshold_is_unvoiced():
    track = sample_of(steady(120), 0.01 * steady(120)).derive(Pitch())
    for voiced in (track.voiced, track.locally_voiced):
        assert voiced[track.times < 0.98].all()
        assert not voiced[track.times > 1.02].any()


def test_parts_are_tracked_apart_in_file_time():
    parts = (2.0, steady(100, 0.5)), (4.0, silence(0)), (5.0, silence(0.02)), (7.0, steady(230))
    track = sample_in_parts(*parts).derive(Pitch())
    first, empty, short, last = track.parts
    np.testing.assert_allclose(track.f0[first], 100, rtol=0.002)
    np.testing.assert_allclose(track.f0[last], 230, rtol=0.002)
    assert len(track.f0[empty]) == len(track.f0[short]) == 0
    assert (track.times[first].mean(), track.times[last].mean()) == pytest.approx((2.25, 7.5))


@given(st.integers(5, 100))
def test_frames_lie_where_praats_do(centiseconds):
    samples = silence(centiseconds / 100)
    contour = parselmouth.Sound(samples.astype(float), RATE).to_pitch_cc(time_step=1 / 300)
    np.testing.assert_allclose(sample_of(samples).derive(Pitch()).times, contour.xs())


def test_chunks_leave_no_seam(monkeypatch):
    samples = np.concatenate([glide(90, 250, 1.3), silence(0.3), glide(300, 120, 2.4)]) + noise(4)
    whole = sample_of(samples).derive(Pitch())
    monkeypatch.setattr(pitch, "_CHUNK_S", 0.7)
    np.testing.assert_allclose(sample_of(samples).derive(Pitch()).f0, whole.f0, rtol=1e-4)


def test_working_memory_is_a_fraction_of_a_long_recording():
    sample_of(steady(100)).derive(Pitch())
    sample = sample_of(np.tile(steady(100), 600))
    tracemalloc.start()
    sample.derive(Pitch())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 600 * RATE * 4


@pytest.mark.parametrize(
    "values", [{"floor_hz": 600}, {"floor_hz": 0}, {"step_s": 0}, {"ceiling_hz": float("nan")}]
)
def test_impossible_settings_are_refused(values):
    with pytest.raises(InputError, match="options"):
        Pitch.checked(values, source="options")
