"""Loading a graph into ONNX Runtime, on one thread and without telemetry."""

import os

from liverflow.errors import InputError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import onnxruntime


def load_graph(graph: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower root
        raise InputError("the model file holds a network that cannot be loaded") from error
