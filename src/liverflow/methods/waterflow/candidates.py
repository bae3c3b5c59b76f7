"""Equation 6: the candidate segments are the connected regions with more water than Otsu's threshold."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from liverflow.imaging.volume import Array, Mask
from liverflow.methods.waterflow.rainfall import REACH
from liverflow.methods.waterflow.settings import Settings

_WITHIN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[..., None], ((0, 0), (0, 0), (1, 1)))


def flooded(water: Array, liver_map: Array, settings: Settings) -> Mask:
    """One threshold for the whole scan leaves slices without liver dry; one for each always finds some."""
    if settings.otsu_per_slice:
        return np.asarray(water > [threshold_otsu(image) for image in np.moveaxis(water, 2, 0)])
    near = water[liver_map > REACH]
    return np.asarray(water > (threshold_otsu(near) if near.size else np.inf))


def candidate_segments(wet: Mask, settings: Settings) -> Array:
    """Segments numbered from 1, after an opening has cut the thin channels between organs."""
    return number_regions(ndimage.binary_opening(wet, disk(settings.opening_mm / settings.pixel_mm)))


def number_regions(mask: Mask) -> Array:
    """Number the regions that are connected within a slice."""
    return np.asarray(ndimage.label(mask, _WITHIN_SLICE)[0])


def disk(radius_pixels: float) -> Mask:
    """A structuring element that works within slices."""
    offsets = np.arange(-int(radius_pixels), int(radius_pixels) + 1)
    return np.asarray(np.hypot(offsets[:, None], offsets) <= radius_pixels)[..., None]
