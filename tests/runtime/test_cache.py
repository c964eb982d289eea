import os
import resource
import stat

import numpy as np
from hypothesis import given, strategies as st

from voxfuse.runtime.cache import AnalysisCache


def test_the_cache_is_trimmed_on_opening_unless_it_just_was(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXFUSE_CACHE", str(tmp_path))
    monkeypatch.setattr("voxfuse.runtime.cache.LIMIT_BYTES", 0)

    def survives():
        AnalysisCache(tmp_path / "analyses").put("key", arrays={"x": np.arange(3)})
        return AnalysisCache.open().get("key") is not None

    assert (survives(), survives()) == (False, True)
    os.utime(tmp_path / "analyses/trimmed", (0, 0))
    assert not survives()


@given(st.data())
def test_an_entry_with_a_flipped_bit_or_a_lost_end_is_missing(tmp_path_factory, data):
    cache = AnalysisCache(tmp_path_factory.mktemp("cache"))
    cache.put("key", arrays={"x": np.arange(40.0)})
    (path,) = cache.folder.iterdir()
    entry = bytearray(path.read_bytes())
    byte, bit = divmod(data.draw(st.integers(0, 8 * len(entry) - 1)), 8)
    entry[byte] ^= 1 << bit
    for damaged in (entry, entry[:byte]):
        path.write_bytes(damaged)
        assert cache.get("key") is None
    cache.put("key", arrays={"x": np.arange(40.0)})
    assert cache.get("key")["x"].sum() == 780
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_failed_write_leaves_nothing(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        AnalysisCache(tmp_path).put("key", arrays={"x": np.arange(1000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []


def test_clear_deletes_the_voiceprints_and_nothing_else(cli, examples, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXFUSE_CACHE", str(tmp_path))
    assert cli("cache", "clear", "--json").json["deleted"] == 0
    (trials := tmp_path / "trials.txt").write_text(
        "1 john-1.flac john-2.flac\n0 john-1.flac cori-1.flac\n"
    )
    assert cli("evaluate", trials, "--root", examples, "--jobs", 1).status == 0
    assert cli("cache", "clear", "--json").json["deleted"] > 2
    left = {path.name for path in tmp_path.rglob("*") if path.stat().st_size and path.is_file()}
    assert left == {"trials.txt"}
