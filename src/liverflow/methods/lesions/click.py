"""Outlining a lesion from one click, and making an outline larger or smaller."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box, inside, widened
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.lesions.rays import outline_by_rays
from liverflow.segmentation.regions import LabelMap

MOST_STEPS = 30
_STEP_SHARE = 0.025  # of the radius
_LEAST_STEP_MM = 0.2


def outline_at(scan: Volume, liver: Mask, voxel: Array, seen: LabelMap | None) -> tuple[LabelMap, bool]:
    """The lesion around a voxel, inside `liver`; and whether that outline is the network's.

    `seen` is all that the lesion network would outline, however unsure. A person has now said that there is a
    lesion, so the piece under the click is taken. Where the network sees nothing, rays find the edge.
    """
    at = tuple(slice(index, index + 1) for index in voxel.tolist())
    if seen and seen.within(at).any():
        pieces, _ = ndimage.label(seen.cropped & liver[seen.box])
        if piece := pieces[inside(seen.box, at)].item():
            return seen.relabelled(pieces == piece).trimmed(), True
    box, mask = outline_by_rays(scan, liver, voxel)
    if not mask.any():
        box, mask = at, np.ones((1, 1, 1), bool)
    return LabelMap.of_box(mask, box, scan.shape, scan.affine).trimmed(), False


class ElasticOutline:
    """An outline that grows, as far as the liver goes, or shrinks. `liver` lies on the whole grid."""

    def __init__(self, first: LabelMap, liver: Mask) -> None:
        self._first, self._liver = first, liver
        self._spacing_mm = np.linalg.norm(first.affine[:3, :3], axis=0)
        radius_mm = np.cbrt(1000 * first.count(1) * first.voxel_ml * 3 / (4 * np.pi))
        self._step_mm = max(_STEP_SHARE * float(radius_mm), _LEAST_STEP_MM)

    @cached_property
    def _beyond_mm(self) -> tuple[Box, Array]:
        """How far outside the first outline each voxel around it lies; below 0 inside it."""
        box = widened(self._first.box, MOST_STEPS * self._step_mm / self._spacing_mm + 1, self._first.shape)
        mask = self._first.within(box)
        beyond_mm = ndimage.distance_transform_edt(~mask, self._spacing_mm)
        beyond_mm -= ndimage.distance_transform_edt(mask, self._spacing_mm)
        # Distances come in whole voxels. Blurred, they let the outline grow by less than a whole layer.
        sigmas = self._spacing_mm.min() / self._spacing_mm
        return box, ndimage.gaussian_filter(beyond_mm, sigmas, output=np.float32)

    def after(self, steps: int) -> LabelMap:
        """Each step widens it, and each below 0 narrows it. It never vanishes."""
        if not steps:
            return self._first
        box, beyond_mm = self._beyond_mm
        first = self._first.within(box)
        limit_mm = float(np.clip(steps, -MOST_STEPS, MOST_STEPS)) * self._step_mm
        moved = beyond_mm <= max(limit_mm, beyond_mm[first].min())
        voxels = first | (moved & self._liver[box]) if steps > 0 else first & moved
        return LabelMap.of_box(voxels, box, self._first.shape, self._first.affine).trimmed()
