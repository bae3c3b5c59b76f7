"""The ways to find a liver. A method knows nothing of files."""

from typing import Protocol

from liverflow.errors import InputError
from liverflow.modelfile import ModelFile
from liverflow.segmentation import Prediction
from liverflow.volume import Volume


class Method(Protocol):
    def predict(self, scan: Volume) -> Prediction: ...


def method_for(model: ModelFile, *, threads: int | None) -> Method:
    """The method that runs `model`. Each is imported here, as each has a slow import of its own."""
    if model.provenance.method == "network":
        from liverflow.methods.network import Network

        return Network(model, threads=threads)
    if model.provenance.method == "waterflow":
        from liverflow.methods.waterflow import WaterFlow

        return WaterFlow(model, threads=threads)
    raise InputError(f"the model is for an unknown method, {model.provenance.method!r}")
