"""The ground that a click's water runs on. It is low where tissue belongs with the clicked voxel.

Heights are in spreads of the clicked tissue's signal.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.review.tools.coarse import CoarseGrid, around

SHORE, PLATEAU = 2.0, 4.0  # tissue below the shore is like that at the click
LEAST_SPREAD = 0.085  # as a share of the signal
EDGE_RISE = 5.0  # for a change of the organ's whole signal from one cell to the next
SHADING_MM = 20  # the coils' shading changes little over this distance
SURE = 0.997
# The ground of a drain rises by this for each depth of the click that it lies deeper in the mask.
INWARD_RISE = 1.5


@dataclass(frozen=True)
class Scale:
    step_mm: float  # of the terrain's cells
    sample_mm: float  # the tissue this near a click says what to look for
    most_drained: float  # the share of the mask that a drain may take unasked, against the network


ORGAN, LESION = Scale(3.5, 12, 0.5), Scale(2, 3, np.inf)


class CoarseScan:
    """What every click on one scan shares. `probability` is of `mask`'s structure, where a model knows it."""

    def __init__(self, scan: Volume, mask: Mask, probability: Array | None, scale: Scale = ORGAN) -> None:
        self.grid = CoarseGrid(scan.shape, scan.spacing_mm, scale.step_mm)
        self.scale = scale
        signal = self.grid.down(in_soft_tissue_window(scan).array)
        in_slice = np.argsort(self.grid.spacing_mm)[:2].tolist()  # the axes of the acquired slice
        self.signal = ndimage.median_filter(signal - np.percentile(signal, 1), 3, axes=sorted(in_slice))
        self.first_shares = self.grid.shares(mask)
        self.logits = None
        inside = self.first_shares > 0.5
        if probability is not None:
            chance = self.grid.down(probability).clip(1 - SURE, SURE)
            self.logits = np.log(chance / (1 - chance))
            inside |= chance > 0.5
        self.level = float(np.median(self.signal[inside]) if inside.any() else self.signal.mean())
        # Before the median, which wipes out the thin line between two organs of the same signal.
        slopes = np.hypot(_slope(signal, *in_slice), _slope(signal, *in_slice[::-1]))
        self.ridges = EDGE_RISE * slopes / (self.level or 1)


def _slope(signal: Array, along: int, across: int) -> Array:
    """Sobel's, within a slice."""
    differences = ndimage.correlate1d(signal, [-0.5, 0, 0.5], along)
    return np.asarray(ndimage.correlate1d(differences, [0.25, 0.5, 0.25], across))


def unlikeness(
    signal: Array, free: Mask, source: Array, sample_mm: float, coarse_scan: CoarseScan, organ: Mask | None
) -> Array:
    """How far each cell's signal is from that of the tissue around the click.

    If that tissue is like the `organ`'s, it is expected to grow brighter and darker as the organ does.
    """
    spacing_mm, level = coarse_scan.grid.spacing_mm, coarse_scan.level
    patch = around(source, np.rint(sample_mm / spacing_mm), signal.shape)
    sample = signal[patch][free[patch]]
    distances = np.abs(sample - signal[tuple(source)])
    centre = np.median(sample[distances <= np.quantile(distances, 0.75)])
    spread = np.hypot(1.48 * np.median(np.abs(sample - centre)), LEAST_SPREAD * (centre + level) / 2) or 1
    expected = centre
    if organ is not None and abs(centre - level) < SHORE * spread:
        weights = (organ & (np.abs(signal - level) < PLATEAU * spread)).astype(np.float32)
        weights[patch][free[patch] & (np.abs(signal[patch] - centre) < SHORE * spread)] = 3
        expected = _local_mean(signal, weights, SHADING_MM / spacing_mm, centre)
    return np.asarray(np.minimum(np.abs(signal - expected) / spread, PLATEAU), np.float32)


def _local_mean(signal: Array, weights: Array, sigmas: Array, far_away: float) -> Array:
    sums, counts = (
        ndimage.gaussian_filter(each, sigmas, truncate=2.5, mode="constant")
        for each in (weights * signal, weights)
    )
    return np.asarray((sums + 1e-3 * far_away) / (counts + 1e-3))


def with_network(heights: Array, support: Array, source: Array, *, adds: bool) -> tuple[Array, bool]:
    """`support` is the network's log odds that a cell is what the click would make it.

    Also returns whether the network agrees with the click. Then its probability alone is the terrain.
    """
    at_click = float(support[tuple(source)])
    by_network = np.clip(SHORE - 0.7 * support, 0, PLATEAU)
    if at_click > 0:
        return by_network, True
    heights = np.minimum(heights + 0.6 * np.clip(at_click - support, 0, 4), PLATEAU)
    return (np.minimum(heights, by_network) if adds else heights), False


def rising_inwards(heights: Array, inside: Mask, depth_mm: float, spacing_mm: Array) -> Array:
    """What lies between a drain's click and the outline is surely wrong. What lies deeper may be liver."""
    box = bounding_box(inside, margin=1)
    depths = ndimage.distance_transform_edt(inside[box], spacing_mm) / depth_mm
    risen = heights.copy()
    risen[box] += INWARD_RISE * np.clip(depths - 1, 0, None)
    return np.asarray(np.minimum(risen, PLATEAU))
