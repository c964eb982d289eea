"""The guides whose commands need made-up inputs, a download or a cluster."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.guides import code_blocks, follow
from tests.open_corpora import hosting, librispeech
from tests.score_tables import gaussian_trials
from tests.signals import EXAMPLES
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.score_files import read_scores, write_scores


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_getting_corpora(cli, tmp_path):
    with hosting(tmp_path / "data") as host:
        for part, reader in (("dev-other", "116"), ("dev-clean", "84")):
            files = librispeech(part, [(reader, "F", "12", "GO ON", b"")])
            archive = host.offer(f"librispeech-{part}", files)
        Path("dev-clean.tar.gz").write_bytes(archive)
        follow("docs/data.md", cli, only="voxfuse data")
        assert read_corpus("librispeech-dev").speakers == ("84", "116")


def test_fusing_scores(cli):
    for seed, name in enumerate(("dev.csv", "test.csv")):
        write_scores(name, gaussian_trials({"voice": 2, "face": 2}, trials=600, seed=seed))
    follow("docs/fusion.md", cli)
    names = {}
    exec(*code_blocks("docs/fusion.md", "python"), names)
    assert len(names["fused"]) == len(read_scores("fused.csv")) == 600


def test_a_cluster(cli):
    """The scheduler takes a free port, which replaces the page's port in the later commands."""
    found = Path("scheduler.json")

    def with_address(words):
        address = json.loads(found.read_text())["address"]
        return [address if word.startswith("tcp://") else word for word in words]

    def start(words):
        words = [*words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = running.enter_context(subprocess.Popen([sys.executable, "-m", *words]))
        running.callback(process.kill)
        return process

    def scheduler(words):
        process = start([*words, "--port", "0", "--scheduler-file", found])
        while not (found.exists() and found.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.1)

    runners = {
        "dask scheduler": scheduler,
        "dask worker": lambda words: start([*with_address(words), "--no-nanny"]),
        "voxfuse": lambda words: cli(*with_address(words)[1:], "--json"),
    }
    with ExitStack() as running:
        *_, run = follow("docs/speed.md", cli, runners=runners)
    assert run.json["eer"] == cli("evaluate", "examples/trials.txt", "--json").json["eer"]
