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

from liverflow.imaging.volume import Array
from liverflow.methods.network.inputs import STACK_PLANES
from liverflow.modelfile import ModelFile
from liverflow.training.network.architecture import LiverNet


class _OneColumn(torch.nn.Module):
    def __init__(self, network: LiverNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.forward(stacks, 1)


def float_graph(network: LiverNet) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            _OneColumn(network).eval(),
            (torch.zeros(5, STACK_PLANES, 64, 96),),
            buffer,  # type: ignore[arg-type]
            input_names=["stacks"],
            output_names=["outlined", "neighbours"],
            dynamic_axes={"stacks": {0: "slices", 2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()


def quantised_graph(graph: bytes, columns: Iterable[Array]) -> bytes:
    """The graph in 8 bits, which runs about three times as fast. `columns` show the range of its values."""
    from onnxruntime import quantization  # late, after `methods.network` has turned telemetry off

    feeds = ({"stacks": stacks} for stacks in columns)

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


def model_arrays(network: LiverNet, columns: Iterable[Array]) -> dict[str, Array]:
    """The graph to run, and the weights from which to fine-tune."""
    weights = {
        name: value.half().contiguous()
        for name, value in network.state_dict().items()
        if value.is_floating_point()
    }
    parts = {
        "graph": quantised_graph(float_graph(network), columns),
        "weights": safetensors.torch.save(weights),
    }
    return {name: np.frombuffer(content, np.uint8) for name, content in parts.items()}


def stored_weights(model: ModelFile) -> Mapping[str, Tensor]:
    weights = safetensors.torch.load(model.arrays["weights"].tobytes())
    return weights if "structures" in model.settings else _from_version_1(weights)


def _from_version_1(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The same network in today's layers. Those across slices start as the identity, and need nothing."""
    first = weights["conv1.weight"].float()
    # Its outer slices join their neighbours. Its last channel is -1 where the liver's grey is unknown.
    weights["conv1.weight"] = torch.stack([first[:, :2].sum(1), first[:, 2], first[:, 3:5].sum(1)], dim=1)
    weights["bn1.running_mean"] = weights["bn1.running_mean"] + first[:, -1].sum((1, 2))
    for kind, unknown in (("weight", 0.0), ("bias", -4.0)):
        liver = weights.pop(f"liver.{kind}")
        weights[f"outlined.{kind}"] = torch.cat([liver, torch.full_like(liver, unknown)])
        del weights[f"neighbours.{kind}"]
    return weights
