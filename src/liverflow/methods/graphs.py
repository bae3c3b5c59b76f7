"""Loading a graph into ONNX Runtime, on one thread and without telemetry."""

import os
import sys

from liverflow.errors import InputError, LiverflowError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

try:
    import onnxruntime
except ImportError as error:
    if sys.platform != "win32" or "DLL load failed" not in str(error):
        raise
    raise LiverflowError(
        "Microsoft's Visual C++ runtime is missing or too old. "
        "Install it from https://aka.ms/vs/17/release/vc_redist.x64.exe, and try again."
    ) from error


def load_graph(graph: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # with threads of its own, it hangs a forked child that frees it
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower root
        raise InputError("the model file holds a network that cannot be loaded") from error
