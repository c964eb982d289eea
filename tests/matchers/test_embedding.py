import hashlib

import kaldi_native_fbank as knf
import numpy as np
import pytest
import sherpa_onnx
import soundfile

from tests.corpora import real_speakers
from tests.onnx_models import spread_model
from tests.signals import RATE, sample_of, speech
from voxfuse.errors import InputError
from voxfuse.features.filterbank import Filterbank
from voxfuse.io.source import load_recording
from voxfuse.matchers.embedding import EmbeddingMatcher, EmbeddingSettings
from voxfuse.models.compensation import unit_length
from voxfuse.models.onnx_network import OnnxNetwork


def matcher(model, **settings):
    return EmbeddingMatcher.from_model(EmbeddingSettings(model="m.onnx", **settings), model)


def test_the_metadata_fills_the_spec_whatever_the_input_is_called():
    model = spread_model("x", framework="wespeaker", sample_rate="16000", license="CC BY 4.0")
    spec = matcher(model).settings
    assert (spec.front_end, spec.rate_hz, spec.licence) == ("wespeaker", 16000, "CC BY 4.0")
    assert spec.sha256 == hashlib.sha256(model).hexdigest()
    assert matcher(spread_model("x"), front_end="wespeaker").front_end == "wespeaker"


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (spread_model("feats"), {}, "names no framework.*--front-end"),
        (spread_model(bands=40, framework="wespeaker"), {}, "40 values a frame"),
        (spread_model(framework="wespeaker", sample_rate="8000"), {}, "8000 Hz"),
        (spread_model(framework="wespeaker", sample_rate="fast"), {}, "rate_hz"),
        (spread_model(framework="nemo"), {"front_end": "wespeaker"}, "is a nemo model"),
        (spread_model(feature_normalize_type="per_feature"), {}, "'per_feature' normalisation"),
        (spread_model(framework="wespeaker"), {"front_end": "3d-speaker"}, "is wespeaker, not 3d"),
        (spread_model(framework="wespeaker"), {"sha256": "0" * 64}, "its sha256 is"),
        (b"not a model", {}, "not a usable ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_fed_rightly_is_refused(model, settings, cause):
    with pytest.raises(InputError, match=f"m.onnx.*{cause}"):
        matcher(model, **settings)


@pytest.mark.parametrize(("normalize_samples", "scale"), [("0", 32768), ("1", 1)])
def test_a_model_without_mean_removal_gets_kaldis_energies(normalize_samples, scale):
    metadata = {"normalize_samples": normalize_samples, "feature_normalize_type": ""}
    ours = matcher(spread_model(framework="3d-speaker", **metadata), floor_db=200)
    noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    options = knf.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    kaldi = knf.OnlineFbank(options)
    kaldi.accept_waveform(RATE, (scale * noise).tolist())
    frames = np.array([kaldi.get_frame(at) for at in range(kaldi.num_frames_ready)])
    expected = ours.network.embed(frames)
    np.testing.assert_allclose(ours.embed(ours.filterbank.of(noise)), expected, atol=0.02)


@pytest.mark.parametrize("seconds", [1, 10])
def test_a_fixed_time_axis_takes_any_length(seconds):
    sample = sample_of(speech()[: seconds * RATE])
    free, fixed = (
        matcher(spread_model(frames=n, framework="wespeaker")).probe(sample)["embedding"]
        for n in ("T", 200)
    )
    assert unit_length(free) @ unit_length(fixed) > 0.99


@pytest.mark.parametrize(("frames", "lengths"), [("T", [834, 833, 833]), (200, [200] * 13)])
def test_windows_cover_every_frame(frames, lengths):
    features = np.arange(2500.0)[:, None]
    windows = OnnxNetwork(spread_model(frames=frames), name="m").windows(features, 1200)
    assert [len(window) for window in windows] == lengths
    assert len(np.unique(np.concatenate(windows))) == 2500


def test_campplus_tells_real_speakers_apart_at_any_gain(shared):
    campplus = matcher((shared / "models/campplus-test-copy.onnx").read_bytes())

    def embed(pattern, gain=1):
        path = sorted((shared / "data/speech/train").glob(pattern))[0]
        samples = soundfile.read(path, frames=5 * RATE)[0]
        return unit_length(campplus.probe(sample_of(gain * samples))["embedding"])

    first = embed("84/121123/*1.opus")
    assert first @ embed("84/121123/*1.opus", 0.1) > 0.999
    assert first @ embed("84/121550/*") > first @ embed("1088/*/*") + 0.1


def test_campplus_embeddings_agree_with_sherpa_onnx(shared):
    """On sherpa-onnx's features they are the same; on Kaldi's usual ones, which we use, close.

    It pads the edges, ends its bands at 7,600 Hz, and floors the energies of unscaled samples.
    """
    file = shared / "models/campplus-test-copy.onnx"
    ours = matcher(file.read_bytes(), floor_db=200)
    usual = matcher(file.read_bytes())
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(file), num_threads=1)
    theirs = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    clips = [clips[0] for clips in real_speakers(shared, sessions=1, seconds=4)[:4]]
    features, probes, expected = [], [], []
    for recording in map(load_recording, clips):
        stream = theirs.create_stream()
        stream.accept_waveform(RATE, samples := recording.parts[0].samples)
        stream.input_finished()
        expected.append(theirs.compute(stream))
        padded = np.pad(samples, 120, "symmetric")
        features.append(ours.embed(Filterbank(bands=80, high_hz=7600, scale=1).of(padded)))
        probes.append(usual.probe(sample_of(samples))["embedding"])
    same_bands, whole_matcher = (
        unit_length(np.array(vectors)) @ unit_length(np.array(expected)).T
        for vectors in (features, probes)
    )
    assert same_bands.diagonal().min() > 0.999
    assert whole_matcher.diagonal().min() > 0.85
    assert whole_matcher[~np.eye(4, dtype=bool)].max() < 0.6
