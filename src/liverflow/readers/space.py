"""Patient space as the formats name it."""

import numpy as np

from liverflow.imaging.volume import Array, SizeConflict

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# How far two statements of a step may differ; more where one is the other rounded to 0.1 or 1 mm.
_SIZE_TOLERANCE, _ROUNDED_TOLERANCE = 0.02, 0.05


def affine_of(axes: Array, origin: Array) -> Array:
    """The affine whose columns are the three `axes`, each a step of one voxel."""
    affine = np.eye(4)
    affine[:3, :3] = np.transpose(axes)
    affine[:3, 3] = origin
    return affine


def plane_of(affine: Array) -> str:
    """The anatomical plane nearest to that of the first two axes."""
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    return ("sagittal", "coronal", "axial")[int(np.abs(normal).argmax())]


def size_conflict(used_name: str, affine: Array, stated_name: str, stated_mm: Array) -> SizeConflict | None:
    """Whether a second header field contradicts the steps along the affine's last axes beyond rounding."""
    count = len(stated_mm)
    with np.errstate(all="ignore"):
        axes = affine[:3, :3].T
        steps_mm = np.linalg.norm(axes, axis=1)[-count:]
        # On a sheared grid a field may give the distance between planes, which is less than the step.
        faces = np.linalg.norm(np.cross(np.roll(axes, 1, axis=0), np.roll(axes, 2, axis=0)), axis=1)
        nearest_mm = np.clip(stated_mm, (abs(np.linalg.det(axes)) / faces)[-count:], steps_mm)
        rounded = np.isclose(stated_mm, nearest_mm.round(1)) | np.isclose(stated_mm, nearest_mm.round())
        apart = np.abs(stated_mm / nearest_mm - 1) > np.where(rounded, _ROUNDED_TOLERANCE, _SIZE_TOLERANCE)
    if not (apart & (stated_mm > 0) & np.isfinite(stated_mm)).any():
        return None
    return SizeConflict(used_name, tuple(steps_mm.tolist()), stated_name, tuple(stated_mm.tolist()))
