import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call

from tests.features.vowels import RATE, noise, sample_in_parts, sample_of, silence, steady, vowel
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.pulses import Pulses, PulseTrain
from voxfuse.features.phonetics.voice_quality import MEASURES, VoiceQuality
from voxfuse.io.timeline import Word


def by_definition(periods, amplitudes):
    def perturbation(values, points):
        half = points // 2
        middles = range(half, len(values) - half)
        gaps = [abs(values[i] - values[i - half : i + half + 1].mean()) for i in middles]
        return np.mean(gaps) / values.mean()

    return {
        "jitter_local": np.abs(np.diff(periods)).mean() / periods.mean(),
        "jitter_absolute_s": np.abs(np.diff(periods)).mean(),
        "jitter_rap": perturbation(periods, 3),
        "jitter_ppq5": perturbation(periods, 5),
        "shimmer_local": np.abs(np.diff(amplitudes)).mean() / amplitudes.mean(),
        "shimmer_db": np.abs(20 * np.log10(amplitudes[1:] / amplitudes[:-1])).mean(),
        **{f"shimmer_apq{n}": perturbation(amplitudes, n) for n in (3, 5, 11)},
    }


@pytest.mark.parametrize("pitch", [Pitch(), Pitch(floor_hz=60, step_s=0.01)])
@pytest.mark.parametrize(("jitter", "shimmer"), [(0.002, 0.02), (0.005, 0.04), (0.01, 0.08)])
@pytest.mark.parametrize("f0", [110, 220])
def test_known_jitter_and_shimmer_are_measured(f0, jitter, shimmer, pitch):
    random = np.random.default_rng(1)
    periods = (1 + jitter * random.normal(size=2 * f0)) / f0
    amplitudes = 1 + shimmer * random.normal(size=2 * f0 + 1)
    times = 0.05 + np.append(0, np.cumsum(periods))
    measures = sample_of(vowel(times, 2.1, amplitudes)).derive(VoiceQuality(pitch=pitch))
    assert measures.overall == pytest.approx(by_definition(periods, amplitudes), rel=0.03)
    assert len(measures.units) == 1
    assert measures.periods[0] == pytest.approx(2 * f0, abs=2)


def test_peak_to_peak_shimmer():
    samples = vowel(np.arange(100) / 100, 1.0, np.tile([1.0, 0.9], 50))
    overall = sample_of(samples).derive(VoiceQuality(amplitude="peak_to_peak")).overall
    assert overall["shimmer_local"] == pytest.approx(0.1 / 0.95, rel=0.01)


def test_pulses_fall_between_samples():
    train = sample_of(steady(123.4)).derive(Pulses())
    assert len(train.times) >= 121
    np.testing.assert_allclose(train.periods[1:-2], 1 / 123.4, atol=0.02 / RATE)


def test_a_voice_below_50_hz_keeps_its_periods():
    measures = sample_of(steady(45)).derive(VoiceQuality(pitch=Pitch(floor_hz=40)))
    assert measures.overall_periods >= 42


def test_irregular_cycles_and_breaks_are_skipped():
    periods = np.array([5.0, 5.2, 5.0, 10.0, 5.0, 5.4, np.nan, 6.0, 6.1, np.nan]) / 1000
    heights = np.array([np.nan, 1.0, 1.1, 9.0, 9.0, 2.0, np.nan, np.nan, 2.1, np.nan])
    train = PulseTrain(np.arange(10.0), periods, heights, heights, floor_hz=75)
    values, counts = VoiceQuality().measure(train, np.array([0, 4]), np.array([10, 7]))
    assert values["jitter_absolute_s"] == pytest.approx([0.0009 / 4, 0.0004])
    assert values["shimmer_db"] == pytest.approx([20 * np.log10(1.1), np.nan], nan_ok=True)
    assert counts.tolist() == [8, 2]


def test_nothing_is_measured_across_a_join():
    sample = sample_in_parts((0.0, steady(100, 0.5)), (0.5, 0.7 * steady(125, 0.5)))
    overall = sample.derive(VoiceQuality()).overall
    assert overall["jitter_local"] < 1e-4
    assert overall["shimmer_local"] < 1e-3


def test_a_short_or_whispered_word_has_a_reason_and_no_value():
    words = (Word(0.1, 0.17, "short"), Word(0.2, 0.45, "long"), Word(0.6, 0.9, "whispered"))
    sample = sample_of(steady(100, 0.5), noise(0.5), words=words)
    measures = sample.derive(VoiceQuality(units="words"))
    assert measures.periods.tolist() == [6, 24, 0]
    assert np.isnan(measures.values["shimmer_apq5"]).tolist() == [False, False, True]
    assert np.isnan(measures.values["shimmer_apq11"]).tolist() == [True, False, True]
    assert measures.reasons["shimmer_apq11"] == "fewer than 12 regular periods in a row"


@pytest.mark.parametrize("samples", [silence(0), silence(0.02), silence(1), noise(1)])
def test_no_voice_gives_no_values(samples):
    measures = sample_of(samples).derive(VoiceQuality())
    assert measures.units == ()
    assert np.isnan([measures.overall[name] for name in MEASURES]).all()


@pytest.mark.parametrize(("floor_hz", "step_s"), [(75, 1 / 300), (60, 0.01)])
def test_speech_is_measured_as_praat_measures_it(shared, floor_hz, step_s):
    pitch = Pitch(floor_hz=floor_hz, step_s=step_s)
    errors = []
    for path in sorted((shared / "data/speech/train").glob("*/*/*-0000.opus"))[:11]:
        samples = soundfile.read(path, dtype="float32", frames=5 * RATE)[0]
        sound = parselmouth.Sound(samples.astype(float), RATE)
        contour = sound.to_pitch_cc(time_step=step_s, pitch_floor=floor_hz)
        pulses = call([sound, contour], "To PointProcess (cc)")
        expected = [
            call(pulses, f"Get jitter ({kind})", 0, 0, 1e-4, 1.5 / floor_hz, 1.3)
            for kind in ("local", "local, absolute", "rap", "ppq5")
        ] + [
            call([sound, pulses], f"Get shimmer ({kind})", 0, 0, 1e-4, 1.5 / floor_hz, 1.3, 1.6)
            for kind in ("local", "local_dB", "apq3", "apq5", "apq11")
        ]
        sample = sample_of(samples)
        track, f0 = sample.derive(pitch), contour.selected_array["frequency"]
        np.testing.assert_allclose(track.times, contour.xs())
        assert np.mean(track.voiced == (f0 > 0)) > 0.97
        both = track.voiced & (f0 > 0)
        assert np.mean(np.abs(track.f0[both] / f0[both] - 1) < 0.01) > 0.98
        overall = sample.derive(VoiceQuality(pitch=pitch)).overall
        errors.append(np.abs(np.divide(list(overall.values()), expected) - 1))
    assert np.median(errors, axis=0).max() < 0.05
