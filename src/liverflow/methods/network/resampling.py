"""Resampling along one axis as a matrix product, which is quick and needs no further import."""

import numpy as np

from liverflow.volume import Array


def resampling_matrix(targets: Array, size: int, *, width: float = 1.0, cubic: bool = False) -> Array:
    """Weights, one row a target, that read `size` samples at fractional indices and repeat the ends.

    A `width` above 1 widens the kernel, to average what a coarser grid cannot hold.
    """
    width = max(width, 1.0)
    distance = np.abs(np.clip(targets, 0, size - 1)[:, None] - np.arange(size)) / width
    if cubic:  # Catmull-Rom
        near = (1.5 * distance - 2.5) * distance**2 + 1
        far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
        weights = np.where(distance < 1, near, np.where(distance < 2, far, 0))
    else:
        weights = np.maximum(1 - distance, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
