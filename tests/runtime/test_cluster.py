"""A real scheduler and two workers, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import voxfuse
from tests.signals import EXAMPLES
from voxfuse.runtime import cluster, workers
from voxfuse.runtime.workers import map_in_workers

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, env=ONE_THREAD, **QUIET) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"
    with dask("scheduler", "--port", 0, "--scheduler-file", file) as process:
        while not (file.exists() and file.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], process


def worker(address):
    return dask("worker", address, "--nthreads", 1, "--no-nanny")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with scheduler(tmp_path_factory.mktemp("dask")) as (address, _), worker(address):
        yield address


def test_the_scores_are_the_local_ones_when_a_worker_is_killed_halfway(address, tmp_path):
    import distributed

    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    cuts = [f"{path.name}@0.{n}-5" for path in sorted(EXAMPLES.glob("*.flac")) for n in range(6)]
    (trials := tmp_path / "list.txt").write_text("".join(f"0 john-1.flac {cut}\n" for cut in cuts))
    local = voxfuse.score_trials(trials, jobs=1, cache=False)
    with worker(address) as doomed:
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        def progress(stage, done, total):
            if done == total // 2:
                doomed.kill()

        remote = voxfuse.score_trials(trials, jobs=address, cache=False, progress=progress)
        assert doomed.wait(10) == -9
    for name, values in local.columns.items():
        np.testing.assert_allclose(remote.columns[name], values, atol=1e-5)


def test_commands_take_an_address(address, cli):
    files = [EXAMPLES / "john-1.flac", EXAMPLES / "cori-1.flac", "--no-cache", "--json"]
    assert cli("analyze", *files, "--cluster", address).json == cli("analyze", *files).json
    assert "leave it out" in cli("analyze", *files, "--cluster", address, "--jobs", 2).err


def test_a_bad_file_on_a_worker_is_named(address, cli, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    os.truncate(tmp_path / "cori-2.flac", 50_000)  # Only decoding shows it.
    run = cli("evaluate", tmp_path / "trials.txt", "--cluster", address)
    assert run.status == 2
    assert "cori-2.flac" in run.err


def test_a_worker_refuses_other_code(address, monkeypatch):
    monkeypatch.setattr(workers, "code_hash", lambda: "another")
    with pytest.raises(voxfuse.VoxfuseError, match="another version"):
        list(map_in_workers(abs, [-1], jobs=address))


def test_a_worker_refuses_a_system_whose_fingerprint_it_does_not_get(address):
    known = voxfuse.System.load().extractor
    changed = type(known)(known.matchers, known.min_speech_s)
    changed.fingerprints["spectrum"] = "0" * 16
    with pytest.raises(voxfuse.VoxfuseError, match="fingerprint"):
        list(map_in_workers(changed.pool, [[None]], jobs=address))


def test_losing_the_workers_or_the_scheduler_is_an_error_and_not_a_hang(tmp_path, monkeypatch):
    with scheduler(tmp_path) as (address, process):
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "PATIENCE_S", 0.5)
            with pytest.raises(voxfuse.VoxfuseError, match="no worker"):
                list(map_in_workers(abs, [-1], jobs=address))
        monkeypatch.setattr(cluster, "CONNECT_S", 2)
        with worker(address):
            results = map_in_workers(time.sleep, [0.2] * 30, jobs=address)
            next(results)
            process.kill()
            with pytest.raises(voxfuse.VoxfuseError, match="scheduler"):
                list(results)


def test_an_address_at_which_nothing_listens(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        run = cli("evaluate", EXAMPLES / "trials.txt", "--cluster", address)
    assert run.status == 2
    assert address in run.err


def test_a_manifest_is_enrolled_as_it_is_locally(address, cli, tmp_path):
    rows = "".join(f"{EXAMPLES / f'{name}-1.flac'},{name}\n" for name in ("linda", "cori"))
    (manifest := tmp_path / "people.csv").write_text(f"path,speaker\n{rows}")
    found = []
    for name, workers_option in {"there": ["--cluster", address], "here": ["--jobs", 1]}.items():
        store = ["--store", tmp_path / f"{name}.db", "--json"]
        assert cli("enroll", "--manifest", manifest, *workers_option, *store).status == 0
        found.append(cli("identify", EXAMPLES / "cori-2.flac", *store).json["candidates"])
    assert found[0] == found[1]
    assert found[0][0]["speaker"] == "cori"
