import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import voxfuse
from tests.signals import EXAMPLES
from voxfuse.system.recipe import DATA

PAIR = (EXAMPLES / "linda-1.flac", EXAMPLES / "cori-1.flac")


@pytest.fixture
def saved(tmp_path):
    voxfuse.System.load().save(tmp_path / "system")
    return tmp_path / "system"


def test_a_saved_system_gives_the_same_result(saved):
    assert voxfuse.compare(*PAIR, system=saved) == voxfuse.compare(*PAIR)
    suffixes = {".json", ".md", ".onnx", ".safetensors", ".weights"}
    assert {path.suffix for path in saved.iterdir()} == suffixes


def test_the_default_is_small_and_was_fitted_from_the_default_recipe():
    assert sum(path.stat().st_size for path in (DATA / "default").iterdir()) < 15e6
    fitted, recipe = voxfuse.System.load().recipe, voxfuse.Recipe.load()
    assert (fitted.cues, fitted.training) == (recipe.cues, recipe.training)
    assert fitted.matchers["spectrum"] == recipe.matchers["spectrum"]


def test_the_setting_picks_the_system_and_a_wrong_one_is_never_replaced(saved, monkeypatch, cli):
    system = voxfuse.System.load()
    mine = replace(system, recipe=system.recipe.model_copy(update={"name": "mine"}))
    mine.save(saved, replace=True)
    monkeypatch.setenv("VOXFUSE_SYSTEM", str(saved))
    assert voxfuse.compare(*PAIR).system == "mine"
    assert voxfuse.compare(*PAIR, system="default").system == "default"
    monkeypatch.setenv("VOXFUSE_SYSTEM", "campplus")
    run = cli("compare", *PAIR)
    assert run.status == 2
    assert "VOXFUSE_SYSTEM" in run.err
    assert "systems install campplus" in run.err


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("back.safetensors", b"cut short", "damaged"),
        ("neural.network.onnx", b"", "damaged"),
        ("system.json", b"{", "not valid JSON"),
        ("system.json", b'{"format_version": 99}', "upgrade voxfuse"),
        ("system.json", b'{"format_version": 1}', "recipe: Field required"),
        ("card.json", b"{}", "card.json: is damaged"),
    ],
)
def test_a_damaged_system_is_refused(saved, file, content, cause):
    (saved / file).write_bytes(content)
    with pytest.raises(voxfuse.InputError, match=cause):
        voxfuse.System.load(saved)


def test_edited_bounds_are_refused_but_other_line_ends_are_not(saved):
    text = (saved / "system.json").read_text()
    (saved / "system.json").write_text(text, newline="\r\n")
    low = voxfuse.System.load(saved).fusion.bounds[0]
    (saved / "system.json").write_text(text.replace(str(low), "-9.0"))
    with pytest.raises(voxfuse.InputError, match=r"system\.json: is damaged or changed"):
        voxfuse.System.load(saved)


def test_saving_destroys_nothing(saved):
    system = voxfuse.System.load()
    with pytest.raises(voxfuse.InputError, match="--force"):
        system.save(saved)
    system.save(saved, replace=True)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(voxfuse.InputError, match=r"notes\.txt"):
        system.save(saved, replace=True)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["compare", *map(str, PAIR)], {"torch", "sklearn", "matplotlib", "huggingface_hub"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "voxfuse", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def test_a_replaced_system_keeps_its_mode_and_comes_back_if_the_swap_fails(tmp_path, monkeypatch):
    system, folder, rename = voxfuse.System.load("default"), tmp_path / "mine", Path.rename
    folder.mkdir(mode=0o700)
    system.save(folder)
    assert folder.stat().st_mode & 0o777 == 0o700

    def failing(path, target):
        if path.name == "mine" and target == folder:
            raise OSError("no space")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(OSError, match="no space"):
        system.save(folder, replace=True)
    assert list(tmp_path.iterdir()) == [folder]
    assert voxfuse.System.load(folder).fingerprints == system.fingerprints
