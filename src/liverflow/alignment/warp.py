"""A smooth mapping between the places of two scans. Points are columns of RAS millimetres."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box, box_around, carried, corners_mm, transformed
from liverflow.imaging.volume import Array, Volume

BUMP_MM = 36.0  # the standard deviation of each bump
LEVER_MM = 100.0  # the linear weights are displacements at this distance from the centre
LINEAR_WEIGHTS = 4  # the shift and the linear part come before the bumps
_TURNS_WITHIN_MM = 130.0
_NODE_MM = 14.0  # the warp is so smooth that it is linear between nodes this far apart
_INVERTING_STEPS, _INVERTED_WITHIN_MM = 20, 0.02
_BULGE_MM = 10.0  # how far the side of a warped box may lie beyond its corners


@dataclass(frozen=True, eq=False)
class Warp:
    """A shift, a linear part for rotation and stretch, and Gaussian bumps in the liver.

    Away from the liver only the shift is left: the other organs rise and fall with it, but do not turn.
    """

    centre_mm: Array  # of the liver in the first scan
    bumps_mm: Array  # the centres of the bumps, as columns
    weights_mm: Array  # a column for each row of `basis`
    is_reversed: bool = False

    @classmethod
    def shift(cls, by_mm: Array | tuple[float, float, float] = (0, 0, 0)) -> Warp:
        return cls(np.zeros(3), np.zeros((3, 0)), np.column_stack([by_mm, np.zeros((3, 3))]))

    def reversed(self) -> Warp:
        return replace(self, is_reversed=not self.is_reversed)

    def forward(self, points_mm: Array) -> Array:
        """Where points of the first scan lie in the second."""
        if not self.is_reversed:
            return np.asarray(points_mm + self.weights_mm @ self.basis(points_mm))
        found_mm = points_mm - self.weights_mm[:, :1]
        for _ in range(_INVERTING_STEPS):
            before_mm, found_mm = found_mm, points_mm - self.weights_mm @ self.basis(found_mm)
            if np.abs(found_mm - before_mm).max(initial=0) < _INVERTED_WITHIN_MM:
                break
        return np.asarray(found_mm)

    def backward(self, points_mm: Array) -> Array:
        return self.reversed().forward(points_mm)

    def basis(self, points_mm: Array) -> Array:
        """A row for the shift, three for the linear part, and one for each bump."""
        points = (points_mm - self.centre_mm[:, None]).astype(np.float32)
        bumps = (self.bumps_mm - self.centre_mm[:, None]).astype(np.float32)
        radii_mm2 = np.square(points).sum(axis=0)
        fading = 1 / np.sqrt(1 + (radii_mm2 / _TURNS_WITHIN_MM**2) ** 3)
        distances_mm2 = radii_mm2 + np.square(bumps).sum(axis=0)[:, None] - 2 * bumps.T @ points
        heights = np.exp(-np.minimum(distances_mm2 / (2 * BUMP_MM**2), 30))
        return np.vstack([np.ones_like(fading), points * fading / LEVER_MM, heights])

    def carry(self, labels: Volume, onto: Volume) -> Array:
        """Labels that lie in the first scan, perhaps cropped, on the whole grid of the second."""
        box, cropped = self.carry_cropped(labels, onto)
        whole = np.zeros(onto.shape, labels.array.dtype, order="F")
        whole[box] = cropped
        return whole

    def carry_cropped(self, labels: Volume, onto: Volume) -> tuple[Box, Array]:
        """As `carry`: a box of the second grid, and for each voxel in it the label under its centre."""
        if not self.weights_mm[:, 1:].any():
            affine = labels.affine.copy()
            affine[:3, 3:] = self.forward(affine[:3, 3:])
            return carried(Volume(labels.array, affine), onto)
        margin_mm = _BULGE_MM + labels.spacing_mm.max()
        box = box_around(self.forward(corners_mm(labels)[:3]), onto, margin_mm)
        return box, self._sampled(labels, onto, box, 0, "grid-constant")

    def resample(self, image: Volume, onto: Volume, *, order: int = 1, mode: str = "grid-constant") -> Volume:
        """An image of the first scan on the grid of the second. `order` and `mode` are scipy's."""
        whole = tuple(slice(0, size) for size in onto.shape)
        return Volume(self._sampled(image, onto, whole, order, mode), onto.affine, image.source)

    def _sampled(self, image: Volume, onto: Volume, box: Box, order: int, mode: str) -> Array:
        shape = [side.stop - side.start for side in box]
        sampled = np.zeros(shape, image.array.dtype, order="F")
        if not sampled.size:
            return sampled
        nodes = [
            np.linspace(side.start, side.stop - 1, min(size, int(size * step_mm / _NODE_MM) + 2))
            for side, size, step_mm in zip(box, shape, onto.spacing_mm, strict=True)
        ]
        lattice = np.array(np.meshgrid(*nodes, indexing="ij"))
        sources_mm = self.backward(transformed(onto.affine, lattice.reshape(3, -1)))
        indices = transformed(np.linalg.inv(image.affine), sources_mm).reshape(lattice.shape)
        along_i, along_j, along_k = map(_linear_weights, nodes, box)
        for k, weights in enumerate(along_k):  # a slice at a time, to keep memory small
            plane = along_i @ (indices @ weights) @ along_j.T
            sampled[..., k] = ndimage.map_coordinates(image.array, plane, order=order, mode=mode)
        return sampled


def _linear_weights(nodes: Array, side: slice) -> Array:
    """A row for each voxel, and a column for each node."""
    voxels = np.arange(side.start, side.stop)
    return np.column_stack([np.interp(voxels, nodes, unit) for unit in np.eye(len(nodes))])
