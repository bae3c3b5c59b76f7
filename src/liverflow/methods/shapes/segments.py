"""Dividing a liver's mask into Couinaud's eight segments, by its shape alone."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from liverflow.imaging.grid import Orientation, memory_order, to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.methods.shapes.model import Fields, ShapeModel, shipped
from liverflow.methods.shapes.sampling import ThinnedMask, interpolation, lattice_along, regridded

_STEP_MM = 2.5
_MOST_PLACES = 2_000_000  # on a finer grid, neighbouring voxels share a label


def divide(mask: Volume, model: ShapeModel | None = None) -> Array:
    """1 to 8 in each voxel of the mask, and 0 elsewhere. The cost goes with the array, so crop it first."""
    liver = ThinnedMask.of(mask, _STEP_MM) or ThinnedMask.of(mask, 0)
    if liver is None:
        return np.zeros(mask.shape, np.uint8)
    upright = to_ras(mask)
    steps = np.ones(3, int)
    while np.prod(upright.shape / steps) > _MOST_PLACES:
        steps[np.argmin(steps * upright.spacing_mm)] += 1
    labels = _strongest((model or shipped("segments")).fields(liver), upright, steps)

    # Enlarged in the order of the mask's memory, fastest axis first, which is several times as quick.
    orientation = Orientation.of(mask.affine)
    order = memory_order(mask.array)
    labels = np.ascontiguousarray(orientation.undo(labels).transpose(order))
    for place in (2, 1, 0):
        axis = orientation.axes.index(order[place])
        blocks = np.arange(upright.shape[axis]) // steps[axis]
        labels = labels.take(blocks[-1] - blocks[::-1] if axis in orientation.flipped else blocks, axis=place)
    labels *= mask.array.transpose(order).astype(bool, copy=False)
    return labels.transpose(np.argsort(order))


def _strongest(fields: Fields, grid: Volume, steps: Array) -> Array:
    """The highest field's number in the middle of each block of `steps` voxels of a grid in RAS order."""
    shape = fields.values.shape[1:]
    lattice = lattice_along(grid.affine, shape, fields.affine)
    values = regridded(fields.values, fields.affine, lattice)
    to_lattice = np.linalg.solve(lattice, grid.affine)
    weights = []
    for axis, step in enumerate(steps):
        middles = np.arange(0, grid.shape[axis], step) + (step - 1) / 2
        weights.append(interpolation(middles * to_lattice[axis, axis] + to_lattice[axis, 3], shape[axis]))
    # Positive floats sort as their bits do. With a field's number in the last three, a maximum finds it,
    # at a tenth of the cost of argmax.
    planes = np.tensordot(weights[0], values - values.min() + 1, (1, 1))
    numbers = np.arange(8, dtype=np.int32)[:, None, None]
    labels = np.empty([len(along) for along in weights], np.uint8)
    for index, plane in enumerate(planes):
        bits = (weights[1] @ plane @ weights[2].T).view(np.int32)
        bits &= ~7
        bits |= numbers
        labels[index] = (bits.max(axis=0) & 7) + 1
    return labels


def margin_percent(segments: Iterable[int], errors: Iterable[Array] | None = None) -> float:
    """Half the width of the 90 % interval for the share of these segments together, in points.

    `errors` holds a table for each source of label maps: a row for each map that the network had not seen,
    and the error of each segment's share. The sources' readers differ, so the margin is the wider of theirs.
    """
    errors = errors or shipped("segments").arrays("errors")
    columns = [number - 1 for number in segments]
    sizes = [np.sort(np.abs(table[:, columns].sum(axis=1))) for table in errors]
    return max(float(size[int(0.9 * len(size))]) for size in sizes)
