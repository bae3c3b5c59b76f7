"""Resampling along one axis as a matrix product, which is quicker than a filter."""

import numpy as np

from liverflow.imaging.volume import Array

_BAND_ROWS = 32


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


def blurred(planes: Array, width_pixels: float) -> Array:
    """Within each plane."""
    rows, columns = (resampling_matrix(np.arange(n), n, width=width_pixels) for n in planes.shape[1:])
    return np.asarray(rows @ planes @ columns.T)


def bands(weights: Array, rows: int = _BAND_ROWS) -> list[tuple[slice, Array, slice]]:
    """The matrix in pieces that leave out most of its zeros: the targets, their weights, and the samples."""
    pieces = []
    for first in range(0, len(weights), rows):
        targets = slice(first, first + rows)
        used = np.flatnonzero(weights[targets].any(axis=0))
        samples = slice(used[0], used[-1] + 1) if used.size else slice(0, 0)
        pieces.append((targets, np.ascontiguousarray(weights[targets, samples]), samples))
    return pieces


class PlaneResampler:
    """Multiplies the last two axes of an array by a matrix each."""

    def __init__(self, along_rows: Array, along_columns: Array) -> None:
        self._rows, self._columns = bands(along_rows), bands(along_columns)
        self.shape = len(along_rows), len(along_columns)

    def __call__(self, planes: Array) -> Array:
        half = np.empty((len(planes), self.shape[0], planes.shape[2]), np.float32)
        for targets, weights, samples in self._rows:
            np.matmul(weights, planes[:, samples], out=half[:, targets])
        lines = half.reshape(len(planes) * self.shape[0], planes.shape[2])
        whole = np.empty((len(lines), self.shape[1]), np.float32)
        for targets, weights, samples in self._columns:
            np.matmul(lines[:, samples], weights.T, out=whole[:, targets])
        return whole.reshape(len(planes), *self.shape)
