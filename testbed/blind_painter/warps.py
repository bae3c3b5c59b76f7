"""These functions move tissue, and the liver's outline moves with it."""

import numpy as np
from scipy import ndimage

from . import tissues
from .fields import coverage, enlarge, ramp, rounded_min


def warp(canvas, right_mm, forward_mm):
    """Each voxel takes the tissue that lay the given displacement away, within its own slice."""
    moved = np.abs(right_mm) + np.abs(forward_mm) > 0.15
    for index in np.flatnonzero(moved.any(axis=(0, 1))):
        at = (*np.nonzero(moved[..., index]), index)
        source = (at[0] - right_mm[at] / canvas.spacing_mm[0], at[1] - forward_mm[at] / canvas.spacing_mm[1])
        # Cubic interpolation keeps the grain of the noise, which linear interpolation would smooth.
        for volume, order in ((canvas.image, 3), (canvas.liver_mm, 1)):
            volume[at] = ndimage.map_coordinates(volume[..., index], source, order=order, mode="mirror")
    np.maximum(canvas.image, 0, out=canvas.image)


def swell(canvas, centre_mm, radius_mm, share):
    """Tissue moves away from a centre, so that new growth makes up this share of the radius."""
    offsets_mm = canvas.offsets_mm(centre_mm)
    reach = canvas.distance_mm(centre_mm) / float(radius_mm)
    push = share * ramp(reach, 3, 1.2) / np.maximum(reach, 1) ** 2 * canvas.mobility
    warp(canvas, push * offsets_mm[0], push * offsets_mm[1])


def retreat(canvas, gap_mm):
    """The liver draws back from its bed, and the result is the share of each voxel left empty."""
    before_mm = canvas.liver_mm.copy()
    slopes = np.gradient(ndimage.gaussian_filter(before_mm[::3, ::3], (3, 3, 0.6)), axis=(0, 1))
    length = np.hypot(*slopes) + 0.8
    push_mm = gap_mm * ramp(before_mm, 70, 0) * (before_mm > -1)
    warp(canvas, *(push_mm * enlarge(slope / length, canvas.shape, 3) for slope in slopes))
    # The old edge carries partial volume from its old neighbour, so it is painted over.
    opened = ramp(gap_mm, 0.3, 3)
    canvas.liver_mm = np.minimum(canvas.liver_mm, before_mm) - 1.2 * opened
    return coverage(before_mm + (2 if canvas.is_opposed else 1)) * (1 - coverage(canvas.liver_mm)) * opened


def pour_ascites(canvas, gap_mm, wet=True):
    """The liver draws back from the body wall, and fluid or fat takes its place."""
    # The bare area is fixed to the diaphragm, so no fluid gets behind it.
    free = ramp(canvas.off_spine_mm, 25, 65) * (0.15 + 0.85 * ramp(canvas.cavity_mm, 55, 20))
    gap = retreat(canvas, gap_mm * free)
    if not wet:
        canvas.paint(gap, canvas.signal(canvas.fat) * canvas.mottle(0.08), fatty=True)
        return
    # Fluid runs on down the gutter beneath the liver, around the solid organs.
    pool_mm = rounded_min(canvas.liver_mm + 1.5 * gap_mm + 3 * canvas.texture(24), canvas.cavity_mm - 2, 5)
    pool = coverage(np.minimum(pool_mm, -canvas.liver_mm)) * ramp(free, 0.45, 0.7) * (canvas.labels < 2)
    pool *= ramp(canvas.axes_mm[2], canvas.liver_quantile_mm(2, 0.4), canvas.liver_quantile_mm(2, 0.2))
    canvas.paint(np.maximum(gap, pool), canvas.signal(tissues.FLUID) * canvas.mottle(0.03))
