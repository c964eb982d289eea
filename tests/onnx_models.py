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
    return serialised(graph, **metadata)


def samples_model(length="T", **metadata):
    """Embeds as the mean absolute sample, times each of 1 to 32."""
    graph = helper.make_graph(
        [
            helper.make_node("Abs", ["samples"], ["size"]),
            helper.make_node("ReduceMean", ["size"], ["level"], axes=[1]),
            helper.make_node("Mul", ["level", "factors"], ["embedding"]),
        ],
        "level",
        [helper.make_tensor_value_info("samples", TensorProto.FLOAT, ["B", length])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["B", 32])],
        [numpy_helper.from_array(np.arange(1, 33, dtype=np.float32), "factors")],
    )
    return serialised(graph, **metadata)


def pooling_model(**attributes):
    """Embeds one band as its means over windows of four frames, with CAM++'s kind of pooling."""
    attributes |= {"kernel_shape": [4], "strides": [4], "ceil_mode": 1, "count_include_pad": 1}
    graph = helper.make_graph(
        [
            helper.make_node("Transpose", ["x"], ["bands"], perm=[0, 2, 1]),
            helper.make_node("AveragePool", ["bands"], ["embedding"], **attributes),
        ],
        "pooling",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["B", "T", 1])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["B", 1, "N"])],
    )
    return serialised(graph, framework="3d-speaker")


def serialised(graph, **metadata):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    return model.SerializeToString()
