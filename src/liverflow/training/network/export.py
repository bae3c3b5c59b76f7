"""Turning a trained network into the arrays of a model file, and back."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import torch
from torch import Tensor

from liverflow.methods.network.inputs import CHANNELS
from liverflow.modelfile import ModelFile
from liverflow.training.network.architecture import LiverNet
from liverflow.volume import Array


class _LiverOnly(torch.nn.Module):
    def __init__(self, network: LiverNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, stacks: Tensor) -> Tensor:
        return self.network.forward(stacks)[0]


def float_graph(network: LiverNet) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            _LiverOnly(network).eval(),
            (torch.zeros(1, CHANNELS, 64, 64),),
            buffer,  # type: ignore[arg-type]
            input_names=["stacks"],
            output_names=["logits"],
            dynamic_axes={name: {2: "rows", 3: "columns"} for name in ("stacks", "logits")},
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()


def quantised_graph(graph: bytes, stacks: Iterable[Array]) -> bytes:
    """The graph in 8 bits, which runs about three times as fast. `stacks` show the range of its values."""
    from onnxruntime import quantization  # late, after `methods.network` has turned telemetry off

    feeds = ({"stacks": stack[None]} for stack in stacks)

    class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Array] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        logging.disable(logging.WARNING)  # it advises a preprocessing that the export has done
        try:
            quantization.quantize_static(
                onnx.load_from_string(graph),
                path,
                Calibration(),
                quant_format=quantization.QuantFormat.QOperator,
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # full 8-bit weights overflow on processors without VNNI
                extra_options={"CalibMovingAverage": True},
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


def model_arrays(network: LiverNet, stacks: Iterable[Array]) -> dict[str, Array]:
    """The graph to run, and the weights from which to fine-tune."""
    weights = {
        name: value.half().contiguous()
        for name, value in network.state_dict().items()
        if value.is_floating_point()
    }
    parts = {
        "graph": quantised_graph(float_graph(network), stacks),
        "weights": safetensors.torch.save(weights),
    }
    return {name: np.frombuffer(content, np.uint8) for name, content in parts.items()}


def stored_weights(model: ModelFile) -> Mapping[str, Tensor]:
    return safetensors.torch.load(model.arrays["weights"].tobytes())
