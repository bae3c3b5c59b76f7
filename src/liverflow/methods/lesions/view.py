"""The liver and its surroundings on the lesion network's voxels, and the way back to the scan's."""

import numpy as np
from scipy import ndimage

from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import Box, bounding_box, crop, inside, resample, tilt_degrees, upright, widened
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.lesions.inputs import LEAST_PLANE_STEP_MM, PIXEL_MM
from liverflow.methods.network.fields import Field
from liverflow.methods.network.inputs import MOST_TILT_DEGREES
from liverflow.methods.network.runtime import LOGIT_LIMIT
from liverflow.methods.network.slicing import Lattice, Slicer

_SURROUNDINGS_MM = 25
_MARGIN_MM = np.array([0.0, 10.0, 10.0])


class LiverView:
    """Its arrays are indexed [superior, anterior, right]. `liver` lies in `box` of the scan."""

    def __init__(self, scan: Volume, liver: Mask, box: Box, threads: int = 1) -> None:
        around = widened(box, _SURROUNDINGS_MM / scan.spacing_mm, scan.shape)
        self._box, part = inside(around, box), in_soft_tissue_window(crop(scan, around))
        self._liver, self.scan_voxel_ml = liver, scan.voxel_ml
        mask = np.zeros_like(part.array, bool)
        mask[self._box] = liver

        self._part = self._source = part
        if tilt_degrees(part) > MOST_TILT_DEGREES:
            self._source = source = upright(part, PIXEL_MM)
            mask = resample(part.with_array(mask.view(np.uint8)), source.shape, source.affine).array > 0.5
        self._slicer = Slicer(self._source, threads)
        mask = self._slicer.view(mask)
        self.liver = mask
        if not mask.any():  # the image is blank there
            return

        voxels = self._slicer.voxels
        self.lattice = _lattice(voxels, bounding_box(mask))
        step_mm = self.lattice.step_mm[0]
        self.slices = self._slicer.slices(self.lattice, np.array([-step_mm, 0, step_mm]), columns=1)
        nearest = [
            np.rint(self.lattice.positions_mm(axis) / voxels.step_mm[axis]).astype(int) for axis in range(3)
        ]
        for axis, indices in enumerate(nearest):
            mask = mask.take(indices, axis, mode="clip")
        self.liver = mask & self.slices.imaged
        self.near_liver = ndimage.maximum_filter(self.liver, (1, 3, 3))

    def on_scan(self, logits: Array) -> Mask:
        """Where they are above nought, and in the liver. The answer lies in the liver's box of the scan."""
        logits = logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT)
        field = Field.on_scan(self._part, self._source, self._slicer, self.lattice, logits)
        return field.mask()[self._box] & self._liver


def _lattice(voxels: Lattice, liver: Box) -> Lattice:
    """On the scan's own slices, unless they are thinner than the network knows."""
    low_mm, high_mm = np.array([(side.start, side.stop - 1) for side in liver]).T * voxels.step_mm
    slice_mm = float(voxels.step_mm[0])
    step_mm = slice_mm if slice_mm > 0.9 * LEAST_PLANE_STEP_MM else LEAST_PLANE_STEP_MM
    return Lattice.around(low_mm - _MARGIN_MM, high_mm + _MARGIN_MM, np.array([step_mm, PIXEL_MM, PIXEL_MM]))
