import numpy as np
import pytest

from tests.signals import EXAMPLES, NAMES
from voxfuse.io.corpus import read_corpus
from voxfuse.matchers.embedding import NETWORK, EmbeddingMatcher, EmbeddingSettings
from voxfuse.models.onnx_network import OnnxNetwork
from voxfuse.training.network import NetworkTraining, train_network
from voxfuse.training.plan import speaker_mark

torch = pytest.importorskip("torch", reason="needs the train extra")


@pytest.fixture
def manifest(tmp_path):
    torch.set_num_threads(1)
    rows = [f"{EXAMPLES / name}.flac,{name[:-2]}" for name in NAMES]
    (tmp_path / "all.csv").write_text("\n".join(["path,speaker", *rows]))
    (tmp_path / "cori.csv").write_text("\n".join(["path,speaker", *rows[4:]]))
    return tmp_path / "all.csv"


def test_a_resumed_training_repeats_an_unbroken_one(manifest, tmp_path):
    def run(out, **options):
        corpora, settings = [(read_corpus(manifest), 1.0)], NetworkTraining(steps=3, batch_size=4)
        return train_network(corpora, tmp_path / out, settings=settings, jobs=1, **options)

    def interrupt(stage, done, total):
        if (stage, done) == ("Training", 2):
            raise KeyboardInterrupt

    run("unbroken.onnx")
    with pytest.raises(KeyboardInterrupt):
        run("resumed.onnx", progress=interrupt)
    assert not (tmp_path / "resumed.onnx").exists()
    assert run("resumed.onnx").resumed_from == 1
    assert (tmp_path / "resumed.onnx").read_bytes() == (tmp_path / "unbroken.onnx").read_bytes()
    assert not list(tmp_path.glob("*.checkpoint"))


def test_the_network_records_whom_it_heard(manifest, cli, tmp_path):
    out = tmp_path / "net.onnx"
    options = ["--out", out, "--steps", 1, "--batch-size", 2, "--jobs", 1, "--json"]
    run = cli("train-network", manifest, "--hold-out", tmp_path / "cori.csv", *options)
    assert run.json["speakers"] == 2
    heard = OnnxNetwork(out.read_bytes(), name=out).metadata["sessions"].split()
    assert [speaker_mark(entry) in heard for entry in read_corpus(manifest)] == [1, 1, 1, 1, 0, 0]
    matcher = EmbeddingMatcher(EmbeddingSettings(), {NETWORK: np.fromfile(out, np.uint8)})
    voices = matcher.known_voices()
    assert [one.arrays["embedding"].shape for one in voices] == [(192,)] * 4
    assert [one.condition.bandwidth_hz < 4300 for one in voices] == [False, True] * 2
    assert "--force" in cli("train-network", manifest, *options).err
