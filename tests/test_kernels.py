import subprocess
import sys

from numba.core.caching import CacheImpl

from voxfuse.kernels import kernel

MEASURE = """
import sys
from tests.features.vowels import sample_of, steady
from voxfuse.features.prosody import Prosody
from voxfuse.features.voice_quality import VoiceQuality
sample = sample_of(steady(120))
sample.derive(Prosody()), sample.derive(VoiceQuality())
print(sorted({"scipy.linalg", "sklearn", "matplotlib"} & set(sys.modules)))
"""


def test_a_kernel_runs_when_no_folder_can_hold_its_cache(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])

    @kernel
    def double(value):
        return 2 * value

    assert double(21) == 42
    assert double.stats.cache_path is None


def test_a_new_process_loads_the_kernels_without_slow_imports(pytestconfig):
    exec(MEASURE, {})
    command = [sys.executable, "-c", MEASURE]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.stdout == "[]\n", run.stderr
