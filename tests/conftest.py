import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from voxfuse.cli.app import main
from voxfuse.diarization.model_file import model_path
from voxfuse.diarization.segmenters import open_segmenter

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("VOXFUSE_SHARED", ROOT.parent / "shared")).resolve()
    if not (folder / "data").is_dir():
        pytest.skip(f"the shared test data is not at {folder}; set VOXFUSE_SHARED")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # The segmentation model stays in the user's own folder, so it is downloaded only once.
        patch.setenv("VOXFUSE_MODELS", str(model_path().parent))
        patch.setenv("VOXFUSE_SEGMENTER", open_segmenter("pyannote").name)
        patch.setenv("VOXFUSE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("VOXFUSE_STORE", str(tmp_path_factory.mktemp("store") / "speakers.db"))
        patch.setenv("VOXFUSE_DATA", str(tmp_path_factory.mktemp("data")))
        patch.delenv("VOXFUSE_SYSTEM", raising=False)
        yield


@pytest.fixture(scope="session")
def segmentation_model(_own_environment):
    if os.environ["VOXFUSE_SEGMENTER"] != "pyannote":
        pytest.skip("the segmentation model could not be downloaded; run `voxfuse systems fetch`")


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the program in this process: `cli("compare", a, b, "--json").json`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


def pytest_sessionfinish(session):
    """With VOXFUSE_NO_SKIPS set, as in CI, a skipped test fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("VOXFUSE_NO_SKIPS") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
