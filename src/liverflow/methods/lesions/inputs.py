"""What the lesion network sees, in training and in use.

It has the layers of the liver's network, but labels every plane of a column, on finer pixels.
"""

import numpy as np

from liverflow.imaging.volume import Array

PIXEL_MM = 1.4
LEAST_PLANE_STEP_MM = 3.0
LESION_CHANNEL = 1  # of the outlined ones; the first is the liver
_LINEAR_CONTRAST = 0.16


def contrast(planes: Array, liver_grey: float) -> Array:
    """Grey levels against the liver's own: nearly linear where lesions are faint, and compressed beyond."""
    relative = np.clip(planes / np.float32(liver_grey), 0, 8) - 1
    return np.asarray(0.8 * np.arcsinh(relative / _LINEAR_CONTRAST), np.float32)


def stacks_of(planes: Array) -> Array:
    """Each plane but the first and the last, between its two neighbours."""
    return np.stack([planes[:-2], planes[1:-1], planes[2:]], axis=1)
