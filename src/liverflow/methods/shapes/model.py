"""Running a model of shapes: from a mask to smooth fields in patient space."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.graphs import load_graph
from liverflow.methods.shapes.sampling import ThinnedMask, upright_affine
from liverflow.modelfile import ModelFile, shipped_model_path


@dataclass(frozen=True)
class Fields:
    values: Array  # (field, right, anterior, superior), with half as many voxels along each axis as `seen`
    affine: Array
    seen: Volume  # the part of each voxel that the mask fills


class ShapeModel:
    """The mean of the networks in a model file. Its settings describe the grid that they look at."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file

    @cached_property
    def networks(self) -> list[Any]:
        return [load_graph(graph.tobytes()) for graph in self.arrays("graph")]

    def arrays(self, kind: str) -> list[Array]:
        return [array for name, array in self.file.arrays.items() if name.startswith(kind)]

    def fields(self, liver: ThinnedMask) -> Fields:
        grid: Mapping[str, Any] = self.file.settings["grid"]
        scale = (liver.volume_ml / grid["volume_ml"]) ** (1 / 3) if "volume_ml" in grid else 1.0
        shape, spacing_mm = tuple(grid["shape"]), grid["spacing_mm"] * scale
        middle_mm = liver.centre_mm + np.multiply(grid["offset_mm"], scale)
        affine = upright_affine(shape, spacing_mm, middle_mm)
        seen = liver.occupancy(shape, affine)
        outputs = [network.run(None, {"occupancy": seen[None, None]})[0][0] for network in self.networks]
        values = np.mean(outputs, axis=0)
        return Fields(
            values, upright_affine(values.shape[1:], 2 * spacing_mm, middle_mm), Volume(seen, affine)
        )


@cache
def shipped(name: str) -> ShapeModel:
    return ShapeModel(ModelFile.load(shipped_model_path(name)))
