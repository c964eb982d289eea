"""Each release's files in a copy that is the working folder, and the store among them."""

import shutil
from pathlib import Path

import pytest

from tests.released.frozen import SECOND_SYSTEMS, restored_store
from tests.store.conftest import postgres  # noqa: F401

HERE = Path(__file__).parent


@pytest.fixture
def first_release(tmp_path, examples, monkeypatch):
    """The names of the systems in its store."""
    monkeypatch.chdir(shutil.copytree(HERE / "files", tmp_path / "files"))
    shutil.copytree(examples, "examples")
    return "format-2", "other-matchers"


@pytest.fixture
def second_release(tmp_path, examples, monkeypatch):
    """The names of the systems in its store."""
    monkeypatch.chdir(shutil.copytree(HERE / "second", tmp_path / "files"))
    monkeypatch.setenv("VOXFUSE_SYSTEM", "no such system")
    shutil.copytree(examples, "examples")
    shutil.copytree(HERE / "files/inputs", "inputs")
    shutil.copy(HERE.parent / "store/digits.opus", ".")
    for system in SECOND_SYSTEMS:
        shutil.copy("speech.weights", system)
    return ("with-faces",)


@pytest.fixture(params=["sqlite", "postgres"])
def released_store(request, release):
    """The kind of database, and where the store is. Each module says which `release` it tests."""
    return request.param, restored_store(request, *release)
