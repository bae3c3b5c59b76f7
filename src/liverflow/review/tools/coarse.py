"""A coarser copy of the scan's grid, on which a tool answers at once."""

from __future__ import annotations

import math

import numpy as np

from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Mask


def around(point: Array, reach: Array | int, shape: tuple[int, ...]) -> Box:
    """The box that reaches `reach` voxels from `point`, inside the grid."""
    return between(point - reach, point + reach, shape)


def between(first: Array, last: Array, shape: tuple[int, ...]) -> Box:
    """The box from one corner voxel to the other, inside the grid."""
    starts, stops = np.clip([np.floor(first), np.ceil(last) + 1], 0, shape).astype(int).tolist()
    return tuple(map(slice, starts, stops))


def corner(box: Box) -> Array:
    return np.array([side.start for side in box])


def within(outer: Box, inner: Box) -> Box:
    """`inner`, which counts from the corner of `outer`, on the whole grid."""
    return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))


class CoarseGrid:
    """Cells of about `step_mm` over the same field. An axis with larger voxels keeps them."""

    def __init__(self, fine_shape: tuple[int, ...], fine_spacing_mm: Array, step_mm: float) -> None:
        self.fine_shape = fine_shape
        cells = np.rint(fine_shape * np.minimum(fine_spacing_mm / step_mm, 1)).clip(1)
        self.shape = tuple(cells.astype(int).tolist())
        self.voxels_a_cell = fine_shape / cells
        self.spacing_mm = fine_spacing_mm * self.voxels_a_cell
        self._down = [_weights(*sizes) for sizes in zip(fine_shape, self.shape, strict=True)]
        self._up = [_weights(*sizes) for sizes in zip(self.shape, fine_shape, strict=True)]

    def cell_of(self, voxel: Array) -> Array:
        return np.asarray((voxel + 0.5) // self.voxels_a_cell, int)

    def down(self, array: Array) -> Array:
        return _product(array, self._down)

    def shares(self, mask: Mask) -> Array:
        """How much of each cell the mask fills."""
        box = bounding_box(mask)
        return _product(mask[box], [weights[side] for weights, side in zip(self._down, box, strict=True)])

    def up(self, cells: Array, box: Box) -> tuple[Box, Array]:
        """The voxels of the cells in `box`, and their interpolated values."""
        ends = np.array([(side.start, side.stop) for side in box]).T * self.voxels_a_cell
        fine = between(np.rint(ends[0]), np.rint(ends[1]) - 1, self.fine_shape)
        parts = [weights[a, b] for weights, a, b in zip(self._up, box, fine, strict=True)]
        return fine, _product(cells, [part / part.sum(axis=0) for part in parts])


def _weights(old_size: int, new_size: int) -> Array:
    """Linear interpolation, widened to an average where the new samples are fewer."""
    ratio = old_size / new_size
    centres = (np.arange(new_size) + 0.5) * ratio - 0.5
    weights = np.maximum(1 - np.abs(np.arange(old_size)[:, None] - centres) / max(0.8 * ratio, 1), 0)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def _product(array: Array, matrices: list[Array]) -> Array:
    """With the first axis fastest in memory, as the masks are. Slice by slice, which spares a large copy."""
    across, down, through = matrices
    slices = array.T
    enlarges = math.prod(matrix.shape[1] for matrix in matrices) > array.size
    if enlarges:  # the slices are mixed while they are small
        slices = np.tensordot(through, slices.astype(np.float32), (0, 0))
    planes = np.empty((len(slices), down.shape[1], across.shape[1]), np.float32)
    for plane, values in zip(planes, slices, strict=True):
        np.matmul(down.T @ values.astype(np.float32, order="C"), across, out=plane)
    return (planes if enlarges else np.tensordot(through, planes, (0, 0))).T
