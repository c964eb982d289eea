import numpy as np
import pytest
import soundfile
from scipy.ndimage import uniform_filter
from scipy.signal import istft, lfilter, stft

from tests.features.vowels import RATE, A, glide, noise, resonant, silence, steady
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.speech.detection import LearnedDetection, SpeechDetector
from voxfuse.system.system import System
from voxfuse.tasks.analysis import analyze
from voxfuse.tasks.comparison import compare

HUM = np.sin(2 * np.pi * 50 * np.arange(5 * RATE) / RATE)


@pytest.mark.parametrize("f0", [65, 120, 250, 450, 800])
def test_low_and_high_voices_are_tracked_by_default(f0):
    summary = analyze((steady(f0), RATE)).summary
    assert summary["median_f0_hz"] == pytest.approx(f0, rel=0.002)
    assert f0 / 2 < summary["floor_hz"] < f0 < summary["ceiling_hz"] < 2 * f0


def test_a_limit_that_was_given_stays_with_a_warning():
    summary = analyze((glide(90, 130, 2), RATE), floor_hz=115).summary
    assert summary["floor_hz"] == 115
    assert "beyond the pitch floor of 115 Hz" in summary["warnings"][0]


def test_loud_hum_beside_a_voice_does_not_lower_the_floor():
    hum = 0.2 * np.sin(2 * np.pi * 60 * np.arange(5 * RATE) / RATE)
    summary = analyze((np.concatenate([hum, steady(200)]), RATE)).summary
    assert summary["floor_hz"] >= 75
    assert summary["median_f0_hz"] == pytest.approx(200, rel=0.002)


@pytest.mark.parametrize(
    "samples",
    [
        *(silence(0), steady(200, 0.02), silence(5), noise(5)),
        *(0.3 * HUM, lfilter([0.1], [1, -0.995], noise(5))),
    ],
    ids=["empty", "20 ms", "zeros", "white", "hum", "rumble"],
)
def test_no_voice_is_too_little_speech(samples, tmp_path):
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    with pytest.raises(TooLittleSpeechError, match=r"found 0\.\d\d s .* need 0\.15 s"):
        analyze(tmp_path / "a.wav")


def test_whisper_gives_reasons_in_place_of_values(examples):
    speech = soundfile.read(examples / "john-1.flac")[0]
    envelope = uniform_filter(np.abs(stft(speech, nperseg=64)[2]), (3, 15))
    hiss = stft(noise(len(speech) / RATE, level=3.0), nperseg=64)[2]
    whisper = np.diff(istft(envelope * hiss)[1])
    result = analyze((whisper, RATE), words=examples / "john-1.TextGrid")
    assert np.isnan(result.summary["shimmer_apq11"])
    assert "12 regular periods" in result.summary["missing"]["shimmer_apq11"]
    assert np.isnan(result.units["mean_f0_hz"][0])
    assert "mean_f0_hz, max_f0_hz, min_f0_hz: no voiced frame" in result.units["missing"][0]


def test_the_summary_holds_the_statistics_of_the_table(examples):
    result = analyze(examples / "john-1.flac", words=examples / "john-1.TextGrid")
    features, units = result.summary["prosody"], result.units
    assert len(features) == 14
    assert features["log_mean_f0"]["mean"] == pytest.approx(np.log(units["mean_f0_hz"]).mean())
    frames = np.log(100 * np.array(units["duration_s"]))
    assert features["log_duration"]["sd"] == pytest.approx(frames.std(ddof=1), rel=1e-4)
    pauses = zip(units["word"], units["pause_before_s"], strict=True)
    assert [word for word, pause in pauses if pause > 0] == ["so", "we", "unless"]
    assert features["medium_pause_rate"]["count"] == 3
    assert result.summary["missing"]["log_long_pause_duration"] == "no such pause"


def test_the_sample_rate_of_the_file_changes_little():
    time = np.arange(48_000) / 48_000
    voice = sum(np.sin(2 * np.pi * 130 * k * time) / k for k in range(1, 12))
    voice *= 0.2 + 0.03 * np.sin(2 * np.pi * 7 * time)
    high, low = analyze((voice, 48_000)).summary, analyze((voice[::3], RATE)).summary
    assert high["median_f0_hz"] == pytest.approx(130, rel=0.002)
    assert high["shimmer_local"] == pytest.approx(low["shimmer_local"], rel=0.02)


def test_a_held_vowel_is_one_unit_with_its_true_duration():
    vowel = resonant(140, A, 3, vibrato=0.3, tremor_db=2)
    samples = np.concatenate([silence(0.5), vowel, silence(0.5)]) + noise(4, 0.001)
    result = analyze((samples, RATE), formant_ceiling_hz=5200)
    assert result.units["duration_s"] == pytest.approx([3], abs=0.05)
    assert result.summary["phonation_seconds"] == pytest.approx(3, abs=0.05)
    assert result.summary["formants_hz"] == pytest.approx(A[:3], rel=0.03)
    assert (result.summary["formant_ceiling_hz"], result.summary["syllable_count"]) == (5200, 1)


@pytest.mark.parametrize("threshold", [None, 0.95])
def test_the_net_speech_is_that_of_compare_with_the_same_system(examples, tmp_path, threshold):
    system = System.load("default")
    if threshold:
        strict = LearnedDetection(threshold=threshold)
        recipe = system.recipe.model_copy(update={"speech": strict})
        system = system.changed(recipe=recipe, detector=SpeechDetector.of(strict))
    spoken, _ = soundfile.read(examples / "john-1.flac")
    held = np.concatenate([silence(1), resonant(110, A, 4), silence(1), spoken])
    soundfile.write(tmp_path / "held.wav", held, RATE)
    selection = f"{tmp_path / 'held.wav'}@0-10@one-voice"
    summary = analyze(selection, system=system).summary
    compared = compare(examples / "john-2.flac", selection, system=system).recordings[1]
    assert summary["speech_seconds"] == pytest.approx(compared.speech_seconds)
    assert summary["phonation_seconds"] > summary["speech_seconds"] + 3


def test_real_creak_has_a_pitch_and_real_whisper_a_reason(shared):
    folder = shared / "data/formats/awkward"
    creak, whisper = (analyze(folder / f"{name}.flac").summary for name in ("creak", "whisper"))
    assert 30 < creak["median_f0_hz"] < 60
    assert "come from only" in creak["warnings"][0]
    for name in ("speech_seconds", "phonation_seconds"):
        assert min(creak[name], whisper[name]) > 1
    for name in ("median_f0_hz", "mean_f1_hz", "articulation_rate"):
        assert "whisper" in whisper["missing"][name]


def test_an_empty_range_is_refused():
    with pytest.raises(InputError, match="floor must lie below the ceiling"):
        analyze((steady(120), RATE), floor_hz=300, ceiling_hz=200)
