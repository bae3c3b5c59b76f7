"""Overlap, volume and surface metrics, as the CHAOS challenge defines them (Kavur et al. 2021)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from liverflow.errors import InputError
from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask

# From these values on, a metric earns no points in the CHAOS score.
_MIN_DICE, _MAX_RAVD_PERCENT, _MAX_ASSD_MM, _MAX_MSSD_MM = 0.8, 5.0, 15.0, 60.0


@dataclass(frozen=True)
class Scores:
    """Two empty masks agree perfectly. With one empty, what has no finite value is None."""

    dice: float
    precision: float
    accuracy: float
    ravd_percent: float | None  # relative absolute volume difference
    assd_mm: float | None  # average symmetric surface distance
    mssd_mm: float | None  # maximum symmetric surface distance (Hausdorff)
    hd95_mm: float | None  # its 95th percentile
    chaos_score: float | None  # None for a slice


def dice(a: Mask, b: Mask) -> float:
    """Twice the overlap over the sum of the sizes; 1 for two empty masks."""
    a, b = _as_pair(a, b)
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(a & b) / total) if total else 1.0


def score(prediction: Mask, reference: Mask, spacing_mm: ArrayLike) -> Scores:
    """Score two masks on one grid. `spacing_mm` is a voxel's three sizes, or its edges as matrix columns."""
    prediction, reference = _as_pair(prediction, reference)
    voxels = prediction.size
    # The margin keeps the box's faces from being taken for the image's edge.
    box = bounding_box(prediction | reference, margin=1)
    prediction, reference = prediction[box], reference[box]
    predicted, true, shared = (
        int(np.count_nonzero(m)) for m in (prediction, reference, prediction & reference)
    )
    if not predicted and not true:
        return Scores(1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 100.0)

    overlap = dice(prediction, reference)
    ravd = 100 * abs(predicted - true) / true if true else None
    assd = mssd = hd95 = None
    if shared == predicted == true:
        assd = mssd = hd95 = 0.0
    elif (distances := _surface_distances_mm(prediction, reference, np.asarray(spacing_mm, float))).size:
        assd, mssd, hd95 = (
            float(distances.mean()),
            float(distances.max()),
            float(np.percentile(distances, 95)),
        )
    points = (
        100 * overlap if overlap >= _MIN_DICE else 0.0,
        _points(ravd, _MAX_RAVD_PERCENT),
        _points(assd, _MAX_ASSD_MM),
        _points(mssd, _MAX_MSSD_MM),
    )
    return Scores(
        dice=overlap,
        precision=shared / predicted if predicted else 0.0,
        accuracy=1 - (predicted + true - 2 * shared) / voxels,
        ravd_percent=ravd,
        assd_mm=assd,
        mssd_mm=mssd,
        hd95_mm=hd95,
        chaos_score=sum(points) / len(points),
    )


def _as_pair(a: Mask, b: Mask) -> tuple[Mask, Mask]:
    if a.shape != b.shape:
        raise InputError(f"masks of shapes {a.shape} and {b.shape} cannot be compared")
    return np.asarray(a, bool), np.asarray(b, bool)


def _points(error: float | None, limit: float) -> float:
    return 0.0 if error is None else max(100 * (1 - error / limit), 0.0)


def _surface_distances_mm(a: Mask, b: Mask, spacing_mm: Array) -> Array:
    """From each border voxel of either mask to the other's nearest; none if either has no border."""
    edges_mm = np.diag(spacing_mm) if spacing_mm.ndim == 1 else spacing_mm
    first, second = (np.argwhere(_border(mask)) @ edges_mm.T for mask in (a, b))
    if not len(first) or not len(second):
        return np.empty(0)
    # Plain midpoint splits without tight boxes stay fast when the two surfaces lie far apart.
    return np.concatenate(
        [
            KDTree(target, leafsize=64, balanced_tree=False, compact_nodes=False).query(points)[0]
            for points, target in ((first, second), (second, first))
        ]
    )


def _border(mask: Mask) -> Mask:
    """The mask less its 6-neighbour erosion. A face cut by the image's edge is no border."""
    inner = mask.copy(order="K")
    for axis in range(mask.ndim):
        source, target = np.moveaxis(mask, axis, 0), np.moveaxis(inner, axis, 0)
        target[1:] &= source[:-1]
        target[:-1] &= source[1:]
    return mask & ~inner
