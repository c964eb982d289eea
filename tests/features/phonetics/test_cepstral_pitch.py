import numpy as np
import parselmouth
import pytest
from hypothesis import given, strategies as st

from tests.features.vowels import RATE, glide, noise, sample_in_parts, sample_of, silence, steady
from voxfuse.errors import InputError
from voxfuse.features.phonetics.cepstral_pitch import CepstralPitch
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.source import load_recording
from voxfuse.simulation.handsets import CARBON, ELECTRET, through_handset

INSIDE = slice(3, -3)


@given(st.floats(62, 395), st.floats(-4, 0), st.floats(-1, 1))
def test_steady_voices_are_tracked_at_any_gain_and_offset(f0, log_gain, offset):
    samples = (steady(f0, 0.3) + np.float32(offset)) * np.float32(10**log_gain)
    np.testing.assert_allclose(sample_of(samples).derive(CepstralPitch()).f0[INSIDE], f0, rtol=0.01)


def test_a_high_voice_needs_a_higher_ceiling():
    track = sample_of(steady(450)).derive(CepstralPitch(ceiling_hz=600))
    np.testing.assert_allclose(track.f0[INSIDE], 450, rtol=0.01)


def test_a_glide_is_followed_at_the_right_times():
    track = sample_of(glide(100, 200, 1.0)).derive(CepstralPitch())
    np.testing.assert_allclose(track.f0[INSIDE], 100 + 100 * track.times[INSIDE], rtol=0.01)


@pytest.mark.parametrize("samples", [silence(1), noise(1), silence(1) + 0.3])
def test_silence_noise_and_an_offset_are_unvoiced(samples):
    track = sample_of(samples).derive(CepstralPitch())
    assert len(track.times) == 100
    assert not track.voiced.any()


def test_parts_are_tracked_apart_in_file_time():
    parts = (2.0, steady(100, 0.5)), (4.0, silence(0)), (5.0, silence(1 / RATE)), (7.0, steady(230))
    track = sample_in_parts(*parts).derive(CepstralPitch())
    first, empty, tiny, last = track.parts
    np.testing.assert_allclose(track.f0[first][INSIDE], 100, rtol=0.01)
    np.testing.assert_allclose(track.f0[last][INSIDE], 230, rtol=0.01)
    assert (len(track.f0[empty]), track.voiced[tiny].tolist()) == (0, [False])
    assert (track.times[first][0], track.times[last][0]) == (2, 7)


def test_a_narrow_range_is_refused():
    with pytest.raises(InputError, match="octave"):
        CepstralPitch.checked({"floor_hz": 300}, source="recipe")


def test_it_agrees_with_praat_on_real_speech_even_through_a_handset(shared):
    """Praat hears the clean speech in both cases."""
    speakers = {entry.speaker: entry for entry in read_corpus(shared / "data/speech/eval")}
    found = []
    for at, entry in enumerate(speakers.values()):
        clean = load_recording(entry.source).parts[0].samples[: 5 * RATE]
        phone = through_handset(clean, (CARBON, ELECTRET)[at % 2], np.random.default_rng(at))
        sound = parselmouth.Sound(clean.astype(float), RATE)
        praat = sound.to_pitch_ac(time_step=0.01, pitch_floor=60, pitch_ceiling=400)
        frames = np.round(100 * praat.xs()).astype(int)
        ours = [sample_of(one).derive(CepstralPitch()).f0[frames] for one in (clean, phone)]
        found.append([praat.selected_array["frequency"], *ours])
    theirs, *tracks = np.hstack(found)
    for f0 in tracks:
        both = (theirs > 0) & ~np.isnan(f0)
        assert np.mean(np.abs(f0[both] / theirs[both] - 1) <= 0.2) >= 0.95
        assert both.sum() > 0.8 * np.count_nonzero(theirs)
        assert np.isnan(f0[theirs == 0]).mean() > 0.85
