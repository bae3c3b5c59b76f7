"""A voxel size that is wrong by a factor of 2, and yet leaves the liver a size that some livers have.

Halved, a large adult looks like a small child. Only the patient's weight tells the two apart.
"""

from liverflow.checks.imaged_field import imaged_field
from liverflow.imaging.grid import Orientation, to_ras
from liverflow.imaging.volume import Volume
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region

LARGEST_HALVED_ML = 750  # an eighth of the largest plausible liver
_USUAL_WIDTH_MM, _USUAL_WEIGHT_KG, _USUAL_ML = 330, 75, 1500
_HALVED_SIZE = 0.64  # of the usual; the CHAOS patients reach 0.63 when halved, and 0.65 at 0.7 times
_MOST_ARM_DEPTH = 0.6  # of the body's; more than this at the field's side is the trunk, cut off
_MOST_LIVER_WIDTH = 0.85  # of the body's
_WIDTH_RATIOS = (0.6, 1.6)  # to the usual width at that weight
_ML_PER_KG = (10, 70)  # adults have about 22, and infants 35


def scale_doubt(scan: Volume, liver: Region, weight_kg: float | None) -> Finding | None:
    """Both the liver and the body must be of the wrong size. The liver's is known, so it is asked first."""
    volume_ml = liver.voxel_count * scan.voxel_ml
    if not weight_kg:
        if volume_ml > LARGEST_HALVED_ML:
            return None
        width_mm, is_whole = _width_mm(scan, liver)
        size = (width_mm / _USUAL_WIDTH_MM + (volume_ml / _USUAL_ML) ** (1 / 3)) / 2
        if size > _HALVED_SIZE or not is_whole:
            return None
        message = (
            f"The body is only {width_mm / 10:.0f} cm wide, as when the header's voxel size is half the true "
            "one. If the patient is a small child, give --weight."
        )
        return Finding("implausible_size", message)
    if _ML_PER_KG[0] <= volume_ml / weight_kg <= _ML_PER_KG[1]:
        return None
    width_mm, is_whole = _width_mm(scan, liver)
    ratio = width_mm / _USUAL_WIDTH_MM / (weight_kg / _USUAL_WEIGHT_KG) ** (1 / 3)
    if ratio <= _WIDTH_RATIOS[1] and (ratio >= _WIDTH_RATIOS[0] or not is_whole):
        return None
    message = (
        f"A body {width_mm / 10:.0f} cm wide does not weigh {weight_kg:g} kg: the header's voxel size is "
        "wrong, or the weight is, which --weight corrects."
    )
    return Finding("header_contradicts_anatomy", message)


def _width_mm(scan: Volume, liver: Region) -> tuple[float, bool]:
    """The longest line of tissue across the liver's middle slice, and whether that is the whole body."""
    ras, box = to_ras(scan), Orientation.of(scan.affine).box(liver.box, scan.shape)
    field = imaged_field(scan)
    level = (box[2].start + box[2].stop - 1) // 2 // field.steps[2]
    tissue = field.tissue[:, :, min(level, field.tissue.shape[2] - 1)]
    voxels = int(tissue.sum(axis=0).max() * field.steps[0])
    depths = tissue.sum(axis=1)
    is_cut = depths[[0, -1]].max() > _MOST_ARM_DEPTH * depths.max()
    is_whole = not is_cut and box[0].stop - box[0].start < _MOST_LIVER_WIDTH * voxels
    return voxels * float(ras.spacing_mm[0]), is_whole
