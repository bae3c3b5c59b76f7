"""What a scan's header says against itself."""

import numpy as np

from liverflow.findings import Finding
from liverflow.volume import Volume


def header_doubts(scan: Volume) -> tuple[Finding, ...]:
    """Any of these withholds the volume, whoever drew the mask: nothing tells which field is right."""
    conflict = scan.source.size_conflict
    if conflict is None:
        return ()
    used, other = (" x ".join(f"{mm:.4g}" for mm in size) for size in (conflict.used_mm, conflict.other_mm))
    message = (
        f"The header disagrees with itself on the {'voxel size' if conflict.used_mm[1:] else 'slice step'}: "
        f"{used} mm by the {conflict.used_name}, but {other} mm by the {conflict.other_name}. "
        "No volume is given until the wrong one is corrected."
    )
    return (Finding("voxel_size_conflict", message),)


def header_notes(scan: Volume) -> tuple[Finding, ...]:
    """Two NIfTI forms may differ by a registration. A mirror is a fault, though it changes no volume."""
    if scan.source.qform is None or np.linalg.det(scan.source.qform) * np.linalg.det(scan.affine) > 0:
        return ()
    message = "The file's sform and qform disagree. The sform was used; by the qform the scan is mirrored."
    return (Finding("forms_disagree", message),)
