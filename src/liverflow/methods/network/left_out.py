"""Signs of what the mask leaves out or wrongly takes in, each with the place where it is strongest."""

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import crop, grown, opened
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.network.inputs import NEIGHBOUR_STEP_PIXELS, quantile
from liverflow.methods.network.passes import Pass
from liverflow.methods.shapes.missing import find_missing
from liverflow.methods.shapes.sampling import resampled_small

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
_LEAST_DECIDING_SHARE = 0.05  # of the mask; a smaller mass cannot make the volume wrong
_LEAST_EMBRACED_SHARE = 0.6  # of a mass; one within the liver lies 65 % or more in the hull of the rest
# A mass or a patch with more of its surface on the mask's own may be a neighbour.
_MOST_FREE_SURFACE = 0.38
_MASS_SURELY_IN_LOGIT = 2.5  # the network calls a mass that only presses on the liver its own at up to 91 %
_PATCH_SURELY_IN_LOGIT = 4.0  # the network calls a collection under the body wall liver at up to 98 %
_FAINT_SHARE = 0.3  # of a sign's strongest value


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
    missing = resampled_small(find_missing(liver).probability, liver)
    may_be_liver = (found > 0) | _within(grey, _LIKE_LIVER) | ((grey < _VOID) & (logits > _SURELY_OUT_LOGIT))
    is_other = liver.array & ~_within(grey, _UNLIKE_LIVER) & (mass < 0.5)
    may_be_other = is_other & (logits < _SURELY_IN_LOGIT)
    near = grown(liver.array, liver.spacing_mm, _NEAR_MM)
    signs = {
        "tissue_left_out": unexplained * np.maximum(near * found, _against(liver.array, mass)),
        "part_missing": unexplained * missing * may_be_liver,
        "tissue_taken_in": liver.array * np.maximum(1 - found, may_be_other),
    }
    size = np.maximum(np.rint(_SOLID_MM / liver.spacing_mm), 2).astype(int).clip(max=liver.shape)
    # Nothing lies beyond the ends, or else the blur in an end slice would count as solid.
    solid = {name: opened(sign, size) for name, sign in signs.items()}
    is_mass = liver.array & (mass > 0.5)
    patches = _unsure_at_surface(is_other, liver.array, logits < _PATCH_SURELY_IN_LOGIT, size)
    masses = _unsure_at_surface(is_mass, liver.array, logits < _MASS_SURELY_IN_LOGIT, size)
    solid["tissue_taken_in"] = np.maximum(solid["tissue_taken_in"], patches)
    solid["mass_outside"] = (masses | _masses_outside(liver.array, is_mass, size)).astype(np.float32)
    return {name: liver.with_array(sign) for name, sign in solid.items()}


def _unsure_at_surface(parts: Mask, liver: Mask, is_unsure: Mask, solid_size: Array) -> Mask:
    """The large, solid pieces of `parts` that lie at the mask's surface, and are for the most part unsure.

    Each is liver or not as a whole, so the sum of its voxels' small doubts would understate the risk.
    """
    doubted, least_count = np.zeros_like(liver), _LEAST_DECIDING_SHARE * np.count_nonzero(liver)
    if np.count_nonzero(parts & is_unsure) <= least_count / 2:
        return doubted
    pieces, _ = ndimage.label(opened(parts, solid_size))
    for number in np.flatnonzero(np.bincount(pieces[pieces > 0]) > least_count):
        piece = pieces == number
        around = ndimage.binary_dilation(piece, iterations=2) & ~piece
        is_free = np.count_nonzero(around & ~liver) > _MOST_FREE_SURFACE * np.count_nonzero(around)
        if is_free and is_unsure[piece].mean() > 0.5:
            doubted |= piece
    return doubted


def _masses_outside(liver: Mask, mass: Mask, solid_size: Array) -> Mask:
    """The large masses in the mask that lie mostly beyond the hull of the rest of it.

    One that grows out of the liver and one that presses on it look alike, to every network that was tried.
    """
    outside = np.zeros_like(liver)
    least_count = _LEAST_DECIDING_SHARE * np.count_nonzero(liver)
    if np.count_nonzero(mass) <= least_count or len(liver) < 3:
        return outside
    from scipy.spatial import ConvexHull, QhullError

    # The mask is a little wider than a mass, and that rim would put every mass inside the hull.
    rest = opened(liver & ~ndimage.binary_dilation(mass), solid_size)
    try:
        faces = ConvexHull(np.argwhere(rest & ~ndimage.binary_erosion(rest))).equations
    except (QhullError, ValueError):  # little or nothing but the mass
        return mass
    masses, _ = ndimage.label(mass)
    for number in np.flatnonzero(np.bincount(masses[mass]) > least_count):
        voxels = np.argwhere(masses == number)
        some = voxels[:: 1 + len(voxels) // 1000]
        is_embraced = (some @ faces[:, :3].T + faces[:, 3] < 0.01).all(axis=1)
        if is_embraced.mean() < _LEAST_EMBRACED_SHARE:
            outside |= masses == number
    return outside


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
    if not sign.any():
        return sign
    parts, count = ndimage.label((sign > 0) | liver)
    return np.asarray(sign * (np.bincount(parts[liver], minlength=count + 1) > 0)[parts])


def strongest_mm(sign: Volume) -> tuple[float, float, float]:
    """The heart of the part of a sign that holds the most volume, in RAS."""
    parts, _ = ndimage.label(sign.array > _FAINT_SHARE * sign.array.max())
    weights = np.bincount(parts.ravel(), (sign.array * (parts > 0)).ravel())
    largest = sign.array * (parts == weights.argmax())
    size = np.maximum(np.rint(4 * _SOLID_MM / sign.spacing_mm), 1).astype(int)
    surrounded = ndimage.uniform_filter(largest, size, mode="constant") * (largest > 0)
    return sign.position_mm(np.unravel_index(surrounded.argmax(), sign.shape))
