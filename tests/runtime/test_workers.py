import os
import signal
import subprocess
import sys

import pytest

from voxfuse.runtime.workers import map_in_workers

SWITCHES = ["ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"]
COMPARE = f"""
import os
from functools import partial
import voxfuse
from voxfuse.runtime.workers import map_in_workers

for jobs in (1, 2):
    assert list(map_in_workers(os.getenv, {SWITCHES}, jobs=jobs)) == ["1", "1"]
    compare = partial(voxfuse.compare, "examples/john-1.flac@0-2")
    list(map_in_workers(compare, ["examples/john-2.flac@0-2"] * 2, jobs=jobs))
"""


def test_no_library_leaves_a_device_id_or_events_here_or_in_workers(tmp_path, pytestconfig):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment = {name: value for name, value in kept.items() if name not in SWITCHES}
    environment |= dict.fromkeys(["HOME", "TMPDIR"], str(tmp_path))
    command = [sys.executable, "-c", COMPARE]
    subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_workers_have_one_thread_with_every_blas(monkeypatch):
    names = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
    for name in names:
        monkeypatch.setenv(name, "8")
    assert list(map_in_workers(os.getenv, names, jobs=2)) == ["1"] * 4


BUSY = """
from voxfuse.runtime.workers import map_in_workers

work = "import os, time; os.write(1, b'%d\\\\n' % os.getpid()); time.sleep(100)"
list(map_in_workers(exec, [work] * 2, jobs=2))
"""


@pytest.mark.parametrize("kill", [subprocess.Popen.terminate, subprocess.Popen.kill])
def test_busy_workers_end_with_their_parent(kill):
    with subprocess.Popen([sys.executable, "-c", BUSY], stdout=subprocess.PIPE) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        kill(parent)
        try:
            parent.communicate(timeout=30)  # The output closes when its last writer has ended.
        except subprocess.TimeoutExpired:
            for worker in workers:
                os.kill(worker, signal.SIGTERM)
            pytest.fail("the workers outlived their parent")
