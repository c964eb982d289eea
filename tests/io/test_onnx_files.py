"""CI runs this folder on the oldest onnxruntime too, where the `onnx` package is absent."""

from pathlib import Path

import numpy as np

from voxfuse.inference import open_session

POOLING = Path(__file__).parents[1] / "data/pooling.onnx"
"""What `pooling_model` in onnx_models.py returns: means over windows of four frames."""


def test_a_last_window_that_is_cut_short_gives_the_mean_of_its_frames():
    session = open_session(POOLING.read_bytes(), name=POOLING)
    (means,) = session.run(None, {"x": np.arange(10, dtype=np.float32).reshape(1, 10, 1)})
    assert means.ravel().tolist() == [1.5, 5.5, 8.5]
