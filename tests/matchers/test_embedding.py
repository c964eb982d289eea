import numpy as np
import pytest
import soundfile

from tests.onnx_models import spread_model
from tests.signals import RATE, sample_of, speech
from voxfuse.errors import InputError
from voxfuse.matchers.embedding import NETWORK, EmbeddingMatcher, EmbeddingSettings
from voxfuse.models.compensation import unit_length
from voxfuse.models.onnx_network import OnnxNetwork


def matcher(model, **settings):
    extractor_params = {NETWORK: np.frombuffer(model, np.uint8)}
    return EmbeddingMatcher(EmbeddingSettings(model="m.onnx", **settings), extractor_params)


@pytest.mark.parametrize(("name", "front_end"), [("feats", "wespeaker"), ("x", "3d-speaker")])
def test_the_input_names_the_front_end(name, front_end):
    assert matcher(spread_model(name)).front_end == front_end


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (spread_model("input"), "--front-end"),
        (spread_model(bands=40), "40 values a frame"),
        (b"not a model", "not a usable ONNX model"),
    ],
    ids=["unknown input", "other bands", "text"],
)
def test_an_unusable_model_is_named_with_the_cause(model, cause):
    with pytest.raises(InputError, match=f"m.onnx.*{cause}"):
        matcher(model).probe(sample_of(speech()))


@pytest.mark.parametrize("seconds", [1, 10])
def test_a_fixed_time_axis_takes_any_length(seconds):
    sample = sample_of(speech()[: seconds * RATE])
    free, fixed = (matcher(spread_model(frames=n)).probe(sample)["embedding"] for n in ("T", 200))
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
