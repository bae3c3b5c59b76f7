"""What training knows of where the liver lies (Equation 3) and of its grey levels.

All of it is kept on one grid, the map, whose origin is the liver's centroid. A placement is an affine from
the map's millimetres to a patient's.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.resampling import resample

MAP_SHAPE = (48, 40, 48)
MAP_AFFINE = np.array([[6.0, 0, 0, -162], [0, 6, 0, -117], [0, 0, 6, -156], [0, 0, 0, 1]])
MAP_POINTS_MM = np.indices(MAP_SHAPE).reshape(3, -1).T @ MAP_AFFINE[:3, :3] + MAP_AFFINE[:3, 3]
POINT_NUMBERS = np.arange(len(MAP_POINTS_MM)).reshape(MAP_SHAPE)
CELL = 4  # map voxels along the edge of a cell; each cell has its own grey-level distributions
CELLS_SHAPE = tuple(size // CELL for size in MAP_SHAPE)
CELL_OF_POINT = np.ravel_multi_index(tuple(np.indices(MAP_SHAPE).reshape(3, -1) // CELL), CELLS_SHAPE)

WHITE = 255
LIVER_GREY = 80  # where each scan's liver is brought to
BINS = 64
BIN_WIDTH = (WHITE + 1) // BINS


@dataclass(frozen=True, eq=False)
class Atlas:
    liver_map: Array  # on the map: the share of training masks that hold the point
    appearance: Array  # on the map: the mean of `muted` grey levels
    liver_greys: Array  # by bin: the paper's p
    local_liver_greys: Array  # by cell and bin
    local_other_greys: Array  # by cell and bin


def grey_bins(grey: Array) -> Array:
    return np.asarray(np.clip(grey / BIN_WIDTH, 0, BINS - 1).astype(np.intp))


def muted(grey: Array) -> Array:
    """Grey levels without the brightest, so that fluid does not rule a comparison."""
    return np.asarray(np.minimum(grey, 2 * LIVER_GREY))


def onto_map(volume: Volume, placement: Array) -> Array:
    """A volume's values at the map's points; NaN outside it. A single slice stands for every height."""
    if volume.shape[2] == 1:
        stretch = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 2e4, -1e4], [0, 0, 0, 1]])
        volume = Volume(volume.array.repeat(2, axis=2), volume.affine @ stretch)
    return resample(volume, MAP_SHAPE, placement @ MAP_AFFINE, outside=np.nan).ravel()


def from_map(values: Array, placement: Array, grid: Volume, *, outside: float | None = None) -> Array:
    """Values at the map's points, on a patient's grid."""
    placed = Volume(values.reshape(MAP_SHAPE), placement @ MAP_AFFINE)
    return resample(placed, grid.shape, grid.affine, outside=outside)
