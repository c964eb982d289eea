import resource
import runpy

import numba
import pytest
from numba.core import event

SOURCE = """
from voxfuse.kernels import kernel

@kernel
def add(one, other):
    return one + other

@kernel
def double(value):
    if value < 0:
        raise ValueError("negative")
    return add(value, value)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load the kernels as a new process would, and return whether a call had to compile."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "loops.py").write_text(SOURCE)

    def run(value=21):
        double = runpy.run_path(str(tmp_path / "loops.py"), run_name=__name__)["double"]
        with event.install_recorder("numba:compile") as compilations:
            assert double(value) == 2 * value
        return bool(compilations.buffer)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"damaged"])
def test_a_damaged_cache_is_passed_over_and_then_filled_again(start, tmp_path, suffix, content):
    assert [start(), start()] == [True, False]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(content)
    assert [start(), start(), start()] == [True, True, False]


def test_a_kernel_runs_on_a_full_disk(start, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        start()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file()] == []


def test_a_kernel_without_a_file_to_cache_beside_runs():
    names = {}
    exec(SOURCE, names)
    assert names["double"](21) == 42


def test_a_kernels_own_error_is_raised(start):
    with pytest.raises(ValueError, match="negative"):
        start(-1)
