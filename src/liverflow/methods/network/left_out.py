"""Signs of what the mask leaves out or wrongly takes in, each with the place where it is strongest."""

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import crop, resample
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.network.inputs import NEIGHBOUR_STEP_PIXELS, quantile
from liverflow.methods.network.passes import Pass
from liverflow.methods.shapes.missing import find_missing

_STEP_PIXELS = 2
_SOLID_MM = 12.0  # anything thinner is the blur of an edge
_NEAR_MM = 32.0
# Grey levels, over that of the surest liver.
_LIKE_LIVER = (0.8, 1.2)
_UNLIKE_LIVER = (0.72, 1.4)
_VOID = 0.35
_FAINT_LOGIT = -2.5  # fainter answers are all over the image
# A lobe of another signal and a collection in its place can look alike, so either answer must be very sure.
_SURELY_IN_LOGIT = 3.0
_SURELY_OUT_LOGIT = -5.5


def solid_doubts(fine: Pass, affine: Array) -> dict[str, Volume]:
    """For each sign, how far each voxel bears it out, from 0 to 1. `affine` is that of the pass's lattice."""
    every = (slice(None), *[slice(_STEP_PIXELS // 2, None, _STEP_PIXELS)] * 2)
    liver = crop(Volume(fine.organ, affine), every)

    def probability(*names: str) -> Array:
        """Of the likeliest of these structures."""
        coarser = NEIGHBOUR_STEP_PIXELS // _STEP_PIXELS
        logits = [
            each[every] if each.shape == fine.logits.shape else each.repeat(coarser, 1).repeat(coarser, 2)
            for each in (fine.answer[name] for name in names)
        ]
        likeliest = np.max(logits, axis=0)
        return np.where(likeliest > _FAINT_LOGIT, 1 / (1 + np.exp(-likeliest)), 0)

    logits, found, mass = fine.logits[every], probability("liver"), probability("mass")
    unexplained = ~liver.array * (1 - probability(*(set(fine.answer) - {"liver", "mass"})))
    grey = _relative_grey(fine.greys[every], logits, liver.array)
    # Shape alone cannot tell a lobe that was missed from one that was removed, but what lies there can.
    missing = resample(find_missing(liver).probability, liver.shape, liver.affine).array
    may_be_liver = (found > 0) | _within(grey, _LIKE_LIVER) | ((grey < _VOID) & (logits > _SURELY_OUT_LOGIT))
    may_be_other = ~_within(grey, _UNLIKE_LIVER) & (mass < 0.5) & (logits < _SURELY_IN_LOGIT)
    near = ndimage.maximum_filter(liver.array, 2 * np.rint(_NEAR_MM / liver.spacing_mm).astype(int) + 1)
    signs = {
        "tissue_left_out": unexplained * np.maximum(near * found, _against(liver.array, mass)),
        "part_missing": unexplained * missing * may_be_liver,
        "tissue_taken_in": liver.array * np.maximum(1 - found, may_be_other),
    }
    size = np.maximum(np.rint(_SOLID_MM / liver.spacing_mm), 2).astype(int)
    return {name: liver.with_array(ndimage.grey_opening(sign, size)) for name, sign in signs.items()}


def _within(values: Array, ends: tuple[float, float]) -> Mask:
    return (values > ends[0]) & (values < ends[1])


def _relative_grey(greys: Array, logits: Array, liver: Mask) -> Array:
    """Over the median of the mask's surest third, since most of a wrong mask may be other tissue."""
    if not liver.any():
        return greys
    surest = liver & (logits >= quantile(logits[liver], 0.7))
    return greys / max(quantile(greys[surest], 0.5), 1e-30)


def _against(liver: Mask, sign: Array) -> Array:
    """The parts of a sign that touch the liver."""
    parts, count = ndimage.label((sign > 0) | liver)
    return np.asarray(sign * (np.bincount(parts[liver], minlength=count + 1) > 0)[parts])


def strongest_mm(sign: Volume) -> tuple[float, float, float]:
    """In RAS."""
    size = np.maximum(np.rint(2 * _SOLID_MM / sign.spacing_mm), 1).astype(int)
    index = np.unravel_index((ndimage.uniform_filter(sign.array, size) * sign.array).argmax(), sign.shape)
    return sign.position_mm(index)
