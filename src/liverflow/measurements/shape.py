"""Lengths and areas of a mask, in patient space."""

import numpy as np

from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import Array, Mask, Volume

SHORTEST_STEP_VOXELS = 2.0  # of the finest axis; shorter steps cannot point in enough directions
DIRECTIONS = 48


def craniocaudal_span_mm(mask: Mask, affine: Array) -> float:
    """From the lowest to the highest voxel along the patient's long axis, both ends included."""
    rise_mm = affine[2, :3]
    used = mask.any(axis=-1)  # along any line, the height is least and greatest at the ends
    lines = mask[used]
    ends = np.stack([lines.argmax(axis=-1), lines.shape[-1] - 1 - lines[:, ::-1].argmax(axis=-1)])
    heights_mm = np.argwhere(used) @ rise_mm[:2] + ends * rise_mm[2]
    return float(np.ptp(heights_mm) + np.abs(rise_mm).max())


def surface_area_cm2(mask: Mask, affine: Array) -> float:
    """The area by the Cauchy-Crofton formula, which the steps between slices do not inflate.

    A body moved by a short step uncovers the step's length times its shadow in that direction, and the
    surface is four times the mean shadow. Only whole-voxel steps are taken, so nothing is interpolated.
    """
    to_mm = affine[:3, :3]
    # The steps are chosen in patient order, so that a file's own axis order changes nothing.
    steps_mm, weights = _lattice_steps(to_ras(Volume(mask, affine)).affine[:3, :3])
    steps = np.rint(np.linalg.solve(to_mm, steps_mm.T).T).astype(int)
    padded = np.ascontiguousarray(np.pad(mask, [(0, reach) for reach in np.abs(steps).max(axis=0)]))
    uncovered_mm3 = _uncovered(padded.ravel(), np.abs(steps @ padded.strides)) * abs(np.linalg.det(to_mm))
    shadows_mm2 = uncovered_mm3 / np.linalg.norm(steps_mm, axis=1)
    return float(4 * shadows_mm2 @ weights / 100)


def _uncovered(line: Mask, shifts: Array) -> Array:
    """For each shift, how many set elements have none that far after them. It compares 64 at a time."""
    words = line.size // 64 + 1
    line = np.concatenate([line, np.zeros(shifts.max() + 72, bool)])
    packed = [np.packbits(line[bit:]) for bit in range(8)]
    own, *others = (packed[shift % 8][shift // 8 :][: 8 * words].view(np.uint64) for shift in (0, *shifts))
    return np.array([np.bitwise_count(own & ~other).sum() for other in others])


def _lattice_steps(to_mm: Array) -> tuple[Array, Array]:
    """Short whole-voxel steps to all sides, in mm, and the share of all directions nearest to each."""
    spacing_mm = np.linalg.norm(to_mm, axis=0)
    length_mm = max(spacing_mm.max(), SHORTEST_STEP_VOXELS * spacing_mm.min())
    rounded = np.rint(_half_sphere(DIRECTIONS) * length_mm / spacing_mm).astype(int)
    rounded //= np.gcd.reduce(rounded, axis=1, keepdims=True)
    steps = np.array(sorted(set(map(tuple, rounded))))
    directions = steps @ to_mm.T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    nearest = np.abs(_half_sphere(2000) @ directions.T).argmax(axis=1)
    return steps @ to_mm.T, np.bincount(nearest, minlength=len(steps)) / len(nearest)


def _half_sphere(count: int) -> Array:
    """Evenly spread unit vectors, on a Fibonacci spiral."""
    height = (np.arange(count) + 0.5) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)
