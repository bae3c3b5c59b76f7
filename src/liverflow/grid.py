"""Moving between voxel grids while keeping patient space."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from liverflow.volume import Array, Mask, Volume

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Orientation:
    """The reordering and flips that bring a grid's axes closest to right, anterior, superior."""

    axes: tuple[int, ...]
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, affine: Array) -> Orientation:
        directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
        axes = max(permutations(range(3)), key=lambda order: np.abs(directions[:, order].diagonal()).sum())
        return cls(axes, tuple(axis for axis in range(3) if directions[axis, axes[axis]] < 0))

    def apply(self, array: Array) -> Array:
        """A view of `array` in RAS order."""
        return np.flip(array.transpose(self.axes), self.flipped)

    def undo(self, array: Array) -> Array:
        """A view of a RAS-ordered array in the original order."""
        return np.flip(array, self.flipped).transpose(np.argsort(self.axes))


def to_ras(volume: Volume) -> Volume:
    """The same voxels, not resampled, with axes ordered towards right, anterior and superior."""
    orientation = Orientation.of(volume.affine)
    array = orientation.apply(volume.array)
    affine = volume.affine[:, [*orientation.axes, 3]]
    for axis in orientation.flipped:
        affine[:, 3] += affine[:, axis] * (array.shape[axis] - 1)
        affine[:, axis] *= -1
    return Volume(array, affine)


def bounding_box(mask: Mask, margin: int = 0) -> Box:
    """The smallest box around the set voxels plus `margin`, inside the array; empty for an empty mask."""
    box = []
    for axis, size in enumerate(mask.shape):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        used = np.flatnonzero(mask.any(axis=others))
        if not used.size:
            return (slice(0, 0),) * mask.ndim
        box.append(slice(max(int(used[0]) - margin, 0), min(int(used[-1]) + 1 + margin, size)))
    return tuple(box)


def crop(volume: Volume, box: Box) -> Volume:
    """The part of a volume inside `box`, in place in patient space."""
    affine = volume.affine.copy()
    affine[:3, 3] += affine[:3, :3] @ [part.start for part in box]
    return Volume(volume.array[box], affine)
