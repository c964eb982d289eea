import av
import numpy as np
import pytest
import soundfile

from tests.conversion.voices import SCALE, praat_f0, write_voices
from tests.guides import ROOT, code_blocks, follow
from tests.signals import RATE, speech
from voxfuse.io.audio.writing import FORMATS


@pytest.fixture
def clip(tmp_path):
    soundfile.write(tmp_path / "clip é@1.wav", speech("linda-1")[: 3 * RATE], RATE)
    return tmp_path / "clip é@1.wav"


def comment(path):
    """As FFmpeg reads it."""
    with av.open(path) as file:
        tags = file.metadata | file.streams.audio[0].metadata
    return {name.lower(): text for name, text in tags.items()}["comment"]


@pytest.mark.parametrize("suffix", [*FORMATS, ".WAV"])
def test_every_format_is_tagged_as_synthetic(cli, clip, tmp_path, suffix):
    out = tmp_path / f"out{suffix}"
    run = cli("convert", "shift", clip, "--pitch", 0.8, "--tempo", 1.5, "--out", out, "--json")
    assert run.json["seconds"] == 2
    assert comment(out).startswith("Synthetic speech")
    assert "pitch x0.8, tempo x1.5" in comment(out)
    ratio = praat_f0(soundfile.read(out)[0]) / praat_f0(soundfile.read(clip)[0])
    assert ratio == pytest.approx(0.8, rel=0.03)


def test_train_then_apply(cli, tmp_path):
    low, high = write_voices(tmp_path)
    mapping, out = tmp_path / "map.safetensors", tmp_path / "new" / "out.flac"
    assert cli("convert", "train", low, high, "--out", mapping, "--json").json["sentences"] == 7
    run = cli("convert", "apply", mapping, low / "1.wav", "--tempo", 0.8, "--out", out)
    assert "tagged as synthetic" in run.out
    assert "converted to another voice" in comment(out)
    before, after = soundfile.read(low / "1.wav")[0], soundfile.read(out)[0]
    assert praat_f0(after) / praat_f0(before) == pytest.approx(SCALE, rel=0.03)
    assert len(after) == round(len(before) / 0.8)
    assert cli("convert", "train", low, high, "--out", low / "0.wav", "--force").status == 2


def test_the_guide_runs_as_written(cli, clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "sentences").mkdir()
    for folder, name in zip(write_voices(tmp_path), ("anna", "ben"), strict=True):
        folder.rename(tmp_path / "sentences" / name)
    clip.rename("anna.wav")
    follow("docs/conversion.md", cli)
    exec("".join(code_blocks("docs/conversion.md", "python")), {})
    for name in ("higher.wav", "as-ben.flac", "spliced.wav"):
        assert comment(name).startswith("Synthetic speech")


def test_a_selection_and_another_rate(cli, tmp_path):
    soundfile.write(tmp_path / "in.wav", np.repeat(speech()[: 3 * RATE], 3), 3 * RATE)
    run = cli("convert", "shift", f"{tmp_path}/in.wav@1-2.5", "--out", tmp_path / "o.wav", "--json")
    assert run.json["seconds"] == 1.5


def test_nothing_is_overwritten_unasked(cli, clip, tmp_path):
    content, other = clip.read_bytes(), tmp_path / "other.wav"
    other.write_bytes(content)
    assert "also an input" in cli("convert", "shift", clip, "--out", clip, "--force").err
    assert "--force" in cli("convert", "shift", clip, "--out", other).err
    assert clip.read_bytes() == other.read_bytes() == content
    assert cli("convert", "shift", clip, "--out", other, "--force").status == 0
    assert other.read_bytes() != content


@pytest.mark.parametrize(
    ("selector", "options", "status", "message"),
    [
        ("", ["--out", "o.raw"], 2, "o.raw: the name must end in"),
        ("", ["--out", "o.wav", "--pitch", 120], 2, "pitch is a ratio"),
        ("", ["--out", "o.wav", "--tempo", "nan"], 2, "tempo is a ratio"),
        ("", ["--out", "clip é@1.wav/o.wav"], 2, "cannot be made"),
        ("@1-1.02", ["--out", "o.wav"], 3, "gives 0.02 s"),
    ],
)
def test_bad_input_writes_nothing(cli, clip, monkeypatch, selector, options, status, message):
    monkeypatch.chdir(clip.parent)
    run = cli("convert", "shift", f"{clip}{selector}", *options)
    assert (run.status, message in run.err) == (status, True), run.err
    assert list(clip.parent.iterdir()) == [clip]
