"""Running the network with ONNX Runtime."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from liverflow.errors import InputError
from liverflow.methods.network.inputs import network_input
from liverflow.methods.network.slicing import Slices
from liverflow.volume import Array

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import onnxruntime

LOGIT_LIMIT = 6.0


class Runtime:
    """Each thread takes whole stacks, which keeps them in its cache and the result the same for any count."""

    def __init__(self, graph: bytes, threads: int) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no narrower root
            raise InputError("the model file holds a network that cannot be loaded") from error
        self._threads = threads

    def logits(self, slices: Slices, liver_grey: float | None = None) -> Array:
        """The liver's log odds in the middle slice of each stack."""

        def label(index: int) -> Array:
            channels = network_input(slices.stack(index), liver_grey)
            return np.asarray(self._session.run(None, {"stacks": channels[None]})[0][0, 0])

        with ThreadPoolExecutor(self._threads) as pool:
            logits = np.stack(list(pool.map(label, range(len(slices.mixing)))))
        return np.where(slices.imaged, np.clip(logits, -LOGIT_LIMIT, LOGIT_LIMIT), -LOGIT_LIMIT)
