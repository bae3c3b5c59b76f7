"""The brush and the lasso. Each is drawn on one slice, and may reach through its neighbours."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from skimage.draw import polygon

from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.review.tools.coarse import between, corner


def brush(scan: Volume, axis: int, points: Array, radius_mm: float, slices: int) -> tuple[Box, Mask]:
    """The voxels within `radius_mm` of the line through `points`, which lie on a slice across `axis`."""
    spacing_mm = np.delete(scan.spacing_mm, axis)
    reach = np.insert(radius_mm / spacing_mm, axis, slices)
    box = between(points.min(axis=0) - reach, points.max(axis=0) + reach, scan.shape)
    plane, path = _plane(box, axis, points)
    reach = radius_mm / spacing_mm
    for start, end in pairwise([path[0], *path]):
        part = between(np.minimum(start, end) - reach, np.maximum(start, end) + reach, plane.shape)
        offsets_mm = (np.moveaxis(np.mgrid[part], 0, -1) - start) * spacing_mm
        line_mm = (end - start) * spacing_mm
        along = (offsets_mm @ line_mm / (line_mm @ line_mm or 1)).clip(0, 1)
        plane[part] |= np.linalg.norm(offsets_mm - along[..., None] * line_mm, axis=-1) <= radius_mm
    nearest = np.rint(path).astype(int)  # a brush finer than the voxels still marks those under it
    plane[tuple(nearest[((nearest >= 0) & (nearest < plane.shape)).all(axis=1)].T)] = True
    return box, _through(plane, box, axis)


def lasso(scan: Volume, axis: int, points: Array, slices: int) -> tuple[Box, Mask]:
    """The voxels whose centres `points` enclose."""
    reach = np.insert([0, 0], axis, slices)
    box = between(points.min(axis=0) - reach, points.max(axis=0) + reach, scan.shape)
    plane, path = _plane(box, axis, points)
    if plane.size:
        plane[polygon(path[:, 0], path[:, 1], plane.shape)] = True
    return box, _through(plane, box, axis)


def _plane(box: Box, axis: int, points: Array) -> tuple[Mask, Array]:
    """An empty slice of the box, and the points on it."""
    shape = [side.stop - side.start for side in box]
    return np.zeros(np.delete(shape, axis), bool), np.delete(points - corner(box), axis, axis=1)


def _through(plane: Mask, box: Box, axis: int) -> Mask:
    return np.expand_dims(plane, axis).repeat(box[axis].stop - box[axis].start, axis)
