import os

import numpy as np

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
