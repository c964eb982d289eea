import pickle

import numpy as np
import pytest
import safetensors.numpy
import soundfile

from tests.conversion.voices import SCALE, higher, praat_f0, stretches, write_voices
from tests.signals import NOT_SPEECH, RATE, noise, sample_of, speech
from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.mapping import load_mapping, save_mapping, train_mapping
from voxfuse.conversion.model import harmonic_rms
from voxfuse.conversion.modification import shifted
from voxfuse.conversion.sentences import MEL_CEPSTRA, distortion_db
from voxfuse.conversion.synthesis import remade
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.recording import Audio


def remade_audio(audio, change):
    return Audio(np.concatenate(list(remade((audio.samples, audio.rate), change))), RATE)


@pytest.fixture(scope="module")
def mapping(tmp_path_factory):
    return train_mapping(*write_voices(tmp_path_factory.mktemp("voices"))).mapping


def distortion(first, second):
    return distortion_db(*(sample_of(one).derive(MEL_CEPSTRA) for one in (first, second)))


def test_an_unseen_sentence_moves_to_the_target_in_pitch_and_spectrum(mapping):
    unseen = Audio(stretches()[-1], RATE)
    converted, goal = remade_audio(unseen, mapping).samples, higher(unseen.samples)
    assert praat_f0(converted) / praat_f0(unseen.samples) == pytest.approx(SCALE, rel=0.03)
    only_shifted = shifted(unseen, pitch=SCALE, tempo=1).samples
    assert distortion(converted, goal) < 0.85 * distortion(only_shifted, goal)


def test_energy_and_unvoiced_frames_are_kept(mapping):
    before = analyse(Audio(stretches()[-1], RATE))
    after = mapping(before)
    energies = [np.hypot(harmonic_rms(one.amplitudes), one.noise_rms) for one in (before, after)]
    assert energies[1] == pytest.approx(energies[0])
    changed = (after.noise_filters != before.noise_filters).any(axis=1)
    assert changed.tolist() == before.voiced.tolist()


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_what_is_not_speech_converts_to_finite_samples(mapping, name):
    samples = NOT_SPEECH[name][:RATE].astype(np.float32)
    assert remade_audio(Audio(samples, RATE), mapping).samples.std() <= 1.5 * samples.std()


def test_distortion_is_the_rms_difference_in_decibels():
    ripple = np.zeros((5, 24))
    ripple[:, 2] = np.sqrt(40) * np.log(10) * 0.3
    assert distortion_db(np.zeros((7, 24)), ripple) == pytest.approx(3)
    assert distortion(speech(), speech() / 4) < 0.05


def test_a_saved_mapping_converts_alike(mapping, tmp_path):
    save_mapping(mapping, tmp_path / "map")
    audio = Audio(stretches()[0], RATE)
    first, second = (remade_audio(audio, one) for one in (mapping, load_mapping(tmp_path / "map")))
    assert first.samples == pytest.approx(second.samples, abs=1e-6)


def test_other_files_are_refused_as_mappings(mapping, tmp_path):
    path, header = tmp_path / "map", {"kind": "voxfuse voice mapping", "format": "1"}
    save_mapping(mapping, path)
    good, save = path.read_bytes(), safetensors.numpy.save
    arrays = safetensors.numpy.load(good)
    for content, message in [
        (b"", "not a mapping"),
        (pickle.dumps(mapping), "not a mapping"),
        (good[:-9], "damaged"),
        (save(arrays), "not a mapping"),
        (save(arrays, header | {"format": "2"}), "has format 2"),
        (save({"weights": arrays["weights"]}, header), "damaged"),
        (save(arrays | {"noise": arrays["noise"] * np.nan}, header), "damaged"),
        (save(arrays | {"covariances": -arrays["covariances"]}, header), "damaged"),
        (save(arrays | {"means": arrays["means"][:3]}, header), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"map: .*{message}"):
            load_mapping(path)


def test_sentences_without_a_partner_are_named(tmp_path):
    low, high = write_voices(tmp_path)
    (high / "3.wav").rename(high / "three.wav")
    with pytest.raises(InputError, match=r"(?s)low/3.wav has no partner in .*high/three.wav has"):
        train_mapping(low, high)


def test_too_few_sentences_are_named(tmp_path):
    with pytest.raises(InputError, match=r"(?s)at least 5 .*low/1.wav and .*high/1.wav"):
        train_mapping(*write_voices(tmp_path, 2))


def test_one_sentence_in_two_files_is_refused(tmp_path):
    low, high = write_voices(tmp_path)
    (low / "2.flac").write_bytes((low / "2.wav").read_bytes())
    with pytest.raises(InputError, match=r"2.flac and .*2.wav are both"):
        train_mapping(low, high)


def test_names_may_start_with_the_voice_and_other_words_are_left_out(tmp_path):
    low, high = write_voices(tmp_path)
    soundfile.write(high / "4.wav", speech("linda-1")[: 3 * RATE], RATE)
    for path in list(high.iterdir()):
        path.rename(high / f"high_{path.name}")
    (high / "._high_0.wav").write_bytes(b"resource fork")
    done = train_mapping(low, high)
    assert done.sentences == 6
    assert done.warnings == (
        f"{low}/4.wav and {high}/high_4.wav do not seem to hold the same words: left out",
    )


def test_sentences_numbered_out_of_step_are_refused(tmp_path):
    low, high = write_voices(tmp_path)
    for at in range(7):
        (high / f"{at}.wav").rename(high / f"high-{(at + 1) % 7}.wav")
    with pytest.raises(InputError, match=r"(?s)the same words:.*low/\d.wav and"):
        train_mapping(low, high)


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        (np.zeros(RATE), TooLittleSpeechError, "no speech"),
        (noise(70, 0.01), InputError, "a sentence may last 60 s at most"),
    ],
)
def test_an_unusable_sentence_is_named(tmp_path, samples, error, message):
    low, high = write_voices(tmp_path)
    soundfile.write(low / "0.wav", samples, RATE)
    with pytest.raises(error, match=f"low/0.wav: {message}"):
        train_mapping(low, high)
