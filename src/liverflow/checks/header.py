"""What a scan's header says against itself, or against the scan."""

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.segmentation.findings import Finding


def header_doubts(scan: Volume) -> tuple[Finding, ...]:
    """Any of these withholds the volume, whoever drew the mask."""
    doubts = []
    if conflict := scan.source.size_conflict:
        used, other = (
            " x ".join(f"{mm:.4g}" for mm in size) for size in (conflict.used_mm, conflict.other_mm)
        )
        what = "voxel size" if len(conflict.used_mm) == 3 else "slice spacing"
        message = (
            f"The header disagrees with itself on the {what}: "
            f"{used} mm by the {conflict.used_name}, but {other} mm by the {conflict.other_name}. "
            "No volume is given until the wrong one is corrected."
        )
        doubts.append(Finding("voxel_size_conflict", message))
    if scan.source.derivation == "projection":
        message = "The scan is a projection, in which an organ's outline is not its true one."
        doubts.append(Finding("projection", message))
    return tuple(doubts)


def header_notes(scan: Volume) -> tuple[Finding, ...]:
    source, notes = scan.source, []
    # Two NIfTI forms may differ by a registration. A mirror is a fault, though it changes no volume.
    if source.qform is not None and np.linalg.det(source.qform) * np.linalg.det(scan.affine) < 0:
        message = (
            "The file states two orientations that mirror each other. Its sform was used, not its qform."
        )
        notes.append(Finding("forms_disagree", message))
    if source.derivation in ("map", "subtraction"):
        notes.append(Finding("derived_image", f"The scan is a {source.derivation}, not an acquired image."))
    if source.uncorrected:
        message = "The scan was stored without distortion correction (ND), which may bias the volume."
        notes.append(Finding("no_distortion_correction", message))
    return tuple(notes)
