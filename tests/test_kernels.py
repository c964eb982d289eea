import importlib
import json
import resource
import subprocess
import sys

import numba
import numpy as np
import pytest
from cold_starts import compare_in_threads
from numba.core import event

HELPER = """
from voxfuse.kernels import kernel

@kernel
def twice(value):
    return value + value
"""
LOOPS = """
import numpy as np
from kernel_helper import twice
from voxfuse.kernels import kernel

@kernel
def doubled(values):
    out = np.empty_like(values)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            out[row, column] = twice(values[row, column])
    return out
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kernel_helper.py").write_text(HELPER)
    (tmp_path / "kernel_loops.py").write_text(LOOPS)
    return tmp_path


def start(dtype=float, factor=2, order="C"):
    """Load the kernels as a new process would, and return whether a call had to compile."""
    values = np.arange(6).reshape(2, 3).astype(dtype, order)
    try:
        with event.install_recorder("numba:compile") as compilations:
            doubled = importlib.import_module("kernel_loops").doubled(values)
    finally:
        del sys.modules["kernel_loops"], sys.modules["kernel_helper"]
    assert np.array_equal(doubled, factor * values)
    return bool(compilations.buffer)


@pytest.fixture
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def start_with(free_bytes, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, limits[1]))
        try:
            return start(**options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return start_with


def test_a_kernel_is_compiled_once_for_each_type_in_any_order_of_memory(folder):
    starts = start(), start(order="F"), start(np.int32), start(np.int32), start()
    assert starts == (True, False, True, False, False)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("kernel_loops.py", "= twice", "= 2 * twice"), ("kernel_helper.py", "+ value", "* 4")],
)
def test_an_edit_renews_the_kernels_that_it_reaches(folder, file, old, new):
    start()
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    assert [start(factor=4), start(factor=4)] == [True, False]


def flipped(content):
    middle = len(content) // 4
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.parametrize("damage", [lambda _: b"", flipped], ids=["emptied", "flipped"])
def test_a_damaged_cache_is_replaced(folder, suffix, damage):
    start()
    (file,) = folder.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [True, False]


def test_a_read_only_installation_uses_the_users_cache(folder):
    (folder / "__pycache__").touch()
    assert [start(), start()] == [True, False]
    assert list((folder / "cache").rglob("*.nbc"))


def test_a_kernel_runs_without_any_writable_folder(folder):
    (folder / "__pycache__").touch()
    (folder / "cache").touch()
    assert [start(), start()] == [True, True]


@pytest.mark.parametrize("free_bytes", [0, 4000], ids=["nothing fits", "only the index fits"])
def test_a_full_disk_leaves_no_outdated_code_behind(folder, full_disk, free_bytes):
    start()
    (folder / "kernel_loops.py").write_text(LOOPS.replace("= twice", "= 2 * twice"))
    assert [full_disk(free_bytes, factor=4), start(factor=4), start(factor=4)] == [
        True,
        True,
        False,
    ]


def test_threads_that_make_their_first_comparison_together_agree(cli, examples):
    alone = cli("compare", examples / "john-1.flac", examples / "john-2.flac", "--json").json
    assert compare_in_threads() == [pytest.approx(alone["log10_lr"])] * 4


def imported_by(*arguments):
    program = "import atexit, json, sys\n"
    program += "atexit.register(lambda: print(json.dumps([*sys.modules]), file=sys.stderr))\n"
    program += "from voxfuse.cli.app import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, check=True
    )
    return set(json.loads(run.stderr.splitlines()[-1]))


def test_a_plain_compare_imports_no_heavy_library_but_numba(examples):
    imported = imported_by("compare", examples / "john-1.flac", examples / "john-2.flac")
    assert {"onnxruntime", "numba"} <= imported
    assert not imported & {"scipy.signal", "sklearn", "matplotlib", "sqlalchemy", "jinja2"}


def test_the_store_imports_no_heavy_library_but_its_own(cli, examples, tmp_path):
    store = f"--store={tmp_path / 's.db'}"
    cli("enroll", "john", examples / "john-1.flac", store)
    listing = imported_by("speakers", "list", store)
    assert listing & {"sqlalchemy", "scipy", "numba", "alembic"} == {"sqlalchemy"}
    assert "scipy.optimize" not in imported_by("identify", examples / "john-2.flac", store)


def test_the_network_alone_needs_no_numba(examples, tmp_path):
    program = "import sys, voxfuse\n"
    program += "voxfuse.System.load().extractor.extract(sys.argv[1], cues=['neural'])\n"
    program += "print('onnxruntime' in sys.modules, 'numba' in sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", program, examples / "john-1.flac"])
    assert out.split() == [b"True", b"False"]
    assert "numba" not in imported_by(
        "embed", examples / "john-1.flac", "--out", tmp_path / "e.npz"
    )
