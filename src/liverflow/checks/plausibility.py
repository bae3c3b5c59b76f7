"""Whether a mask has a liver's size, shape and texture. The bounds lie well clear of all public labels."""

from collections.abc import Iterator

import numpy as np

from liverflow.imaging.grid import Box, Orientation, bounding_box
from liverflow.imaging.volume import Mask, Volume
from liverflow.segmentation.findings import Finding

# A spacing that is wrong by a factor of 2 takes any adult liver outside these.
_VOLUME_ML = (330, 6000)
_HEIGHT_TO_WIDTH = (0.52, 1.45)
_MOST_BOTTOM_HEAVY = 0.25
_MOST_SLICE_MM = 13


def _bottom_heaviness(mask: Mask) -> float:
    """Below 0 for a liver, which tapers downwards and to the right. `mask` is in RAS order."""
    right, _, up = ((index - index.mean()) / max(index.std(), 1.0) for index in np.nonzero(mask))
    return float(np.mean(up**3 + right * up))


def height_to_width(scan: Volume, box: Box) -> float:
    extents_mm = scan.spacing_mm * [part.stop - part.start for part in box]
    width_mm, depth_mm, height_mm = extents_mm[list(Orientation.of(scan.affine).axes)]
    return float(height_mm / np.sqrt(width_mm * depth_mm))


def implausibilities(scan: Volume, mask: Mask, *, whole: bool) -> Iterator[Finding]:
    """A liver that is not `whole` may be of any shape, and as small as it likes."""
    volume_ml = np.count_nonzero(mask) * scan.voxel_ml
    if volume_ml > _VOLUME_ML[1] or (whole and volume_ml < _VOLUME_ML[0]):
        yield Finding(
            "implausible_size",
            f"The mask is too {'large' if volume_ml > _VOLUME_ML[1] else 'small'} for a liver, which has "
            f"{_VOLUME_ML[0]} to {_VOLUME_ML[1]} mL. The outline or the header's voxel size may be wrong.",
        )
    if whole and scan.spacing_mm.max() > _MOST_SLICE_MM:
        yield Finding(
            "thick_slices", f"The slices lie over {_MOST_SLICE_MM} mm apart, which is too far for a volume."
        )
    box = bounding_box(mask)
    orientation = Orientation.of(scan.affine)
    if whole and not _HEIGHT_TO_WIDTH[0] <= height_to_width(scan, box) <= _HEIGHT_TO_WIDTH[1]:
        yield Finding(
            "implausible_shape",
            "The mask is too flat or too tall for a liver: the outline or the slice spacing may be wrong.",
        )
    sparse = tuple(slice(part.start, part.stop, 1 + (part.stop - part.start) // 30) for part in box)
    if not mask[sparse].any():
        return
    if whole and _bottom_heaviness(orientation.apply(mask[sparse])) > _MOST_BOTTOM_HEAVY:
        yield Finding("upside_down", "The mask is shaped like a liver upside down: the header may be wrong.")
    greys = np.sort(scan.array[sparse][mask[sparse]])
    if greys[greys.size // 5] == greys[-1 - greys.size // 5]:
        yield Finding(
            "no_texture", "The image has only one grey level inside the mask, so it may be a mask itself."
        )
