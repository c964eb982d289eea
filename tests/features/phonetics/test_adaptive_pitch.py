import numpy as np
import parselmouth
import pytest
from hypothesis import given, settings, strategies as st
from scipy.signal import lfilter

from tests.features.vowels import RATE, glide, noise, sample_in_parts, sample_of, silence, steady
from voxfuse.errors import InputError
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.sample import PitchRange, Sample
from voxfuse.io.source import load_recording

ADAPTIVE = Pitch(adaptive=True)


def resonated(excitation, *formants, bandwidth=90):
    for hertz in formants:
        pole = np.exp((-np.pi * bandwidth + 2j * np.pi * hertz) / RATE)
        excitation = lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], excitation)
    return (0.4 * excitation / np.abs(excitation).max()).astype(np.float32)


def creak(f0, seconds):
    """Irregular pulses, after each of which the first formant rings for many periods."""
    gaps = np.random.default_rng(0).uniform(0.9, 1.1, int(seconds * f0 / 1.1)) * RATE / f0
    pulses = np.zeros(round(seconds * RATE))
    pulses[np.cumsum(gaps).astype(int) - 1] = 1
    return resonated(pulses, 500, 1400)


def within(track, start, end, values=None):
    return (track.f0 if values is None else values)[(start < track.times) & (track.times < end)]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(np.log(35), np.log(1000)), st.floats(0.001, 1))
def test_any_voice_is_found_at_any_level(log_f0, gain):
    f0 = np.exp(log_f0)
    track = sample_of(np.float32(gain) * steady(f0, 0.5)).derive(ADAPTIVE)
    assert np.nanmedian(track.f0) == pytest.approx(f0, rel=0.005)
    assert track.voiced.mean() > 0.9


def test_a_fricative_with_a_sharp_peak_is_not_a_voice():
    sample = sample_of(steady(100), resonated(noise(0.3), 2500, bandwidth=40), steady(110))
    assert np.isfinite(within(sample.derive(Pitch()), 1.03, 1.27)).mean() > 0.5
    assert np.isnan(within(sample.derive(ADAPTIVE), 1.03, 1.27)).all()


def test_creak_is_not_read_as_its_ringing_formant():
    sample = sample_of(creak(43, 2))
    assert np.nanmedian(sample.derive(Pitch()).f0) > 400
    assert np.nanmedian(sample.derive(ADAPTIVE).f0) == pytest.approx(43, rel=0.1)


def test_creak_after_a_voice_is_followed_apart_from_it():
    track = sample_of(glide(220, 180, 2), 0.5 * creak(50, 0.5)).derive(ADAPTIVE)
    assert 175 < np.nanmin(track.f0) < np.nanmax(track.f0) < 225
    assert np.nanmedian(track.creak_f0) == pytest.approx(50, rel=0.1)
    assert np.isfinite(within(track, 2.05, 2.4, track.creak_f0)).mean() > 0.8


def test_an_emphatic_peak_is_not_halved():
    track = sample_of(steady(100, 3), glide(100, 260, 0.3), steady(260, 0.1)).derive(ADAPTIVE)
    assert within(track, 3.32, 3.36) == pytest.approx(260, rel=0.01)


@pytest.mark.parametrize("formants", [(780, 1300), (450, 1900), (300, 2300)])
def test_whisper_has_no_pitch_and_a_reason(formants):
    track = sample_of(resonated(noise(2), *formants, bandwidth=150)).derive(ADAPTIVE)
    assert not track.voiced.any()
    assert "whisper" in track.reason


def test_mains_buzz_in_the_pauses_is_neither_voice_nor_creak():
    speech = np.concatenate([silence(2), glide(190, 230, 1), silence(2)])
    track = sample_of(speech + 0.08 * steady(60, 5)).derive(ADAPTIVE)
    assert np.nanmin(np.fmax(track.f0, track.creak_f0)) > 180


@pytest.mark.parametrize("seconds", [0, 0.0001, 0.02, 0.07])
def test_a_short_part_changes_nothing(seconds):
    short = (0, steady(200, seconds))
    assert not sample_in_parts(short).derive(ADAPTIVE).voiced.any()
    track = sample_in_parts(short, (1, steady(200))).derive(ADAPTIVE)
    assert np.nanmedian(track.f0) == pytest.approx(200, rel=0.005)


@pytest.mark.parametrize("pitch", [ADAPTIVE, Pitch(floor_hz=63)])
def test_a_range_that_the_user_sets_gives_praats_track(examples, pitch):
    recording = load_recording(examples / "john-1.flac@0-4")
    track = Sample(recording, pitch_range=PitchRange(floor_hz=90, ceiling_hz=500)).derive(pitch)
    sound = parselmouth.Sound(recording.parts[0].samples.astype(float), RATE)
    theirs = sound.to_pitch_cc(1 / 300, 90, pitch_ceiling=500).selected_array["frequency"]
    assert np.isclose(np.nan_to_num(track.f0), theirs, rtol=0.01).mean() > 0.98


@pytest.mark.parametrize("limit", [{"floor_hz": 400}, {"ceiling_hz": 100}])
def test_one_limit_stays_and_warns_if_it_cuts_the_voice_off(limit):
    track = Sample(sample_of(steady(200)).recording, None, PitchRange(**limit)).derive(ADAPTIVE)
    assert limit.items() <= vars(track).items()
    assert track.warnings[0].startswith("100% of the voice lies beyond")


def test_unusable_ranges_are_refused():
    with pytest.raises(InputError, match="floor must lie below"):
        PitchRange.given(300, 200)
    with pytest.raises(ValueError, match="its own floor"):
        Pitch(adaptive=True, floor_hz=60)


def test_real_creak_whisper_and_fricatives(shared):
    low, whisper, man = (
        Sample(load_recording(shared / "data/formats/awkward" / name)).derive(ADAPTIVE)
        for name in ("creak.flac", "whisper.flac", "voice.wav")
    )
    assert 30 < np.nanmedian(low.f0) < 60
    assert not whisper.voiced.any()
    assert np.nanmedian(man.f0) == pytest.approx(98, abs=1)
    assert np.nanstd(man.f0) < 18
