"""Whether a mask has the size and proportions of a liver. The bounds are wide, and not fitted."""

from collections.abc import Iterator

import numpy as np

from liverflow.grid import bounding_box, to_ras
from liverflow.segmentation import Finding
from liverflow.volume import Volume

# A spacing that is wrong by a factor of 2 takes any adult liver outside these.
_VOLUME_ML = (330, 6000)
_HEIGHT_TO_WIDTH = (0.52, 1.45)


def implausibilities(mask: Volume, *, whole: bool) -> Iterator[Finding]:
    """A liver that is not `whole` may be of any shape, and as small as it likes."""
    volume_ml = np.count_nonzero(mask.array) * mask.voxel_ml
    if volume_ml > _VOLUME_ML[1] or (whole and volume_ml < _VOLUME_ML[0]):
        yield Finding(
            "implausible_size",
            f"The mask is {'larger' if volume_ml > _VOLUME_ML[1] else 'smaller'} than livers of "
            f"{_VOLUME_ML[0]} to {_VOLUME_ML[1]} mL: the outline or the header's voxel size may be wrong.",
        )
    ras = to_ras(mask)
    width_mm, depth_mm, height_mm = ras.spacing_mm * [
        part.stop - part.start for part in bounding_box(ras.array)
    ]
    if whole and not _HEIGHT_TO_WIDTH[0] <= height_mm / np.sqrt(width_mm * depth_mm) <= _HEIGHT_TO_WIDTH[1]:
        yield Finding(
            "implausible_shape",
            "The mask is too flat or too tall for a liver: the outline or the slice spacing may be wrong.",
        )
