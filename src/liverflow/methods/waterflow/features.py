"""Equations 7 to 9 and the texture: eight features for each segment."""

from __future__ import annotations

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.atlas import BINS, grey_bins

FEATURES = (
    "contrast",
    "energy",
    "homogeneity",
    "correlation",
    "entropy",
    "mean_grey",
    "mean_water",
    "area_mm2",
)


def segment_features(segments: Array, grey: Array, water: Array, pixel_mm: float) -> Array:
    """One row for each segment from 1 on, with the columns of `FEATURES`."""
    pixels = np.bincount(segments.ravel())[1:]
    means = [segment_means(segments, image) for image in (grey, water)]
    return np.column_stack([*_texture(segments, grey_bins(grey), len(pixels)), *means, pixels * pixel_mm**2])


def segment_means(segments: Array, image: Array) -> Array:
    """The mean of an image in each segment from 1 on."""
    inside = segments > 0
    owner = segments[inside] - 1
    return np.asarray(np.bincount(owner, image[inside]) / np.maximum(np.bincount(owner), 1))


def _texture(segments: Array, levels: Array, count: int) -> list[Array]:
    owner, first, second, share = _co_occurrence(segments, levels)

    def expected(values: Array) -> Array:
        return np.bincount(owner, share * values, count)

    mean = expected(first)[owner]
    variance = expected((first - mean) ** 2)
    covariance = expected((first - mean) * (second - mean))
    return [
        expected((first - second) ** 2),
        expected(share),
        expected(1 / (1 + np.abs(first - second))),
        np.divide(covariance, variance, out=np.ones(count), where=variance > 1e-12),
        expected(-np.log2(share)),
    ]


def _co_occurrence(segments: Array, levels: Array) -> tuple[Array, Array, Array, Array]:
    """The entries above zero of each segment's symmetric matrix, averaged over 0 and 90 degrees."""
    keys, weights = [], []
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        paired = (segments[here] == segments[there]) & (segments[here] > 0)
        owner, a, b = segments[here][paired].astype(np.int64) - 1, levels[here][paired], levels[there][paired]
        keys += [(owner * BINS + a) * BINS + b, (owner * BINS + b) * BINS + a]
        weights += [1 / np.bincount(owner)[owner]] * 2
    entries, entry_of_pair = np.unique(np.concatenate(keys), return_inverse=True)
    weight = np.bincount(entry_of_pair, np.concatenate(weights))
    owner = entries // BINS**2
    return owner, entries // BINS % BINS, entries % BINS, weight / np.bincount(owner, weight)[owner]
