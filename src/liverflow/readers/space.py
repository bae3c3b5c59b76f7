"""Patient space as the formats name it."""

import numpy as np

from liverflow.volume import Array

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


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
