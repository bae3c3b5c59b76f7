"""A map's values in the body wall beside the liver, where fat and muscle are much alike in all patients."""

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box, Orientation, crop, in_voxels, to_ras, values_at
from liverflow.imaging.volume import Array, Mask, Volume

_STEP_MM = (3.0, 3.0, 4.0)
_DEPTH_MM = 25.0
_MOST_SLICES = 6
_BODY_ABOVE = 0.06  # of the way from the scan's dark end to its bright end
_LEAST_SHARE = 0.5  # of the wall in a slice; a map that is masked to the liver has far less


def wall_values(scan: Volume, liver_box: Box, image: Volume) -> Array:
    """The positive values within 25 mm of the skin, in a few slices. Empty if the map does not reach there.

    Each is the median of its neighbours, because the air beside the skin is noise on many maps.
    """
    upright = to_ras(scan)
    levels = Orientation.of(scan.affine).box(liver_box, scan.shape)[2]
    across, along, up = in_voxels(np.array(_STEP_MM), upright.spacing_mm)
    slab = crop(upright, np.s_[::across, ::along, levels.start : levels.stop : up])
    to_image = np.linalg.solve(image.affine, slab.affine)
    indices = to_image[:3, :3] @ np.indices(slab.shape, np.float32).reshape(3, -1) + to_image[:3, 3:]
    values = np.nan_to_num(values_at(image.array, indices)).reshape(slab.shape)

    counts = np.count_nonzero(values, axis=(0, 1))
    covered = np.flatnonzero(counts > counts.max() / 2)
    dark, bright = np.percentile(slab.array, [2, 99])
    found = [np.zeros(0)]
    for k in covered[:: len(covered) // _MOST_SLICES + 1]:
        wall = _wall(slab.array[..., k] > dark + _BODY_ABOVE * (bright - dark), slab.spacing_mm[:2])
        smooth = ndimage.median_filter(values[..., k], 3)[wall]
        if np.count_nonzero(smooth) > _LEAST_SHARE * smooth.size:
            found.append(smooth[smooth > 0])
    return np.concatenate(found)


def _wall(tissue: Mask, spacing_mm: Array) -> Mask:
    body = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(tissue, 2), iterations=2))[2:-2, 2:-2]
    if body.all():
        return np.zeros_like(tissue)
    return np.asarray(body & (ndimage.distance_transform_edt(body, spacing_mm) <= _DEPTH_MM))
