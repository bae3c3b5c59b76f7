"""From the classifier's score for each segment to one liver in three dimensions."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Array, Mask
from liverflow.methods.waterflow.features import segment_means
from liverflow.methods.waterflow.settings import Settings

MIN_OVERLAP = 0.6
MIN_PROBABILITY = 0.02
MIN_ON_MAP = 0.15


def select_liver(segments: Array, probability: Array, settings: Settings) -> Mask:
    """The segments taken as liver.

    The dome and the tip are small, like most false segments. So with `link_slices` a segment that the
    classifier does not rule out also counts if it lies mostly on the liver of the slice above or below.
    """
    liver = paint(segments, probability > 0.5)
    if not settings.link_slices or segments.shape[2] == 1:
        return liver
    liver = largest_component(liver)
    while True:
        beside = np.zeros_like(liver)
        beside[..., 1:] = liver[..., :-1]
        beside[..., :-1] |= liver[..., 1:]
        continues = (segment_means(segments, beside) > MIN_OVERLAP) & (probability > MIN_PROBABILITY)
        grown = liver | paint(segments, continues)
        if np.array_equal(grown, liver):
            return liver
        liver = grown


def on_the_map(segments: Array, liver_map: Array) -> Array:
    """For each segment. A single slice has no neighbours to rule out a vertebra of the liver's texture."""
    return np.asarray(segment_means(segments, liver_map) > MIN_ON_MAP)


def paint(segments: Array, values: Array) -> Array:
    """An image with each segment's value, and zero between them."""
    return np.asarray(np.pad(values, (1, 0))[segments])


def largest_component(mask: Mask) -> Mask:
    components, count = ndimage.label(mask)
    return np.asarray(components == np.bincount(components[mask]).argmax()) if count else mask
