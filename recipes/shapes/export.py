"""A trained network as an ONNX graph, with its weights in 8 bits."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper


def graph_of(network, shape):
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = (torch.zeros(1, 1, *shape),)
        torch.onnx.export(network, example, buffer, input_names=["occupancy"], opset_version=17, dynamo=False)
    model = onnx.load_from_string(buffer.getvalue())
    graph = model.graph
    for tensor in [tensor for tensor in graph.initializer if np.prod(tensor.dims) > 10_000]:
        weights, name = numpy_helper.to_array(tensor), tensor.name
        step = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True) / 127
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / step).astype(np.int8), f"{name}.steps"))
        graph.initializer.append(numpy_helper.from_array(step, f"{name}.step"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.float", f"{name}.step"], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [tensor.name], [f"{name}.float"], to=onnx.TensorProto.FLOAT)
        )
    return np.frombuffer(model.SerializeToString(), np.uint8)
