import numpy as np
import onnx
import pytest

from tests.onnx_models import pooling_model
from voxfuse.errors import InputError
from voxfuse.inference import with_portable_pooling
from voxfuse.models.onnx_network import OnnxNetwork


@pytest.mark.parametrize(
    ("attributes", "means"),
    [
        ({"pads": [0, 0]}, [1, 1, 1]),
        ({"pads": [1, 1]}, [0.75, 1, 0.75]),
        ({"auto_pad": "SAME_UPPER"}, [0.75, 1, 0.75]),
    ],
)
def test_a_window_counts_padding_but_not_what_lies_past_the_end(attributes, means):
    network = OnnxNetwork(pooling_model(**attributes), name="m")
    assert network.embed(np.ones((10, 1))).tolist() == means


def test_nothing_else_in_the_model_changes():
    expected = onnx.load_from_string(model := pooling_model(pads=[0, 0]))
    (counted,) = (a for a in expected.graph.node[1].attribute if a.name == "count_include_pad")
    counted.i = 0
    assert onnx.load_from_string(with_portable_pooling(model)) == expected


def test_a_model_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="m: not a usable ONNX model"):
        OnnxNetwork(pooling_model()[:-60], name="m")
