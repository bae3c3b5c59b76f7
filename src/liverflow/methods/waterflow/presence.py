"""Whether a scan shows a liver at all: the flow finds lakes in any terrain."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.methods.waterflow.atlas import LIVER_GREY
from liverflow.methods.waterflow.summary import Trace

MIN_CONTRAST = 0.25  # noise and even fields have less
MIN_TRUNK_WIDTH_MM = 180  # a head, a limb or a spine's slab is narrower
MAX_SHARE_OF_TRUNK = 0.5  # a brain fills more of its slices
TISSUE_GREY = LIVER_GREY / 5


def holds_liver(trace: Trace) -> bool:
    """Whether what was found lies in a trunk, as one organ among others."""
    slices = trace.liver.any(axis=(0, 1))
    if not slices.any():
        return False
    pixel_mm = trace.original.spacing_mm[0]
    grey = ndimage.uniform_filter(trace.original.array[..., slices], round(12 / pixel_mm), axes=(0, 1))
    tissue = grey > TISSUE_GREY
    width_mm = np.median(tissue.any(axis=1).sum(axis=0)) * pixel_mm
    return bool(
        grey.std() > MIN_CONTRAST * grey.mean()
        and width_mm > MIN_TRUNK_WIDTH_MM
        and trace.liver.sum() < MAX_SHARE_OF_TRUNK * tissue.sum()
    )
