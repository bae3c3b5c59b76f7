"""Moving between a mask's own grid and the small upright grid that a model of shapes sees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import bounding_box, crop, resample, to_ras
from liverflow.imaging.volume import Array, Volume

_STRAIGHT = 0.01  # axes that lean by less than this, in radians, count as upright


@dataclass(frozen=True)
class ThinnedMask:
    """A mask that is not empty, cropped, in RAS order and thinned out, with its size and place."""

    voxels: Volume  # 0 and 1, as float32
    volume_ml: float
    centre_mm: Array

    @classmethod
    def of(cls, mask: Volume, step_mm: float) -> ThinnedMask | None:
        """Keeps voxels up to `step_mm` apart, so that the cost is the same on any grid. None for a speck."""
        mask = to_ras(mask)
        steps = np.maximum(step_mm // mask.spacing_mm, 1).astype(int)
        kept = mask.array[:: steps[0], :: steps[1], :: steps[2]].astype(bool, order="K")
        thinned = crop(Volume(kept, mask.affine * [*steps, 1]), bounding_box(kept))
        if not thinned.array.size:
            return None
        voxels = Volume(thinned.array.astype(np.float32, order="C"), thinned.affine)
        return cls(voxels, float(voxels.array.sum()) * voxels.voxel_ml, centre_mm(voxels))

    def occupancy(self, shape: tuple[int, ...], affine: Array) -> Array:
        """The part of each voxel of an upright grid that the mask fills."""
        lattice = lattice_along(self.voxels.affine, shape, affine)
        to_mask = np.linalg.solve(self.voxels.affine, lattice)
        weights = []
        for axis in range(3):
            # A tent as wide as the coarser grid averages thin slices and interpolates thick ones.
            width = max(to_mask[axis, axis], 1.0)
            places = np.arange(shape[axis]) * to_mask[axis, axis] + to_mask[axis, 3]
            whole = tent(places % 1, np.arange(-np.ceil(width), np.ceil(width) + 1), width).sum(axis=1)
            weights.append(tent(places, np.arange(self.voxels.shape[axis]), width) / whole[:, None])
        return regridded(along_axes(self.voxels.array, weights), lattice, affine)


def centre_mm(weights: Volume) -> Array:
    """The centre of mass."""
    plane = weights.array.sum(axis=0)
    sums = weights.array.sum(axis=(1, 2)), plane.sum(axis=1), plane.sum(axis=0)
    index = [np.average(np.arange(len(along)), weights=along) for along in sums]
    return np.asarray(weights.position_mm(index))


def upright_affine(shape: tuple[int, ...], spacing_mm: float, middle_mm: Array) -> Array:
    affine = np.diag([spacing_mm, spacing_mm, spacing_mm, 1.0])
    affine[:3, 3] = middle_mm - np.subtract(shape, 1) / 2 * spacing_mm
    return affine


def lattice_along(scan_affine: Array, shape: tuple[int, ...], affine: Array) -> Array:
    """An upright grid, turned about its middle to run along the axes of a scan in RAS order."""
    middle = np.subtract(shape, 1) / 2
    lattice = np.eye(4)
    lattice[:3, :3] = scan_affine[:3, :3] / np.linalg.norm(scan_affine[:3, :3], axis=0) * affine[0, 0]
    lattice[:3, 3] = affine[:3] @ [*middle, 1] - lattice[:3, :3] @ middle
    return lattice


def tent(places: Array, nodes: Array, width: float = 1.0) -> Array:
    """The weight of each node (column) at each place (row); linear interpolation, at the default width."""
    return np.asarray(np.maximum(1 - np.abs(places[:, None] - nodes) / width, 0), np.float32)


def along_axes(array: Array, weights: list[Array]) -> Array:
    """Multiply each of the last three axes by its matrix."""
    *channels, columns, rows, slices = array.shape
    array = weights[0] @ array.reshape(*channels, columns, rows * slices)
    return np.asarray(weights[1] @ array.reshape(*channels, -1, rows, slices) @ weights[2].T)


def regridded(array: Array, affine: Array, new_affine: Array) -> Array:
    """The last three axes on a turned grid of the same shape."""
    if np.abs(np.linalg.solve(affine, new_affine)[:3, :3] - np.eye(3)).max() < _STRAIGHT:
        return array
    shape = array.shape[-3:]
    channels = (Volume(channel, affine) for channel in array.reshape(-1, *shape))
    return np.reshape(
        [resample(each, shape, new_affine, mode="nearest").array for each in channels], array.shape
    )


def resampled_small(small: Volume, grid: Volume) -> Array:
    """As `resample` gives it. Where the two grids share their axes, three matrices do that far sooner."""
    to_small = np.linalg.solve(small.affine, grid.affine)
    turning = np.abs(to_small[:3, :3]) > 1e-9
    if np.count_nonzero(turning) > 3:
        return resample(small, grid.shape, grid.affine).array
    axes = turning.argmax(axis=0)  # for each of the grid's axes, the one that runs along it
    weights = [
        tent(np.arange(size) * to_small[own, axis] + to_small[own, 3], np.arange(small.shape[own]))
        for axis, (own, size) in enumerate(zip(axes, grid.shape, strict=True))
    ]
    return along_axes(small.array.transpose(axes).astype(np.float32), weights)


def interpolation(places: Array, size: int) -> Array:
    """The matrix from `size` values to those at `places`. Beyond an end, the last value holds."""
    return tent(np.clip(places, 0, size - 1), np.arange(size))
