from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.guides import follow
from tests.signals import EXAMPLES, NAMES
from voxfuse.features.filterbank import Filterbank
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.matchers.embedding import EmbeddingSettings
from voxfuse.models.compensation import unit_length
from voxfuse.models.onnx_network import OnnxNetwork
from voxfuse.system.pretrained import load_network
from voxfuse.training.network import NetworkTraining, train_network
from voxfuse.training.plan import session_hash
from voxfuse.training.synthetic_voices import mixed

torch = pytest.importorskip("torch", reason="needs the train extra")


@pytest.fixture
def manifest(tmp_path):
    torch.set_num_threads(1)
    rows = [f"{EXAMPLES / name}.flac,{name[:-2]}" for name in NAMES]
    (tmp_path / "speech.csv").write_text("\n".join(["path,speaker", *rows]))
    (tmp_path / "calibration.csv").write_text("\n".join(["path,speaker", *rows[4:]]))
    return tmp_path / "speech.csv"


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


def test_the_network_records_its_sessions_unless_they_are_anonymous(manifest, cli, monkeypatch):
    monkeypatch.chdir(manifest.parent)
    out, small = Path("network.onnx"), ["--steps", 1, "--batch-size", 2, "--jobs", 1, "--json"]
    options = [manifest, "--out", out, *small]

    def check(run, speakers):
        assert run.json["speakers"] == speakers
        metadata = OnnxNetwork(out.read_bytes(), name=out).metadata
        listed = [session_hash(entry) in metadata["sessions"] for entry in read_corpus(manifest)]
        assert listed == [1, 1, 1, 1, 0, 0]
        assert "voices" not in metadata

    check(*follow("docs/training.md", cli, only="voxfuse train-network", smaller={"": small}), 2)
    check(cli("train-network", *options, "--anonymous", "calibration.csv", "--force"), 3)
    assert "--force" in cli("train-network", *options).err


def test_training_goes_on_from_a_network_with_a_teacher_and_sounds(manifest, cli, tmp_path):
    layers = {"lstm": torch.nn.LSTM(40, 256, 3), "linear": torch.nn.Linear(256, 256)}
    torch.save({"model_state": torch.nn.ModuleDict(layers).state_dict()}, tmp_path / "teacher.pt")
    (tmp_path / "sounds/hum").mkdir(parents=True)
    soundfile.write(tmp_path / "sounds/hum/1.wav", 0.1 * np.sin(np.arange(8000) / 20), 16_000)
    with manifest.open("a") as file:
        file.write(f"\n{EXAMPLES / 'john-1.flac'}@0-3,unlabelled")
    options = [manifest, "--out", tmp_path / "net.onnx", "--steps", 1, "--batch-size", 8]
    options += ["--start-from", "voxfuse", "--sounds", tmp_path / "sounds", "--jobs", 1, "--json"]
    assert "Resemblyzer's" in cli("train-network", *options, "--teacher", manifest).err
    assert (
        cli("train-network", *options, "--teacher", tmp_path / "teacher.pt").json["speakers"] == 3
    )
    energies = Filterbank().of(soundfile.read(EXAMPLES / "john-2.flac", dtype="float32")[0])
    before, after = (
        unit_length(load_network(EmbeddingSettings(model=model)).embed(energies))
        for model in ("voxfuse", str(tmp_path / "net.onnx"))
    )
    assert before @ after > 0.9


def test_no_synthetic_voice_is_a_training_speakers():
    random = np.random.default_rng(0)
    vectors = random.standard_normal((200, 192))
    drawn = np.array([one.arrays["embedding"] for one in mixed(vectors, np.ones((200, 4)), random)])
    assert (unit_length(drawn.astype(float)) @ unit_length(vectors).T).max() < 0.6
    assert drawn.std() == pytest.approx(vectors.std(), rel=0.1)
