"""Tiny ONNX models with the inputs and outputs of real speaker networks."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def spread_model(input_name="feats", frames="T", bands=80, output_name="embs", **metadata):
    """Embeds as each band's mean absolute value over time, mixed by a fixed matrix."""
    mixing = np.random.default_rng(0).standard_normal((bands, 32)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Abs", [input_name], ["size"]),
            helper.make_node("ReduceMean", ["size"], ["spread"], axes=[1], keepdims=0),
            helper.make_node("MatMul", ["spread", "mixing"], [output_name]),
        ],
        "spread",
        [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, ["B", frames, bands])],
        [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, ["B", 32])],
        [numpy_helper.from_array(mixing, "mixing")],
    )
    opset = [helper.make_opsetid("", 13)]
    model = helper.make_model(graph, opset_imports=opset, ir_version=8)
    helper.set_model_props(model, metadata)
    return model.SerializeToString()
