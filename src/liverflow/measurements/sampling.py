"""A region's signal in several images, read at the same points of its tissue."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from liverflow.imaging.grid import transformed, values_in
from liverflow.imaging.volume import Array, Volume
from liverflow.measurements.maps import LEAST_VOXELS, MapMeasurer
from liverflow.segmentation.regions import Region

_MOST_POINTS = 4000
_LEAST_KNOWN_SHARE = 0.5


def inner_points_mm(scan: Volume, regions: Sequence[Region]) -> dict[str, Array]:
    """Spread evenly over each region less its rim, as a map is measured. A liver comes before its parts."""
    if not regions:
        return {}
    measurer, points_mm = MapMeasurer(scan, regions[0]), {}
    for region in regions:
        core = measurer.core(region, scan)
        voxels = np.flatnonzero(core.array.T)
        if voxels.size < LEAST_VOXELS:
            voxels = np.flatnonzero(region.cropped.T)
        indices = np.unravel_index(voxels[:: voxels.size // _MOST_POINTS + 1], core.shape, order="F")
        points_mm[region.name] = transformed(core.affine, np.array(indices))
    return points_mm


def medians_at(image: Volume, points_mm: Mapping[str, Array]) -> dict[str, float]:
    """Of the regions that lie mostly in the image's field."""
    medians = {}
    for name, points in points_mm.items():
        values = values_in(image, points)
        if (known := values[np.isfinite(values)]).size > _LEAST_KNOWN_SHARE * values.size:
            medians[name] = float(np.median(known))
    return medians
