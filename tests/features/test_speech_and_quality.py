import numpy as np
import pytest
import soxr
from scipy import signal

from tests.signals import NOT_SPEECH, RATE, noise, sample_of, speech, tone, whispered
from voxfuse.features import channels, processing
from voxfuse.features.audio_fingerprint import AudioFingerprint, same_audio
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.quality import QualityCheck
from voxfuse.features.speech import SpeechDetection


def quality(samples, rate=RATE):
    return sample_of(samples, rate).derive(QualityCheck())


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_sounds_that_are_not_speech(kind):
    found = quality(NOT_SPEECH[kind])
    assert found.speech_seconds == 0
    assert np.isnan(found.snr_db)


def test_three_seconds_of_speech_in_room_noise():
    room = signal.lfilter([1], [1, -0.9], noise(30, 0.002))
    room[12 * RATE : 15 * RATE] += speech()[RATE // 4 :][: 3 * RATE]
    found = sample_of(room).derive(SpeechDetection())
    assert 2.3 < found.seconds < 3.2
    assert 11.9 < found.spans[0].start < found.spans[-1].end < 15.1


def test_a_ring_tone_before_the_speech_is_left_out():
    call = np.concatenate([tone(425, 2), np.zeros(RATE), speech()])
    assert (
        sample_of(call + noise(len(call) / RATE, 1e-3)).derive(SpeechDetection()).spans[0].start
        > 2.9
    )


def test_whisper_is_speech():
    assert quality(whispered(speech())).speech_seconds > 0.7 * quality(speech()).speech_seconds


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
