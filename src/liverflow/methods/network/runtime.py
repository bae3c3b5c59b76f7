"""Running the network with ONNX Runtime."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from liverflow.errors import InputError
from liverflow.methods.network.inputs import normalise
from liverflow.methods.network.slicing import Lattice, Slicer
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

    def logits(self, slicer: Slicer, lattice: Lattice) -> Array:
        """The liver's log odds on the lattice."""
        planes, mixing = slicer.planes(lattice)

        def label(weights: Array) -> Array:
            used = np.flatnonzero(weights.any(axis=0))
            stack = normalise(np.tensordot(weights[:, used], planes[used], 1)[None])
            return np.asarray(self._session.run(None, {"stacks": stack})[0][0, 0])

        with ThreadPoolExecutor(self._threads) as pool:
            logits = np.clip(np.stack(list(pool.map(label, mixing))), -LOGIT_LIMIT, LOGIT_LIMIT)
        logits[:, ~slicer.voxels.covers(1, lattice.positions_mm(1))] = -LOGIT_LIMIT
        logits[:, :, ~slicer.voxels.covers(2, lattice.positions_mm(2))] = -LOGIT_LIMIT
        return logits
