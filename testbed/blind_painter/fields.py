"""These functions make smooth fields on a grid of thick slices."""

import numpy as np
from scipy import ndimage


def ramp(value, start, end):
    """The result rises smoothly from zero at the start to one at the end."""
    part = np.clip((value - float(start)) / float(end - start), 0, 1)
    return part * part * (3 - 2 * part)


def rounded_min(first_mm, second_mm, rounding_mm):
    """The result is the overlap of two shapes, with the corner between them rounded off."""
    near_mm = np.maximum(rounding_mm - np.abs(first_mm - second_mm), 0)
    return np.minimum(first_mm, second_mm) - near_mm * near_mm / (4 * rounding_mm)


def mix_axes(volume, matrices):
    """Each matrix resamples one axis, which is much faster than general interpolation."""
    for matrix in matrices:
        volume = np.tensordot(volume.astype(np.float32, copy=False), matrix.astype(np.float32), (0, 1))
    return volume


def enlarge(coarse, shape, step):
    """A field sampled at every step-th pixel of each slice is interpolated back to the full grid."""
    matrices = []
    for full, few, stride in zip(shape, coarse.shape, (step, step, 1), strict=True):
        position = np.minimum(np.arange(full) / stride, few - 1)
        matrices.append(np.maximum(1 - np.abs(position[:, None] - np.arange(few)), 0))
    return mix_axes(coarse, matrices)


def random_field(shape, spacing_mm, grain_mm, random):
    """The field has unit variance and blobs about one grain wide."""
    matrices = []
    for count, step_mm in zip(shape, spacing_mm, strict=True):
        position = np.arange(count) * step_mm / max(grain_mm * 0.6, step_mm)
        weights = np.exp(-((position[:, None] - np.arange(-2, position[-1] + 3)) ** 2))
        matrices.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    return mix_axes(random.standard_normal([m.shape[1] for m in matrices], dtype=np.float32), matrices)


def signed_distance_mm(mask, spacing_mm):
    """The distance to the surface is positive exactly where the mask is true."""
    coarse = mask[::3, ::3]
    sampling_mm = (3 * spacing_mm[0], 3 * spacing_mm[1], spacing_mm[2])
    far_mm = ndimage.distance_transform_edt(coarse, sampling_mm)
    far_mm -= ndimage.distance_transform_edt(~coarse, sampling_mm)
    far_mm = enlarge(far_mm - np.sign(far_mm) * spacing_mm[0], mask.shape, 3)
    # The coarse distance is jagged at the surface, where a blurred mask is the better measure.
    blurred = 2 * ndimage.uniform_filter(mask.astype(np.float32), (5, 5, 1)) - 1
    trust = ramp(np.abs(blurred), 0.6, 1)
    size_mm = np.abs(trust * far_mm + (1 - trust) * blurred * 2.5 * spacing_mm[0])
    ends = mask[..., 1:] != mask[..., :-1]
    for side_mm in (size_mm[..., 1:], size_mm[..., :-1]):
        np.minimum(side_mm, spacing_mm[2] / 2, out=side_mm, where=ends)
    return np.where(mask, size_mm + 0.05, -size_mm - 0.05)


def hull_distance_mm(mask, spacing_mm):
    """The result is the signed distance into the convex hull of a flat mask."""
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    along_mm = (np.moveaxis(np.indices(mask.shape), 0, -1) * spacing_mm) @ [np.cos(angles), np.sin(angles)]
    return (along_mm[mask].max(axis=0) - along_mm).min(axis=-1)


def coverage(inside_mm):
    """The result is the share of each voxel that a shape fills, given the distance into the shape."""
    across_mm = np.gradient(inside_mm, axis=2)
    return np.clip(0.5 + inside_mm / np.sqrt(6.5 + across_mm * across_mm), 0, 1)


def largest_part(mask):
    """The result keeps only the largest connected part of the mask."""
    parts, _ = ndimage.label(mask)
    return parts == np.bincount(parts[mask], minlength=2).argmax()
