"""A voxel size that is wrong by a factor of 2, and yet leaves the liver a size that some livers have.

Halved, a large adult looks like a small child. Only the patient's weight tells the two apart.
"""

import numpy as np

from liverflow.checks.imaged_field import imaged_field
from liverflow.findings import Finding
from liverflow.grid import to_ras
from liverflow.regions import Region
from liverflow.volume import Volume

LARGEST_HALVED_ML = 750  # an eighth of the largest plausible liver
_WIDEST_HALVED_MM = 205  # the CHAOS patients are 298 to 410 mm wide
_USUAL_WIDTH_MM, _USUAL_WEIGHT_KG = 330, 75
_WIDTH_RATIOS = (0.66, 1.6)  # to the usual width at that weight
_ML_PER_KG = (10, 70)  # adults have about 22, and infants 35


def scale_doubt(scan: Volume, liver: Region, weight_kg: float | None) -> Finding | None:
    """Both the liver and the body must be of the wrong size. The liver's is known, so it is asked first."""
    volume_ml = liver.voxel_count * scan.voxel_ml
    if not weight_kg:
        if volume_ml > LARGEST_HALVED_ML or (width_mm := _width_mm(scan, liver)) > _WIDEST_HALVED_MM:
            return None
        message = (
            f"The body is only {width_mm / 10:.0f} cm wide, as when the header's voxel size is half the true "
            "one. If the patient is a small child, give --weight."
        )
        return Finding("implausible_size", message)
    if _ML_PER_KG[0] <= volume_ml / weight_kg <= _ML_PER_KG[1]:
        return None
    width_mm = _width_mm(scan, liver)
    ratio = width_mm / _USUAL_WIDTH_MM / (weight_kg / _USUAL_WEIGHT_KG) ** (1 / 3)
    if _WIDTH_RATIOS[0] <= ratio <= _WIDTH_RATIOS[1]:
        return None
    message = (
        f"A body {width_mm / 10:.0f} cm wide does not weigh {weight_kg:g} kg: the header's voxel size is "
        "wrong, or the weight is, which --weight corrects."
    )
    return Finding("header_contradicts_anatomy", message)


def _width_mm(scan: Volume, liver: Region) -> float:
    """Of the longest line of tissue from left to right, in the middle slice of the liver."""
    ras = to_ras(scan)
    field = imaged_field(ras)
    middle_mm = scan.position_mm((side.start + side.stop - 1) / 2 for side in liver.box)
    level = np.linalg.solve(ras.affine, [*middle_mm, 1])[2] // field.steps[2]
    tissue = field.tissue[:, :, int(np.clip(level, 0, field.tissue.shape[2] - 1))]
    return float(tissue.sum(axis=0).max() * field.steps[0] * ras.spacing_mm[0])
