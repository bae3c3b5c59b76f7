"""Moving between voxel grids while keeping patient space."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import permutations, product

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Mask, Volume

Box = tuple[slice, ...]
TOLERANCE_VOXELS = 0.15  # for positions that a program rounded


@dataclass(frozen=True)
class Orientation:
    """The reordering and flips that bring a grid's axes closest to right, anterior, superior."""

    axes: tuple[int, ...]
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, affine: Array) -> Orientation:
        directions = (affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)).tolist()

        def closeness(order: tuple[int, ...]) -> float:
            return float(sum(abs(directions[axis][own]) for axis, own in enumerate(order)))

        axes = max(permutations(range(3)), key=closeness)
        return cls(axes, tuple(axis for axis in range(3) if directions[axis][axes[axis]] < 0))

    def apply(self, array: Array) -> Array:
        """A view of `array` in RAS order."""
        return np.flip(array.transpose(self.axes), self.flipped)

    def box(self, box: Box, shape: tuple[int, ...]) -> Box:
        """Where a box of an array of this shape lies after `apply`."""
        return tuple(
            slice(shape[axis] - box[axis].stop, shape[axis] - box[axis].start)
            if place in self.flipped
            else box[axis]
            for place, axis in enumerate(self.axes)
        )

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
    return Volume(array, affine, is_ct=volume.is_ct)


def placed_in(grid: Volume, labels: Volume, *, refusal: str) -> Volume:
    """Labels drawn on `grid`, perhaps cropped or reordered: in its axis order, with an affine to its indices.

    Nothing is resampled, and an empty overhang is cut off. Labels on other voxels raise an `InputError`
    that starts with `refusal`.
    """
    fits, faults = [], []
    for affine in (grid.affine, *([] if grid.source.qform is None else [grid.source.qform])):
        to_grid = np.linalg.solve(affine, labels.affine)
        flat_axes = [axis for axis in range(3) if labels.shape[axis] == 1]
        if len(flat_axes) == 1:  # a single slice's thickness says nothing of where it lies
            to_grid[:3, flat_axes[0]] = np.cross(*np.delete(to_grid[:3, :3], flat_axes, axis=1).T)
        placed = to_ras(Volume(labels.array, to_grid))
        if fault := _misfit(placed, grid.shape):
            faults.append(fault)
        elif labels.shape == grid.shape and np.array_equal(np.rint(to_grid), np.eye(4)):
            return placed  # voxel for voxel, as editors save it
        else:
            fits.append(crop(placed, _overlap(placed, grid.shape)))
    if not fits:
        raise InputError(f"{refusal}: {faults[0]}")
    if len(fits) > 1:
        raise InputError(f"{refusal}: the sform and qform disagree, and it could have been drawn by either")
    return fits[0]


def _misfit(placed: Volume, shape: tuple[int, ...]) -> str | None:
    start = np.rint(placed.affine[:3, 3])
    corners = np.array(list(np.ndindex(2, 2, 2))) * np.subtract(placed.shape, 1)
    offsets = corners @ placed.affine[:3, :3].T + placed.affine[:3, 3] - (corners + start)
    if not np.abs(offsets).max() <= TOLERANCE_VOXELS:
        return f"its voxels lie up to {np.abs(offsets).max():.1f} voxels off the grid"
    inside = placed.array[_overlap(placed, shape)]
    # A grid of the same size in another place is another scan's, whatever it holds.
    if inside.size < placed.array.size and (
        placed.shape == shape or np.count_nonzero(inside) < np.count_nonzero(placed.array)
    ):
        return "it reaches outside the grid"
    return None


def _overlap(placed: Volume, shape: tuple[int, ...]) -> Box:
    start = np.rint(placed.affine[:3, 3]).astype(int)
    return tuple(map(slice, np.clip(-start, 0, placed.shape), np.clip(shape - start, 0, placed.shape)))


def on_grid_of(grid: Volume, labels: Volume, *, refusal: str) -> Array:
    """As `placed_in`, for labels that must cover the whole grid."""
    if sorted(labels.shape) != sorted(grid.shape):
        refusal = f"{refusal}: its shape is {labels.shape}, not {grid.shape}"
    placed = placed_in(grid, labels, refusal=refusal)
    if placed.shape != grid.shape:
        raise InputError(f"{refusal}: it covers only part of the grid")
    return placed.array


def memory_order(array: Array) -> Array:
    """The axes from the slowest in memory to the fastest. Passes in this order are several times as quick."""
    return np.argsort(np.abs(array.strides))[::-1]


def in_voxels(length_mm: float | Array, spacing_mm: Array) -> Array:
    """A length along each axis, to the nearest voxel and one at least."""
    return np.asarray(np.maximum(np.rint(length_mm / spacing_mm), 1), int)


def bounding_box(mask: Mask, margin: int = 0) -> Box:
    """The smallest box around the set voxels plus `margin`, inside the array; empty for an empty mask."""
    # Only this first pass reads it all. It goes plane by plane, in memory order.
    slowest = int(np.argmax(np.abs(mask.strides)))
    planes = np.moveaxis(mask, slowest, 0)
    used = np.flatnonzero(planes.any(axis=tuple(range(1, mask.ndim))))
    if not used.size:
        return (slice(0, 0),) * mask.ndim
    first, last = int(used[0]), int(used[-1])
    footprint = np.asarray(planes[first : last + 1].any(axis=0))
    box = list(bounding_box(footprint, margin)) if footprint.ndim else []
    box.insert(slowest, slice(max(first - margin, 0), min(last + 1 + margin, len(planes))))
    return tuple(box)


def inside(outer: Box, box: Box) -> Box:
    """`box`, counted from the corner of `outer`."""
    return tuple(slice(b.start - a.start, b.stop - a.start) for a, b in zip(outer, box, strict=True))


def boxes_meet(first: Box, second: Box) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(first, second, strict=True))


def widened(box: Box, voxels: int | Array, shape: tuple[int, ...]) -> Box:
    """The box with a margin, which may differ between the axes, as far as the grid goes."""
    ends = np.array([(side.start, side.stop) for side in box]).T + np.outer([-1, 1], np.ceil(voxels))
    return tuple(map(slice, *np.clip(ends, 0, shape).astype(int).tolist()))


def enclosing(boxes: Iterable[Box]) -> Box:
    """The smallest box around those that are not empty; empty if all are."""
    ends = np.array([[(side.start, side.stop) for side in box] for box in boxes]).reshape(-1, 3, 2)
    ends = ends[(ends[..., 1] > ends[..., 0]).all(axis=1)]
    if not ends.size:
        return (slice(0, 0),) * 3
    return tuple(map(slice, ends[..., 0].min(axis=0).tolist(), ends[..., 1].max(axis=0).tolist()))


def crop(volume: Volume, box: Box) -> Volume:
    """The part of a volume inside `box`, in place in patient space. The box may skip voxels."""
    starts, _, steps = zip(*map(slice.indices, box, volume.shape), strict=True)
    affine = volume.affine * [*steps, 1]
    affine[:3, 3] = volume.position_mm(starts)
    return Volume(volume.array[box], affine, is_ct=volume.is_ct)


def imaged_box(array: Array) -> Box:
    """The box left after removing blank (constant) slices from each end; empty for a constant array."""
    box = []
    for axis, size in enumerate(array.shape):
        planes = np.moveaxis(array, axis, 0)
        start = next((n for n in range(size) if planes[n].min() != planes[n].max()), size)
        stop = next(
            (n + 1 for n in range(size - 1, start - 1, -1) if planes[n].min() != planes[n].max()), size
        )
        box.append(slice(start, stop))
    return tuple(box)


def corners_mm(volume: Volume) -> Array:
    """The centres of the eight corner voxels, as columns of homogeneous coordinates."""
    corners = [(*corner, 1) for corner in product(*((0, size - 1) for size in volume.shape))]
    return np.asarray(volume.affine @ np.transpose(corners))


def transformed(affine: Array, points: Array) -> Array:
    """Points, as columns, after a 4 x 4 affine."""
    return np.asarray(affine[:3, :3] @ points + affine[:3, 3:])


def box_around(points_mm: Array, grid: Volume, margin_mm: float) -> Box:
    """The box of a grid around points, as columns, and a margin. It is empty if they lie off the grid."""
    indices = transformed(np.linalg.inv(grid.affine), points_mm)
    return box_around_indices(indices, grid.shape, margin_mm / grid.spacing_mm)


def box_around_indices(indices: Array, shape: tuple[int, ...], margin: float | Array = 0) -> Box:
    """As `box_around`, for places that are given in the grid's own voxels."""
    reach = np.ceil(indices.min(axis=1) - margin), np.floor(indices.max(axis=1) + margin) + 1
    return tuple(map(slice, *np.clip(reach, 0, shape).astype(int).tolist()))


def resample(
    volume: Volume,
    shape: tuple[int, ...],
    affine: Array,
    *,
    outside: float = 0.0,
    mode: str = "grid-constant",
) -> Volume:
    """The volume on any other grid, by linear interpolation. `mode` is scipy's rule for the edge."""
    from scipy import ndimage

    to_source = np.linalg.solve(volume.affine, affine)
    array = ndimage.affine_transform(
        volume.array,
        to_source,
        output_shape=shape,
        output=np.float32,
        order=1,
        mode=mode,
        cval=outside,
    )
    return Volume(array, affine, is_ct=volume.is_ct)


def upright(volume: Volume, spacing_mm: float) -> Volume:
    """The volume resampled to cubic voxels along right, anterior and superior."""
    corners = corners_mm(volume)[:3].T
    affine = np.diag([spacing_mm, spacing_mm, spacing_mm, 1.0])
    affine[:3, 3] = corners.min(axis=0)
    shape = tuple(int(extent_mm / spacing_mm) + 1 for extent_mm in np.ptp(corners, axis=0))
    return resample(volume, shape, affine, outside=float(volume.array.min()))


def values_at(array: Array, indices: Array) -> Array:
    """The nearest voxel's value at each column of `indices`; NaN outside the array, and for infinity."""
    nearest = np.rint(indices).astype(np.intp)
    inside = ((nearest >= 0) & (nearest < np.reshape(array.shape, (3, 1)))).all(axis=0)
    if not inside.any():
        return np.full(inside.shape, np.nan)
    nearest *= inside  # the others read the first voxel, which is quicker than leaving them out
    values: Array = array[tuple(nearest)].astype(float)
    values[~inside | np.isinf(values)] = np.nan
    return values


def values_in(image: Volume, points_mm: Array) -> Array:
    """As `values_at`, for columns of RAS millimetres."""
    return values_at(image.array, transformed(np.linalg.inv(image.affine), points_mm))


def grown(mask: Mask, spacing_mm: Array, by_mm: float | Array) -> Mask:
    """The mask widened along each axis by `by_mm`, to the nearest voxel and by one at least."""
    mask = mask.copy(order="K")
    for axis, radius in enumerate(in_voxels(by_mm, spacing_mm)):
        planes = np.moveaxis(mask, axis, 0)
        for _ in range(min(radius, len(planes))):
            planes[1:] |= planes[:-1]
            planes[:-1] |= planes[1:]
    return mask


def shrunk(mask: Mask, spacing_mm: Array, by_mm: float | Array) -> Mask:
    """The mask less such a rim, also where it meets the edge of the array."""
    return ~grown(np.pad(~mask, 1, constant_values=True), spacing_mm, by_mm)[1:-1, 1:-1, 1:-1]


def cavities(mask: Mask) -> Mask:
    """The voxels that a 3D mask encloses."""
    from scipy import ndimage

    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return np.asarray(gaps[1:-1, 1:-1, 1:-1] > 1)  # the first gap is the outside


def opened(values: Array, size: Iterable[int]) -> Array:
    """A mask, or values from 0 up, without whatever a box of this size does not fit into.

    Nothing lies beyond the array's ends. For small boxes this is several times as quick as scipy's opening.
    """
    widths = list(size)
    core = values
    for axis, width in enumerate(widths):
        planes = np.moveaxis(core, axis, 0)
        count = max(len(planes) - width + 1, 0)
        core = np.moveaxis(reduce(np.minimum, (planes[n : n + count] for n in range(width))), 0, axis)
    for axis, width in enumerate(widths):
        wider = np.zeros_like(core, shape=(*values.shape[: axis + 1], *core.shape[axis + 1 :]))
        for shift in range(width):
            part = np.moveaxis(wider, axis, 0)[shift : shift + core.shape[axis]]
            np.maximum(part, np.moveaxis(core, axis, 0), out=part)
        core = wider
    return core


def tilt_degrees(volume: Volume) -> float:
    """How far the grid's axes are from the patient's, at most."""
    ras = to_ras(volume)
    cosines = ras.affine.diagonal()[:3] / ras.spacing_mm
    return float(np.degrees(np.arccos(min(cosines.min(), 1))))


def carried(mask: Volume, onto: Volume) -> tuple[Box, Mask]:
    """The voxels of another grid whose centres lie in the mask: a box there, and a mask of that box."""
    to_onto = np.linalg.solve(onto.affine, mask.affine)
    outer_corners = np.array(list(np.ndindex(2, 2, 2))) * mask.shape - 0.5
    box = box_around_indices(transformed(to_onto, outer_corners.T), onto.shape)
    back = np.linalg.inv(to_onto).astype(np.float32)
    grid = np.ix_(*(np.arange(side.start, side.stop, dtype=np.float32) for side in box))
    indices = []
    for row, size in zip(back, mask.shape, strict=False):
        # Leaving out the terms that are nought keeps an index small where the two grids share an axis.
        terms = [axis * factor for axis, factor in zip(grid, row, strict=False) if abs(factor) > 1e-6]
        indices.append(sum(terms, row[3] + np.float32(1.5)).clip(0, size + 1).astype(np.int32))
    inside = np.pad(mask.array, 1)[tuple(indices)]
    return box, np.broadcast_to(inside, onto.array[box].shape)
