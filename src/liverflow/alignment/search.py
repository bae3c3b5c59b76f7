"""A first guess at where the liver lies in another image: the shift with most mutual information."""

from __future__ import annotations

import numpy as np

from liverflow.alignment.patches import Patches
from liverflow.imaging.grid import values_in
from liverflow.imaging.volume import Array, Volume

# Towards right, anterior and superior. Between expiration and inspiration a liver may move by 50 mm.
REACH_MM = np.array([20.0, 30.0, 50.0])
_STEP_MM = 10.0
_POINTS, _LEAST_POINTS = 4000, 60
_LIVER_QUANTILES, _OTHER_QUANTILES = (0.15, 0.85), (0.15, 0.3, 0.5, 0.7, 0.85)
_CLASSES, _BINS = len(_LIVER_QUANTILES) + len(_OTHER_QUANTILES) + 2, 8
# Where the anatomy leaves a direction open, as across a thin slab, this prefers the smaller shift.
_PENALTY_AT_20_MM = 0.01


def best_shift(patches: Patches, image: Volume, around_mm: Array) -> Array | None:
    """None if the image has hardly a value near the liver."""
    known = np.flatnonzero(patches.known)
    if known.size < _LEAST_POINTS:
        return None
    chosen = np.random.default_rng(0).choice(known, min(_POINTS, known.size), replace=False)
    points_mm, classes = patches.points_mm[:, chosen], _classes(patches, chosen)

    # The points lie on a lattice, and so do all their shifts: the image is read once.
    low_mm = points_mm.min(axis=1) - REACH_MM
    shape = np.rint((points_mm.max(axis=1) + REACH_MM - low_mm) / patches.step_mm).astype(int) + 1
    lattice_mm = np.indices(shape).reshape(3, -1) * patches.step_mm + (low_mm + around_mm)[:, None]
    values = values_in(image, lattice_mm)
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    places = strides @ np.rint((points_mm - low_mm[:, None]) / patches.step_mm).astype(int)
    sample = values[np.isfinite(values)][::7]
    if sample.size < _LEAST_POINTS:
        return None
    bins = np.where(np.isfinite(values), _binned(values, sample, np.arange(1, _BINS) / _BINS), _BINS)

    steps = [np.arange(-mm, mm + 1, _STEP_MM) for mm in REACH_MM]
    shifts_mm = np.array(np.meshgrid(*steps, indexing="ij")).reshape(3, -1).T
    counts = [
        np.bincount(bins[places + offset] * _CLASSES + classes, minlength=(_BINS + 1) * _CLASSES)
        for offset in np.rint(shifts_mm @ strides / patches.step_mm).astype(int)
    ]
    information = _mutual_information(np.reshape(counts, (-1, _BINS + 1, _CLASSES))[:, :_BINS])
    penalty = _PENALTY_AT_20_MM * np.square(shifts_mm / 20).sum(axis=1)
    return np.asarray(around_mm + shifts_mm[np.argmax(information * (1 - penalty))])


def _classes(patches: Patches, chosen: Array) -> Array:
    """Liver or not, and how bright."""
    signal, in_liver = patches.signal.ravel()[chosen], patches.inside.ravel()[chosen] > 0.5
    liver_classes = _binned(signal, signal[in_liver], _LIVER_QUANTILES) + len(_OTHER_QUANTILES) + 1
    return np.where(in_liver, liver_classes, _binned(signal, signal[~in_liver], _OTHER_QUANTILES))


def _mutual_information(counts: Array) -> Array:
    """Of each joint histogram, less what chance gives so few points."""
    totals = np.maximum(counts.sum(axis=(1, 2)), 1)
    joint = counts / totals[:, None, None]
    expected = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    ratio = np.divide(joint, expected, out=np.ones_like(joint), where=joint > 0)
    return np.asarray((joint * np.log(ratio)).sum(axis=(1, 2)) - _BINS * _CLASSES / totals)


def _binned(values: Array, sample: Array, quantiles: Array | tuple[float, ...]) -> Array:
    """Bins between the sample's quantiles. A value that most of the sample has gets a bin of its own."""
    edges = np.quantile(sample, quantiles, method="lower") if sample.size else np.zeros(0)
    bins = np.zeros(values.shape, np.uint8)
    for edge, previous in zip(edges, (None, *edges), strict=False):
        bins += values > edge if edge == previous else values >= edge
    return bins
