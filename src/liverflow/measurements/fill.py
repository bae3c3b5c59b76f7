"""The zeros around a map that was resampled to a larger grid, or masked to an organ. They are no values."""

import numpy as np

from liverflow.imaging.grid import in_voxels, memory_order
from liverflow.imaging.volume import Array, Mask, Volume

_LIKE_IN_VOLUME, _LIKE_IN_RADIUS = (0.3, 1.6), (0.75, 1.25)
_ABRUPT_SHARE = 0.25
_LEAST_FILL_SHARE = 0.001  # of the grid; fewer are true zeros that happen to lie at the body's edge


def without_blank_planes(array: Array) -> Array:
    """NaN for the whole planes of zeros beside a slab and between its slices. A reader takes these out.

    Other zeros stay until `without_fill`, as those around an organ tell the alignment where it lies.
    """
    filled = None
    for axis in range(3):
        planes = np.moveaxis(array, axis, 0)
        if planes[0].any() and planes[-1].any():
            continue
        filled = array != 0 if filled is None else filled
        counts = np.moveaxis(filled, axis, 0).sum(axis=(1, 2))
        # A body, or a map of one organ, tapers before its zeros begin. A slab ends at once.
        if counts.any() and counts[counts > 0].min() > _ABRUPT_SHARE * counts.max():
            array = np.moveaxis(np.where(counts[:, None, None] > 0, planes, np.nan), 0, axis)
    return array


def without_fill(image: Volume) -> Volume:
    """A true 0 lies between other values along some axis. Around a slab, however tilted, none does."""
    order = memory_order(image.array)
    stored = image.array.transpose(order)
    zero = stored == 0
    if not zero.any() or not (valued := ~zero & (stored == stored)).any():
        return image
    for axis in range(3):
        zero &= ~_between(valued, axis)
    if np.count_nonzero(zero) < _LEAST_FILL_SHARE * zero.size:
        return image
    values = stored.astype(np.result_type(stored, np.float32))
    np.copyto(values, np.nan, where=zero)
    return image.with_array(values.transpose(np.argsort(order)))


def _between(valued: Mask, axis: int) -> Mask:
    """From the first set voxel of each line along the axis to the last."""
    size = valued.shape[axis]
    from_start = np.indices(valued.shape, np.min_scalar_type(size), sparse=True)[axis] + 1
    up_to, down_to = (
        count <= (valued * count).max(axis, keepdims=True) for count in (from_start, np.flip(from_start))
    )
    return np.asarray(up_to & down_to)


def is_masked_to(liver: Volume, image: Volume) -> bool:
    """Whether the map's values, zeros aside, take up about the liver's room, wherever they lie."""
    volume, radius = _size(image) / _size(liver)
    return bool(
        _LIKE_IN_VOLUME[0] < volume < _LIKE_IN_VOLUME[1] and _LIKE_IN_RADIUS[0] < radius < _LIKE_IN_RADIUS[1]
    )


def _size(image: Volume) -> Array:
    """The volume, and the root mean square distance from the centre."""
    steps = in_voxels(6, image.spacing_mm)
    indices = np.argwhere(np.abs(image.array[:: steps[0], :: steps[1], :: steps[2]]) > 0) * steps
    radius_mm = np.sqrt((indices * image.spacing_mm).var(axis=0).sum()) if indices.size else 0
    return np.maximum([len(indices) * steps.prod() * image.voxel_ml, radius_mm], 1e-9)
