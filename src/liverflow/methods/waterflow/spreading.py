"""Three ways in which a value spreads through an image: freely, up to edges, and along the easiest paths."""

from __future__ import annotations

import numpy as np

from liverflow.imaging.volume import Array, Mask
from liverflow.methods.shapes.sampling import along_axes
from liverflow.methods.waterflow.flow import compiled

REACH_MM = 30  # how far a value spreads through even tissue
SWEEPS = ((1, 1, 1), (-1, -1, -1), (1, -1, 1), (-1, 1, -1))  # the direction along each axis


def blurred(values: Array, sigmas_mm: tuple[float, float, float], spacing_mm: Array) -> Array:
    """A Gaussian blur. As three matrix products, it costs the same at any width."""
    weights = []
    for size, sigma in zip(values.shape, np.maximum(sigmas_mm / spacing_mm, 0.01), strict=True):
        distance = np.subtract.outer(np.arange(size), np.arange(size)) / sigma
        bell = np.exp(-0.5 * distance**2) * (np.abs(distance) < 3)
        weights.append((bell / bell.sum(axis=1, keepdims=True)).astype(np.float32))
    return along_axes(values, weights)


def openness(guide: Array, spacing_mm: Array) -> list[Array]:
    """For each axis, how freely a value passes to the next voxel. A step of 1 in `guide` is an edge."""
    return [
        np.exp(-np.abs(np.diff(guide, axis=axis)) - np.float32(step_mm / REACH_MM))
        for axis, step_mm in enumerate(spacing_mm)
    ]


def spread_to_edges(values: Array, passing: list[Array]) -> Array:
    """`values` evened out within each region that edges enclose. `passing` is from `openness`."""
    spread = values.copy()
    for axis in (0, 1, 2, 0, 1):
        shape = (int(np.prod(spread.shape[:axis])), -1, int(np.prod(spread.shape[axis + 1 :])))
        if spread.shape[axis] > 1:
            _mix_along_rows(spread.reshape(shape), passing[axis].reshape(shape))
    return spread


def easiest_paths(start: Mask, heights: Array, tolls: Array, slice_steps: float) -> tuple[Array, Array]:
    """For each voxel, the lowest pass and the least toll on a way from `start`. Heights are at most 1."""
    passes = np.where(start, heights, np.float32(1))
    totals = np.where(start, np.float32(0), np.float32(1e4))
    for directions in SWEEPS:
        _sweep(passes, totals, heights, tolls, np.float32(slice_steps), *directions)
    return passes, totals


@compiled
def _mix_along_rows(values: Array, passing: Array) -> None:
    """Along the middle axis, forwards and then backwards, in place."""
    for block in range(len(values)):
        rows, shares = values[block], passing[block]
        for row in range(1, len(rows)):
            for n in range(rows.shape[1]):
                rows[row, n] += shares[row - 1, n] * (rows[row - 1, n] - rows[row, n])
        for row in range(len(rows) - 2, -1, -1):
            for n in range(rows.shape[1]):
                rows[row, n] += shares[row, n] * (rows[row + 1, n] - rows[row, n])


@compiled
def _sweep(
    passes: Array,
    totals: Array,
    heights: Array,
    tolls: Array,
    slice_steps: np.float32,
    di: int,
    dj: int,
    dk: int,
) -> None:
    """Offer each voxel the ways through the three neighbours that the sweep has just left."""
    columns, rows, slices = passes.shape
    first_i, first_j, first_k = (columns - 1) * (di < 0), (rows - 1) * (dj < 0), (slices - 1) * (dk < 0)
    for a in range(columns):
        i, left_i = np.uintp(first_i + di * a), np.uintp(first_i + di * max(a - 1, 0))
        for b in range(rows):
            j, left_j = np.uintp(first_j + dj * b), np.uintp(first_j + dj * max(b - 1, 0))
            for c in range(slices):
                k, left_k = np.uintp(first_k + dk * c), np.uintp(first_k + dk * max(c - 1, 0))
                lowest = min(passes[left_i, j, k], passes[i, left_j, k], passes[i, j, left_k])
                passes[i, j, k] = min(passes[i, j, k], max(lowest, heights[i, j, k]))
                in_slice = min(totals[left_i, j, k], totals[i, left_j, k]) + tolls[i, j, k]
                across = totals[i, j, left_k] + slice_steps * tolls[i, j, k]
                totals[i, j, k] = min(totals[i, j, k], in_slice, across)
