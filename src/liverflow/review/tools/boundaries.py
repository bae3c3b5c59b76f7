"""Moving a boundary between segments, so that it runs through a point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
from scipy import ndimage

from liverflow.errors import InputError
from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Mask
from liverflow.review.tools.coarse import CoarseGrid, corner

STEP_MM = 3.0
REACH_MM = 50.0  # the boundary bends over about this distance
SAME_PIN_MM = 25.0  # a pin this near a new one gives way to it
# The segments on either side. Each boundary moves as one sheet, and leaves the others where they are.
BOUNDARIES = {
    "middle hepatic vein": ((5, 6, 7, 8), (2, 3, 4)),
    "right hepatic vein": ((6, 7), (5, 8)),
    "umbilical fissure": ((4,), (2, 3)),
    "right portal vein": ((5, 6), (7, 8)),
    "left hepatic vein": ((2,), (3,)),
    "caudate lobe": ((1,), (2, 3, 4, 5, 6, 7, 8)),
}


@dataclass(frozen=True)
class Pin:
    """A point that a boundary has been moved onto, and stays on when it is moved elsewhere."""

    boundary: str
    voxel: tuple[float, ...]


def nearest_labels(labels: Array, spacing_mm: Array) -> Array:
    """For each voxel, a label that lies about the nearest to it."""
    steps = np.rint(STEP_MM / spacing_mm).clip(1).astype(int)
    if not labels[:: steps[0], :: steps[1], :: steps[2]].any():
        steps[:] = 1
    sample = labels[:: steps[0], :: steps[1], :: steps[2]]
    nearest = sample[tuple(ndimage.distance_transform_edt(sample == 0, spacing_mm * steps, False, True))].T
    for axis, (size, step) in enumerate(zip(labels.shape, steps, strict=True)):
        nearest = nearest.take(np.rint(np.arange(size) / step).astype(int), 2 - axis, mode="clip")
    return np.asarray(nearest.T)  # the first axis is fastest, as in the layers


class Boundary:
    """The one whose line lies nearest to `voxel`, in the slice across `axis` that the reviewer sees."""

    def __init__(self, segments: Array, spacing_mm: Array, voxel: Array, axis: int) -> None:
        self._box = bounding_box(segments != 0)
        self._labels, self._spacing_mm = segments[self._box].copy(order="F"), spacing_mm
        self.name = _nearest_name(segments, spacing_mm, voxel, axis)
        self._sides = [_among(self._labels, side) for side in BOUNDARIES[self.name]]
        self._nearest = [nearest_labels(self._labels * side, spacing_mm) for side in self._sides]
        # Millimetres into the first side. The sheet is continued past the liver's edge.
        self._grid = grid = CoarseGrid(self._labels.shape, spacing_mm, STEP_MM)
        continued = nearest_labels(self._labels * (self._sides[0] | self._sides[1]), spacing_mm)
        first = grid.shares(_among(continued, BOUNDARIES[self.name][0])) > 0.5
        depths_mm = [ndimage.distance_transform_edt(side, grid.spacing_mm) for side in (first, ~first)]
        # A distance ends at the centre of the first cell beyond the sheet.
        self._depth_mm = self._enlarged(depths_mm[0] - depths_mm[1] - STEP_MM * (first - 0.5))

    def _enlarged(self, cells: Array) -> Array:
        return self._grid.up(cells, tuple(slice(0, size) for size in self._grid.shape))[1]

    def through(self, voxel: Array, pins: Sequence[Pin]) -> tuple[Box, Array]:
        """The segments in a box, once the boundary runs through `voxel`. `pins` are the earlier ones."""
        points = [voxel]
        for pin in reversed(pins):
            apart_mm = np.linalg.norm((np.array(points) - pin.voxel) * self._spacing_mm, axis=1)
            if pin.boundary == self.name and apart_mm.min() > SAME_PIN_MM:
                points.append(np.array(pin.voxel))
        places = np.array(points) - corner(self._box)
        depths_mm = ndimage.map_coordinates(self._depth_mm, places.T, order=1, mode="nearest")
        depths_mm[1:] = 0
        places_mm = places * self._spacing_mm
        weights = np.linalg.solve(
            _bell(places_mm[:, None] - places_mm) + 1e-3 * np.eye(len(places)), depths_mm
        )
        cells = (np.moveaxis(np.indices(self._grid.shape), 0, -1) + 0.5) * self._grid.voxels_a_cell - 0.5
        shift_mm = sum(
            weight * _bell(cells * self._spacing_mm - at)
            for weight, at in zip(weights, places_mm, strict=True)
        )
        shift_mm = self._enlarged(np.asarray(shift_mm))
        labels = self._labels.copy(order="F")
        for side, other, sign in zip(self._sides, self._nearest[::-1], (1, -1), strict=True):
            crosses = side & (sign * shift_mm > np.maximum(sign * self._depth_mm, 0.5))
            np.copyto(labels, other, where=crosses)
        return self._box, labels


def _nearest_name(segments: Array, spacing_mm: Array, voxel: Array, axis: int) -> str:
    plane = segments[(slice(None),) * axis + (round(voxel[axis]),)]
    point, pixel_mm = np.delete(voxel, axis), np.delete(spacing_mm, axis)
    distances_mm = {}
    for name, sides in BOUNDARIES.items():
        first, second = (_among(plane, side) for side in sides)
        touching = first & ndimage.binary_dilation(second) | second & ndimage.binary_dilation(first)
        if len(line := np.argwhere(touching)):
            distances_mm[name] = np.linalg.norm((line - point) * pixel_mm, axis=1).min()
    if not distances_mm:
        raise InputError("No boundary between segments runs through this slice.")
    return min(distances_mm, key=distances_mm.__getitem__)


def _among(labels: Array, segments: Sequence[int]) -> Mask:
    """Unlike `np.isin`, it keeps the order of memory."""
    return np.asarray(reduce(or_, (labels == number for number in segments)))


def _bell(offsets_mm: Array) -> Array:
    return np.asarray(np.exp(-(offsets_mm**2).sum(axis=-1) / (2 * REACH_MM**2)))
