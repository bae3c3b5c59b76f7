"""Small operations on volumes. Distances are signed: negative inside a shape."""

import numpy as np
from scipy import ndimage


def ramp(values, start, stop):
    """Rise smoothly from 0 at `start` to 1 at `stop`."""
    share = np.clip((values - float(start)) / float(stop - start), 0, 1)
    return share * share * (3 - 2 * share)


def overlap(first_mm, second_mm, rounding_mm=6.0):
    """Distance to the intersection of two shapes, with its corners rounded."""
    near = np.maximum(rounding_mm - np.abs(first_mm - second_mm), 0)
    return np.maximum(first_mm, second_mm) + near * near / (4 * rounding_mm)


def blur(volume, sigma_mm, spacing_mm):
    """Gaussian blur, skipping axes whose voxels are much wider than it."""
    sigmas = [sigma_mm / step if sigma_mm > 0.3 * step else 0 for step in spacing_mm]
    return ndimage.gaussian_filter(volume.astype(np.float32), sigmas, mode="nearest", truncate=2.5)


def signed_distance_mm(mask, spacing_mm):
    """Distance to the edge of a mask."""
    outside = ndimage.distance_transform_edt(~mask, spacing_mm)
    return (outside - ndimage.distance_transform_edt(mask, spacing_mm)).astype(np.float32)


def doubled(coarse, shape):
    """Undo `[::2, ::2]` by linear interpolation."""
    for axis in (0, 1):
        index = np.arange(shape[axis])
        after = np.minimum((index + 1) // 2, coarse.shape[axis] - 1)
        coarse = 0.5 * (coarse.take(index // 2, axis) + coarse.take(after, axis))
    return np.ascontiguousarray(coarse, np.float32)


def smooth_noise(axes_mm, scale_mm, random):
    """A random field of unit variance whose features are about `scale_mm` wide."""
    weights = []
    for axis_mm in axes_mm:
        places = (axis_mm.ravel() - axis_mm.min()) / scale_mm + 1 + random.random()
        weight = np.exp(-((places[:, None] - np.arange(int(places[-1]) + 3)) ** 2) / 0.9)
        weight[weight < 1e-4] = 0
        weights.append((weight / np.linalg.norm(weight, axis=1, keepdims=True)).astype(np.float32))
    field = random.standard_normal([weight.shape[1] for weight in weights], dtype=np.float32)
    for weight in weights:
        field = np.tensordot(field, weight, (0, 1))
    return field


def largest_part(mask):
    """The largest connected part of a mask."""
    parts, count = ndimage.label(mask)
    return parts == 1 + np.bincount(parts[mask])[1:].argmax() if count > 1 else mask


def unit(vector):
    """The vector at length 1."""
    vector = np.asarray(vector, np.float32)
    return vector / (np.linalg.norm(vector) + np.float32(1e-6))
