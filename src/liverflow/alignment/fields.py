"""An image, smoothed to a few millimetres, that can be read at any place."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import ndimage

from liverflow.imaging.blocks import average_of_known, block_means
from liverflow.imaging.grid import transformed
from liverflow.imaging.volume import Array, Volume

_RANKED_QUANTILES = np.linspace(0.01, 0.99, 9)


def smoothed(image: Volume, step_mm: float) -> Volume:
    """On voxels of about `step_mm`, or the image's own where those are larger."""
    blocks = block_means(image, step_mm)
    sigmas = np.sqrt(np.maximum((0.5 * step_mm / blocks.spacing_mm) ** 2 - 1 / 12, 0))
    blur = partial(ndimage.gaussian_filter, sigma=sigmas, truncate=2.5)
    return blocks.with_array(average_of_known(blur, blocks.array))


def ranked(image: Volume, step_mm: float) -> Volume:
    """Smoothed, with values from 0 to 1 by their rank, so that noise in a map's air drowns nothing."""
    blocks = block_means(image, step_mm)
    sample = blocks.array[::2, ::2, :: 1 + blocks.shape[2] // 16]
    if not (sample := sample[np.isfinite(sample)]).size:
        return blocks
    levels = np.unique(np.quantile(sample, _RANKED_QUANTILES))
    ranks = np.interp(blocks.array, levels, np.linspace(0, 1, levels.size))
    return smoothed(blocks.with_array(np.where(np.isnan(blocks.array), np.nan, ranks).astype("f4")), step_mm)


class Field:
    """Linear interpolation, which gives NaN beyond the image's outermost voxels."""

    def __init__(self, image: Volume) -> None:
        self._to_indices = np.linalg.inv(image.affine).astype(np.float32)
        self._sizes = np.reshape(image.shape, (3, 1)).astype(np.float32)
        padded = np.ascontiguousarray(np.pad(image.array, 1, mode="edge"), np.float32)
        self._voxels, self._strides = padded.ravel(), np.array(padded.strides) // padded.itemsize

    def values(self, points_mm: Array) -> Array:
        return self.values_and_slopes(points_mm)[0]

    def values_and_slopes(self, points_mm: Array) -> tuple[Array, Array]:
        """For points of shape (3, N). The slopes are per millimetre towards right, anterior and superior."""
        indices = transformed(self._to_indices, points_mm)
        outside = ((indices < -0.5) | (indices > self._sizes - 0.5)).any(axis=0)
        indices = np.minimum(np.maximum(indices, -0.5), self._sizes - 0.5) + 1
        lowest = np.floor(indices)
        shares = indices - lowest
        first = sum(row.astype(np.intp) * stride for row, stride in zip(lowest, self._strides, strict=True))
        corners = np.array(list(np.ndindex(2, 2, 2))) @ self._strides
        values = np.stack([self._voxels[corner:].take(first) for corner in corners])
        slopes: list[Array] = []
        for share in shares:  # each axis halves the corners that are left
            half = len(values) // 2
            rise = values[half:] - values[:half]
            slopes = [slope[:half] + share * (slope[half:] - slope[:half]) for slope in slopes] + [rise]
            values = values[:half] + share * rise
        values[0, outside] = np.nan
        return values[0], self._to_indices[:3, :3].T @ np.concatenate(slopes)
