import numpy as np
import pytest
import soxr
from scipy import signal

from tests.signals import NOT_SPEECH, RATE, noise, sample_of, speech, tone, whispered
from voxfuse.errors import InputError
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.audio_fingerprint import AudioFingerprint, same_audio
from voxfuse.features.speech import network as speech_network
from voxfuse.features.speech.detection import EnergyDetection, LearnedDetection, SpeechDetector
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels, processing
from voxfuse.simulation.speaking_style import with_pitch

LEARNED, ENERGY = (SpeechDetector.of(kind()) for kind in (LearnedDetection, EnergyDetection))
both_detectors = pytest.mark.parametrize("detector", [LEARNED, ENERGY], ids=["learned", "energy"])


def quality(samples, rate=RATE, detector=LEARNED):
    return Sample(sample_of(samples, rate).recording, detector).derive(QualityCheck())


def buzz(seconds):
    return 0.1 * signal.sawtooth(2 * np.pi * 120 * np.arange(seconds * RATE) / RATE)


def melody(seconds):
    """Plucked notes with overtones, four a second."""
    times = np.arange(RATE // 4) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 20, 4 * seconds) / 12)
    notes = [sum(np.sin(2 * np.pi * k * f * times) / k for k in range(1, 9)) for f in pitches]
    return 0.15 * (notes * np.exp(-8 * times)).ravel()


@both_detectors
@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_sounds_that_are_not_speech(kind, detector):
    found = quality(NOT_SPEECH[kind], detector=detector)
    assert found.speech_seconds == 0
    assert np.isnan(found.snr_db)


@both_detectors
def test_three_seconds_of_speech_in_room_noise(detector):
    room = signal.lfilter([1], [1, -0.9], noise(30, 0.002))
    room[12 * RATE : 15 * RATE] += speech()[RATE // 4 :][: 3 * RATE]
    found = sample_of(room).derive(detector)
    assert 2.3 < found.seconds < 3.2
    assert 11.9 < found.spans[0].start < found.spans[-1].end < 15.1


@both_detectors
def test_a_ring_tone_before_the_speech_is_left_out(detector):
    call = np.concatenate([tone(425, 2), np.zeros(RATE), speech()])
    assert sample_of(call + noise(len(call) / RATE, 1e-3)).derive(detector).spans[0].start > 2.9


@both_detectors
def test_whisper_is_speech(detector):
    found, voiced = (sample_of(x).derive(detector) for x in (whispered(speech()), speech()))
    assert found.seconds > 0.7 * voiced.seconds


@pytest.mark.parametrize(
    "lead_in", [tone(1000, 3), buzz(3), melody(3)], ids=["beep", "buzz", "tune"]
)
@pytest.mark.parametrize("gain", [0.01, 1, 3])
def test_a_sound_before_the_voice_changes_none_of_its_measures(lead_in, gain):
    voice = 0.3 * channels.with_noise(speech(), noise(len(speech()) / RATE), snr_db=25)
    alone, found = quality(voice), quality(np.concatenate([gain * lead_in, voice]))
    assert found.speech_seconds == pytest.approx(alone.speech_seconds, abs=0.3)
    assert found.snr_db == pytest.approx(alone.snr_db, abs=1.5)
    assert found.bandwidth_hz == pytest.approx(alone.bandwidth_hz, rel=0.05)


@pytest.mark.parametrize("make", [buzz, melody])
def test_speech_is_found_over_a_sound_that_alone_is_refused(make):
    voice = speech()[: 5 * RATE]
    mixed = channels.with_noise(voice, make(5), snr_db=5)
    assert quality(make(5)).speech_seconds == 0
    assert quality(mixed).speech_seconds == pytest.approx(quality(voice).speech_seconds, rel=0.15)


def test_a_steady_buzz_counts_as_noise():
    mixed = channels.with_noise(speech()[: 5 * RATE], buzz(5), snr_db=10)
    assert quality(mixed).snr_db == pytest.approx(10, abs=3)


def test_pauses_are_not_speech():
    first, second = speech()[RATE : 3 * RATE], speech()[3 * RATE : 5 * RATE]
    joined, paused = (np.concatenate([first, noise(gap, 1e-3), second]) for gap in (0, 0.6))
    assert quality(paused).speech_seconds == pytest.approx(quality(joined).speech_seconds, abs=0.25)


def test_faint_crosstalk_is_left_out():
    call = np.concatenate([speech(), np.zeros(2 * RATE), 0.001 * speech("linda-1")])
    assert sample_of(call).derive(LEARNED).spans[-1].end < len(speech()) / RATE + 0.2


@pytest.mark.parametrize("gain", [1e-4, 0.03, 2])
def test_the_gain_changes_nothing(gain):
    voice = 0.4 * speech() + noise(len(speech()) / RATE, 1e-3)
    found, expected = quality(gain * voice), quality(voice)
    assert found.speech_seconds == expected.speech_seconds
    assert found.snr_db == pytest.approx(expected.snr_db, abs=0.01)


def test_blocks_give_the_probabilities_of_one_pass(monkeypatch):
    energies = Filterbank().of(np.concatenate([speech(), melody(4), speech("cori-1")]))
    whole = speech_network.speech_probabilities(LEARNED.weights, energies)
    monkeypatch.setattr(speech_network, "_BLOCK_FRAMES", 300)
    in_blocks = speech_network.speech_probabilities(LEARNED.weights, energies)
    np.testing.assert_allclose(in_blocks, whole, atol=1e-4)


@pytest.mark.parametrize("count", [100, 400, 560, 720, 2000])
def test_a_moment_of_audio_holds_no_speech(count):
    assert quality(speech()[RATE : RATE + count]).speech_seconds == 0


def test_damaged_weights_are_an_input_error():
    with pytest.raises(InputError, match="speech detector: not a usable ONNX model"):
        quality(speech(), detector=SpeechDetector(LearnedDetection(), b"damaged"))


def test_real_whisper_is_speech(shared):
    recording = load_recording(shared / "data/formats/awkward/whisper.flac")
    assert Sample(recording).derive(LEARNED).seconds > 1.5


@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
def test_bandwidth_comes_from_the_spectrum(rate):
    telephone = soxr.resample(channels.filtered(speech(), channels.band(300, 3400)), RATE, rate)
    assert 3300 < quality(np.round(telephone * 32767) / 32767, rate).bandwidth_hz < 4000
    assert quality(speech()).bandwidth_hz > 7000


@pytest.mark.parametrize("snr_db", [5, 15, 25])
def test_snr_of_a_known_mixture(snr_db):
    mixed = channels.with_noise(speech(), noise(len(speech()) / RATE), snr_db=snr_db)
    assert quality(mixed).snr_db == pytest.approx(snr_db, abs=3)


@pytest.mark.parametrize("codec", channels.CODECS)
def test_a_coded_copy_keeps_its_length_and_is_known_as_the_same_audio(codec):
    original = speech()[: 4 * RATE]
    copy = channels.coded(original, codec)
    assert copy.shape == original.shape
    assert not np.allclose(copy / np.abs(copy).max(), original / np.abs(original).max(), atol=1e-3)
    assert same_audio(*(sample_of(x).derive(AudioFingerprint()) for x in (speech(), copy[8085:])))


def test_other_sentences_are_not_the_same_audio():
    signatures = [
        sample_of(speech(name)).derive(AudioFingerprint()) for name in ("john-1", "john-2")
    ]
    assert not same_audio(*signatures)


@pytest.mark.parametrize("seed", range(4))
def test_random_channels_are_seeded_and_lines_are_narrow(seed):
    part = speech()[: 3 * RATE]
    for degrade in (channels.random_wideband, channels.random_line):
        first, again = (degrade(part, np.random.default_rng(seed)) for _ in range(2))
        assert first.shape == part.shape
        np.testing.assert_array_equal(first, again)
    assert quality(first).bandwidth_hz < 4300


def test_a_room_has_the_asked_decay_and_direct_ratio():
    impulse = np.eye(1, RATE, dtype=np.float32)[0]
    response = channels.in_room(impulse, np.random.default_rng(0), rt60_s=0.6, direct_db=6)
    assert 10 * np.log10(response[0] ** 2 / (response[1:] ** 2).sum()) == pytest.approx(6, abs=0.1)
    drop = 20 * np.log10(response[1600:2400].std() / response[4800:5600].std())
    assert drop == pytest.approx(20, abs=1.5)


def test_processing_changes_the_level_range_and_the_background_as_it_says():
    energies = Filterbank().of(speech() + noise(len(speech()) / RATE, 0.003))
    random, level = np.random.default_rng(0), np.log(np.exp(energies).sum(axis=1))
    lowered = energies - processing.denoised(energies, random)
    quiet, loud = level < np.percentile(level, 10), level > np.percentile(level, 90)
    assert lowered[quiet].mean() > 3 * lowered[loud].mean() > 0
    gains = processing.compressed(energies, random) - energies
    assert gains.std(axis=1).max() < 1e-5
    assert np.corrcoef(gains[:, 0], level)[0, 1] ** 2 > 0.7
    gains = processing.equalised(energies, random) - energies
    assert gains.std(axis=0).max() < 1e-5 < np.abs(gains).max() < 1.2 * np.log(10)


@pytest.mark.parametrize(
    "change",
    [
        lambda samples: with_pitch(samples, factor=3, formant_factor=1.2),
        lambda samples: np.clip(30 * samples, -1, 1),
        lambda samples: soxr.resample(samples, RATE, 1.5 * RATE),
        lambda samples: signal.sosfilt(signal.butter(2, 500, fs=RATE, output="sos"), samples),
    ],
    ids=["high", "clipped", "slow and low", "muffled"],
)
def test_most_of_an_unusual_voice_is_found(change):
    changed = change(speech())
    usual = quality(speech()).speech_seconds * len(changed) / len(speech())
    assert quality(changed).speech_seconds > 0.8 * usual
