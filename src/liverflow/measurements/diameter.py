"""A lesion's longest diameter in an axial plane, on a grid of any orientation."""

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Array, Mask

Point = tuple[float, float, float]

_OWN_SLICES_DEGREES = 5  # slices that are tilted no further are the axial planes, as on a workstation
_BEYOND_CENTRES_PIXELS = 0.6  # by so much, a shape is longer than the centres of its voxels lie apart
_THICK = 1.5  # a step of so many pixels leaves the place of a lesion's tip open
_ANGLES = np.radians(np.arange(0, 180, 3))
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)


@dataclass(frozen=True)
class Diameter:
    length_mm: float
    ends_mm: tuple[Point, Point]  # right, anterior, superior
    slice: int | None  # counted from 0 along the scan's third axis, if its slices are axial


def longest_axial_diameter(mask: Mask, box: Box, affine: Array) -> Diameter:
    """`mask` lies in `box` of the grid, and is not empty."""
    spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
    rise = np.abs(affine[2, :3]) / spacing_mm
    upward = int(np.abs(np.linalg.inv(affine[:3, :3])[:, 2] * spacing_mm).argmax())
    in_plane = [axis for axis in range(3) if axis != upward]
    on_slices = rise[in_plane].max() < np.sin(np.radians(_OWN_SLICES_DEGREES))
    pixel_mm = float(spacing_mm[in_plane].min())

    tips = [_tips(mask, axis) for axis in in_plane if spacing_mm[axis] > _THICK * pixel_mm]
    voxels = np.concatenate([_surface(mask), *tips]) + [side.start for side in box]
    points_mm = voxels @ affine[:3, :3].T + affine[:3, 3]
    if on_slices:
        first, second = _furthest_pair(points_mm, np.rint(voxels[:, upward]))
    else:  # slabs as thick as a voxel is high, twice over so that none parts the two ends
        heights = points_mm[:, 2] / np.abs(affine[2, :3]).max()
        slabs = np.concatenate([2 * np.floor(heights), 2 * np.floor(heights + 0.5) + 1])
        first, second = (end % len(heights) for end in _furthest_pair(np.tile(points_mm, (2, 1)), slabs))
        points_mm[[first, second], 2] = points_mm[[first, second], 2].mean()

    middle_mm, along_mm = (points_mm[first] + points_mm[second]) / 2, points_mm[second] - points_mm[first]
    apart_mm = float(np.linalg.norm(along_mm))
    length_mm = max(apart_mm + _BEYOND_CENTRES_PIXELS * pixel_mm, pixel_mm)
    half_mm = (along_mm / apart_mm if apart_mm else np.array([1.0, 0, 0])) * length_mm / 2
    ends_mm = (tuple((middle_mm - half_mm).tolist()), tuple((middle_mm + half_mm).tolist()))
    return Diameter(length_mm, ends_mm, round(voxels[first, 2]) if on_slices and upward == 2 else None)


def _surface(mask: Mask) -> Array:
    padded, buried = np.pad(mask, 1), mask.copy()
    for axis in range(3):
        for shift in (slice(2, None), slice(None, -2)):
            buried &= padded[tuple(shift if each == axis else slice(1, -1) for each in range(3))]
    return np.argwhere(mask & ~buried)


def _tips(mask: Mask, axis: int) -> Array:
    """Where the lesion ends between two thick slices, from how its area dwindles towards them."""
    planes = np.moveaxis(mask, axis, 0)
    areas = np.count_nonzero(planes, axis=(1, 2))
    used = np.flatnonzero(areas)
    tips = []
    for indices, outwards in ((used[:3], -1), (used[::-1][:3], 1)):
        if len(indices) == 3:
            roots = np.roots(np.polyfit([0, -1, -2], areas[indices], 2))  # exact for an ellipsoid
            beyond = min((root.real for root in roots if not root.imag and 0 <= root.real < 1.2), default=0.5)
            middle = np.argwhere(planes[indices[0]]).mean(axis=0)
            tips.append(np.insert(middle, axis, indices[0] + outwards * min(beyond, 1)))
    return np.reshape(tips, (-1, 3))


def _furthest_pair(points_mm: Array, planes: Array) -> tuple[int, int]:
    """The two points of one plane that lie furthest apart."""
    order = np.argsort(planes, kind="stable")
    starts = np.flatnonzero(np.diff(planes[order], prepend=-np.inf))
    reach_mm = (points_mm[order, :2] - points_mm[0, :2]).astype(np.float32) @ _DIRECTIONS
    widths_mm = np.maximum.reduceat(reach_mm, starts) - np.minimum.reduceat(reach_mm, starts)
    plane, direction = np.unravel_index(widths_mm.argmax(), widths_mm.shape)
    own = slice(starts[plane], starts[plane + 1] if plane + 1 < len(starts) else None)
    along_mm = reach_mm[own, direction]
    return int(order[own][along_mm.argmin()]), int(order[own][along_mm.argmax()])
