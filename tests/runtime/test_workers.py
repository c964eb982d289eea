import os
import subprocess
import sys

from voxfuse.runtime.workers import map_in_workers

SWITCHES = ["ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"]
RUN_A_NETWORK = f"""
import os
import voxfuse
from tests.onnx_models import spread_model
from voxfuse.runtime.workers import map_in_workers

def run(model):
    assert [os.environ[name] for name in {SWITCHES}] == ["1", "1"]
    import onnxruntime
    onnxruntime.InferenceSession(model)

run(spread_model())
list(map_in_workers(run, [spread_model()] * 2, jobs=2))
"""


def test_no_library_leaves_a_device_id_or_events_here_or_in_workers(tmp_path, pytestconfig):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment = {name: value for name, value in kept.items() if name not in SWITCHES}
    environment |= dict.fromkeys(["HOME", "TMPDIR"], str(tmp_path))
    command = [sys.executable, "-c", RUN_A_NETWORK]
    subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_workers_have_one_thread_with_every_blas(monkeypatch):
    names = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
    for name in names:
        monkeypatch.setenv(name, "8")
    assert list(map_in_workers(os.getenv, names, jobs=2)) == ["1"] * 4
