"""The boundary: close with a disk, fill the holes, and smooth with an averaging filter."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Array, Mask
from liverflow.methods.waterflow.candidates import disk, number_regions
from liverflow.methods.waterflow.settings import Settings


def smooth_boundary(liver: Mask, settings: Settings) -> Array:
    """A field from 0 to 1 whose contour at the outline level is the liver's boundary."""
    element = disk(settings.closing_mm / settings.pixel_mm)
    rim = len(element)
    closed = ndimage.binary_closing(np.pad(liver, ((rim, rim), (rim, rim), (0, 0))), element)
    gaps = number_regions(~closed)
    filled = (gaps != gaps[0, 0])[rim:-rim, rim:-rim]
    width = int(settings.averaging_mm / settings.pixel_mm) // 2 * 2 + 1
    return np.asarray(ndimage.uniform_filter(filled.astype(np.float32), width, axes=(0, 1)))
