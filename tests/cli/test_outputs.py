"""A command that fails, or is given the wrong output, changes no file."""

import os
import shlex
import shutil

import pytest

import voxfuse
from tests.io.audio.signals import save, speech

SCORES = "label,a,b\n" + "".join(f"{at % 2},{at % 2 + at % 3},{at % 5}\n" for at in range(40))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, voice in {"a": "john-1", "b": "john-2", "c": "linda-1"}.items():
        save(folder / f"{name}.wav", speech(voice, 2))
    (folder / "turns.txt").write_text("SPEAKER a 1 0 2 <NA> <NA> x <NA> <NA>\n")
    (folder / "trials.txt").write_text("1 a.wav@turns.txt b.wav\n0 a.wav c.wav\n")
    (folder / "dev.csv").write_text(SCORES)
    (folder / "other.csv").write_text(SCORES)
    voxfuse.System.load().save(folder / "system")
    (folder / "system/validation.html").write_text("<p>")
    return folder


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare --report c.wav a.wav b.wav", "c.wav: exists and is not a .html"),
        ("evaluate trials.txt --scores turns.txt", "also an input"),
        ("evaluate trials.txt --system system --report system/validation.html", "also an input"),
        ("evaluate trials.txt --scores system/card.json", "not a .csv"),
        ("evaluate trials.txt --scores new.csv --report a.wav/new.html", "cannot be made"),
        ("analyze a.wav --csv new.csv --pitch a.wav/new.csv", "cannot be made"),
        ("metrics --report other.csv dev.csv", "not a .html"),
        ("fuse --save other.csv --train dev.csv", "not a .safetensors"),
        ("fuse --train dev.csv --apply other.csv --out c.wav", "not a .csv"),
        ("fuse --train dev.csv --save new.safetensors --apply absent --out new.csv", "absent"),
        ("add-faces faces --system system --out system --force", "the system to start from"),
    ],
)
def test_nothing_is_written(files, cli, monkeypatch, command, cause):
    monkeypatch.chdir(files)
    before = state(files)
    run = cli(*shlex.split(command), "--json")
    assert (run.status, run.out) == (2, "")
    assert cause in run.err
    assert state(files) == before


def test_a_name_in_another_encoding_is_written_with_escapes(files, cli, tmp_path):
    path = shutil.copy(files / "a.wav", tmp_path / os.fsdecode(b"caf\xe9.wav"))
    assert cli("analyze", path, "--csv", tmp_path / "units.csv", "--json").status == 0
    assert "caf\\udce9.wav" in (tmp_path / "units.csv").read_text()
