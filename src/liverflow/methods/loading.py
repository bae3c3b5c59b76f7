"""From a model file to the method that runs it."""

from collections.abc import Collection
from typing import Protocol

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.modelfile import ModelFile
from liverflow.segmentation.prediction import Prediction


class Method(Protocol):
    @property
    def structures(self) -> Collection[str]:
        """What it can find besides the liver."""

    def predict(self, scan: Volume, structures: Collection[str] = ()) -> Prediction: ...


def method_for(model: ModelFile, *, threads: int | None) -> Method:
    """The method that runs `model`. Each is imported here, as each has a slow import of its own."""
    if model.provenance.method == "network":
        from liverflow.methods.network.method import Network

        return Network(model, threads=threads)
    if model.provenance.method == "waterflow":
        from liverflow.methods.waterflow import WaterFlow

        return WaterFlow(model, threads=threads)
    raise InputError(f"the model is for an unknown method, {model.provenance.method!r}")
