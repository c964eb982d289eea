import numpy as np
import pytest
from hypothesis import given, strategies as st
from pystoi import stoi
from scipy import signal

from tests.conversion.voices import praat_f0
from tests.features import vowels
from tests.signals import NOT_SPEECH, RATE, noise, speech
from voxfuse.conversion.analysis import analyse, fit_harmonics
from voxfuse.conversion.joining import joined, unit
from voxfuse.conversion.model import STEP
from voxfuse.conversion.modification import Shift, shifted, with_level, with_pitch, with_tempo
from voxfuse.conversion.synthesis import remade, synthesise
from voxfuse.errors import InputError
from voxfuse.io.recording import Audio


def audio(samples):
    return Audio(np.asarray(samples, np.float32), RATE)


def buzz(f0, seconds=1.0):
    """Harmonics up to 4 kHz, of amplitude 0.1 / j."""
    times, numbers = np.arange(round(seconds * RATE)) / RATE, np.arange(1, 4000 // f0)
    return np.cos(2 * np.pi * f0 * np.outer(times, numbers) + 0.3) @ (0.1 / numbers)


def periodicity(samples, f0):
    """The least correlation of any 20 ms with what follows a period later."""
    lag, inner = round(RATE / f0), samples[1200:-1200]
    windows = np.lib.stride_tricks.sliding_window_view(inner, 320)
    unit_windows = windows / np.linalg.norm(windows, axis=1, keepdims=True)
    return np.vecdot(unit_windows[:-lag], unit_windows[lag:]).min()


@pytest.mark.parametrize(("f0", "periods"), [(83.3, 2), (217.7, 3)])
def test_the_fit_is_weighted_least_squares(f0, periods):
    samples, omega, count = noise(0.1).astype(float), 2 * np.pi * f0 / RATE, int(5000 / f0)
    arguments = (np.array([value]) for value in (800, omega, count, periods))
    (amplitudes,), (phases,) = fit_harmonics(samples, *arguments, count)

    half = periods * RATE / f0 / 2
    offsets = np.arange(-int(half), int(half) + 1)
    root = np.cos(np.pi * offsets / half / 2)
    angles = omega * np.outer(offsets, np.arange(1, count + 1))
    basis = np.hstack([np.cos(angles), -np.sin(angles)]) * root[:, None]
    real, imaginary = np.linalg.lstsq(basis, samples[800 + offsets] * root)[0].reshape(2, -1)
    assert amplitudes * np.exp(1j * phases) == pytest.approx(real + 1j * imaginary, abs=1e-4)


@pytest.mark.parametrize("f0", [65, 120, 250, 450])
def test_harmonics_come_back_as_the_same_waveform(f0):
    samples = buzz(f0)
    found = analyse(audio(samples))
    assert found.f0[10:-10] == pytest.approx(f0, rel=0.002)
    assert found.amplitudes[50, :5] == pytest.approx(0.1 / np.arange(1, 6), rel=0.04)
    error = (synthesise(found).samples - samples)[1600:-1600]
    assert error.std() < 0.04 * samples.std()


def test_a_glide_leaves_little_for_the_noise():
    times = np.arange(RATE) / RATE
    turns = 2 * np.pi * (120 * times + 40 * times**2)
    gliding = np.cos(np.outer(turns, np.arange(1, 20))) @ (0.1 / np.arange(1, 20))
    found = analyse(audio(gliding))
    assert np.median(found.noise_rms) < 0.02 * gliding.std()


def test_noise_keeps_its_spectrum_and_does_not_dip_between_frames():
    samples = signal.lfilter([1], [1, 0.6], noise(8, 0.05))
    again = synthesise(analyse(audio(samples))).samples
    before, after = (signal.welch(one, nperseg=32)[1][1:] for one in (samples, again))
    assert np.abs(10 * np.log10(after / before)).max() < 1
    by_place = (again.reshape(-1, 8, STEP // 8) ** 2).mean(axis=(0, 2))
    assert by_place.max() < 1.15 * by_place.min()


@pytest.mark.parametrize("name", ["john-1", "linda-1"])
@pytest.mark.parametrize("offset", [0, 0.2])
def test_resynthesis_stays_intelligible(name, offset):
    samples = speech(name)[: 4 * RATE] / 2
    assert stoi(samples, shifted(audio(samples + offset), pitch=1, tempo=1).samples, RATE) > 0.93


@pytest.mark.parametrize(("pitch", "tempo"), [(0.7, 1), (1.6, 1), (1, 0.6), (1.2, 1.5)])
def test_praat_finds_the_pitch_that_was_asked_for(pitch, tempo):
    samples = speech("linda-1")[: 4 * RATE] / 2
    changed = shifted(audio(samples), pitch=pitch, tempo=tempo).samples
    assert praat_f0(changed) / praat_f0(samples) == pytest.approx(pitch, rel=0.03)
    assert len(changed) == round(len(samples) / tempo)
    assert changed.std() == pytest.approx(samples.std(), rel=0.1)


@pytest.mark.parametrize(("pitch", "tempo"), [(1, 0.7), (1, 1.3), (1.28, 1), (0.64, 0.8)])
def test_the_phase_corrections_keep_a_steady_voice_periodic(pitch, tempo):
    changed = shifted(audio(buzz(125)), pitch=pitch, tempo=tempo).samples
    assert periodicity(changed, 125 * pitch) > 0.995


def test_formants_stay_when_the_pitch_moves():
    found = with_pitch(analyse(audio(vowels.steady(100))), 1.75)
    assert 175 * (1 + found.amplitudes[50].argmax()) == 700


def test_ratios_may_vary_over_time():
    found = analyse(audio(buzz(120)))
    late = np.where(found.centres > RATE / 2, 2.0, 1.0)
    samples = synthesise(with_level(with_tempo(with_pitch(found, late), late), 1 / late)).samples
    first, second = samples[: RATE // 2], samples[RATE // 2 :]
    assert len(second) == RATE // 4
    assert [praat_f0(first), praat_f0(second)] == pytest.approx([120, 240], rel=0.01)
    assert first.std() / second.std() == pytest.approx(2, rel=0.05)


def test_units_join_in_phase():
    found = analyse(audio(buzz(125)))
    samples = synthesise(joined([unit(found, 0.1, 0.4), unit(found, 0.62, 0.9)])).samples
    assert len(samples) == 57 * STEP
    assert periodicity(samples, 125) > 0.995


def test_a_jump_in_level_is_spread_over_the_join():
    quiet, loud = (
        unit(analyse(audio(gain * buzz(f0))), 0.2, 0.4) for gain, f0 in ((1, 125), (4, 130))
    )
    steps = np.diff(np.log(joined([quiet, loud]).amplitudes[:, 0]))
    assert steps.sum() == pytest.approx(np.log(4), rel=0.02)
    assert steps.max() < np.log(4) / 5
    with pytest.raises(InputError, match="no frame"):
        unit(quiet, 3, 4)


def test_long_audio_is_cut_where_it_is_quiet():
    samples = noise(45, 0.05)
    samples[17 * RATE : 17 * RATE + RATE // 2] = 0
    first, second = remade((samples, RATE), Shift())
    assert 17 < len(first) / RATE < 17.5
    assert len(first) + len(second) == len(samples)


@given(st.integers(0, 2000), st.floats(0.25, 4), st.floats(0.25, 4), st.floats(0, 8))
def test_any_length_and_ratio_gives_audio_within_full_scale(length, pitch, tempo, gain):
    changed = shifted(audio(gain * buzz(140, 0.2)[:length]), pitch=pitch, tempo=tempo).samples
    assert abs(len(changed) - length / tempo) <= 0.51
    assert (np.abs(changed) < 1).all()


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_what_is_not_speech_gets_no_louder(name):
    samples = NOT_SPEECH[name][:RATE]
    assert shifted(audio(samples), pitch=1.3, tempo=1).samples.std() <= 1.1 * samples.std()


def test_another_rate_is_refused():
    with pytest.raises(InputError, match="8000 Hz"):
        analyse(Audio(noise(1), 8000))
