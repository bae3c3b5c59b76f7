"""Quantitative maps, measured in each region. A map's voxels are never resampled: the regions go to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from liverflow.imaging.grid import Box, carried, shrunk, values_in
from liverflow.imaging.volume import Array, Volume

if TYPE_CHECKING:
    from liverflow.alignment import Warp
    from liverflow.segmentation.regions import Region

RIM_MM = 5.0
LEAST_VOXELS = 10  # a region with fewer inside the rim is measured whole
_COVERAGE_POINTS = 8000
Alignment = Literal["registered", "by_position", "failed"]


@dataclass(frozen=True)
class MapFigures:
    """In the map's own units; None where there is no figure."""

    median: float | None = None
    q1: float | None = None
    q3: float | None = None
    mean: float | None = None
    sd: float | None = None
    coverage_percent: float | None = None  # of the whole region, rim included
    rim_mm: float | None = None
    iron_mg_per_g: float | None = None  # of the liver and its parts, from R2*


@dataclass(frozen=True)
class MeasuredMap:
    image: Volume = field(repr=False)  # as read, with NaN where it has no value
    figures: Mapping[str, MapFigures]  # by structure
    alignment: Alignment | None = None  # None where it was not tried
    offset_mm: tuple[float, ...] | None = None  # of the map's liver from the scan's, in RAS
    iron_field_t: float | None = None  # the field strength of the calibration for iron
    warp: Warp | None = field(default=None, repr=False)  # from the scan to the map

    def in_scans_place(self) -> Volume:
        """For a picture: voxels of the map's own size, each with the value that the warp leads to."""
        placed = moved(self.image, -np.array(self.offset_mm or (0, 0, 0)))
        if self.warp is None or not self.warp.weights_mm.any():
            return placed
        return self.warp.reversed().resample(self.image, placed, order=0, mode="nearest")


class MapMeasurer:
    """Keeps what the maps of one scan have in common."""

    def __init__(self, scan: Volume, liver: Region) -> None:
        self._affine, self._spacing_mm, self._liver = scan.affine, scan.spacing_mm, liver
        self._cores: dict[tuple[str, bytes], Volume] = {}
        self._points_mm: dict[str, Array] = {}
        self._lookups: dict[tuple[Volume, Warp, bytes], tuple[Box, Array]] = {}

    @property
    def liver_mask(self) -> Volume:
        return self._placed(self._liver, self._liver.cropped)

    def figures(self, region: Region, image: Volume, warp: Warp | None = None) -> MapFigures:
        """Without a warp, the region goes to the map by position."""
        coverage = self._coverage_percent(region, image, warp)
        values, rim_mm = self.values(region, image, warp), RIM_MM
        if values.size < LEAST_VOXELS:
            values, rim_mm = self._inside(self._placed(region, region.cropped), image, warp), 0.0
        if not values.size:
            return MapFigures(coverage_percent=0.0)
        median, q1, q3 = np.percentile(values, [50, 25, 75]).tolist()
        return MapFigures(median, q1, q3, float(values.mean()), float(values.std()), coverage, rim_mm)

    def values(self, region: Region, image: Volume, warp: Warp | None = None) -> Array:
        """Those inside the rim."""
        return self._inside(self.core(region, image), image, warp)

    def core(self, region: Region, image: Volume) -> Volume:
        """The region less its rim, in its place."""
        return self._core(region, self.rim_mm(image))

    def rim_mm(self, image: Volume) -> Array:
        """Along the scan's axes. It widens to half a voxel of a coarse map, which then lies wholly inside."""
        steps = image.affine[:3, :3] * [1, 1, _filled_share(image)]
        reach_mm = np.abs(np.linalg.solve(self._affine[:3, :3], steps)).sum(axis=1) * self._spacing_mm / 2
        return np.asarray(np.maximum(reach_mm, RIM_MM).round(1))

    def _core(self, region: Region, rim_mm: Array) -> Volume:
        """A part of the liver loses only the liver's rim: its borders with other parts mix no tissues."""
        key = region.name, rim_mm.tobytes()
        if key not in self._cores:
            if region.structure.role in ("organ", "lesion"):
                core = shrunk(region.cropped, self._spacing_mm, rim_mm)
            else:
                liver_core = self._liver.labels.on_grid(self._core(self._liver, rim_mm).array)
                core = region.cropped & liver_core[region.box]
            self._cores[key] = self._placed(region, core)
        return self._cores[key]

    def _inside(self, mask: Volume, image: Volume, warp: Warp | None) -> Array:
        """The segments share a box, so the way from the map's voxels to that box is found once."""
        if warp is None:
            box, inside = carried(mask, image)
        else:
            key = image, warp, mask.affine.tobytes() + repr(mask.shape).encode()
            if key not in self._lookups:
                numbers = np.arange(1, mask.array.size + 1, dtype=np.int32).reshape(mask.shape, order="F")
                self._lookups[key] = warp.carry_cropped(mask.with_array(numbers), image)
            box, numbers = self._lookups[key]
            inside = np.append(False, mask.array.ravel("F"))[numbers]
        values = image.array[box][inside]
        return np.asarray(values[np.isfinite(values)], np.float64)

    def _placed(self, region: Region, cropped: Array) -> Volume:
        return moved(
            Volume(cropped, self._affine), self._affine[:3, :3] @ [side.start for side in region.box]
        )

    def _coverage_percent(self, region: Region, image: Volume, warp: Warp | None) -> float:
        if region.name not in self._points_mm:
            voxels, random = np.flatnonzero(region.cropped), np.random.default_rng(0)
            stride = max(voxels.size / _COVERAGE_POINTS, 1)  # one point, at random, from each run of voxels
            chosen = np.arange(0, voxels.size - stride + 1, stride)
            voxels = voxels[
                (chosen + stride * random.random(chosen.size)).astype(int).clip(max=voxels.size - 1)
            ]
            points = np.array(np.unravel_index(voxels, region.cropped.shape))
            points = points + random.uniform(-0.499, 0.499, points.shape)
            affine = self._placed(region, region.cropped).affine
            self._points_mm[region.name] = affine[:3, :3] @ points + affine[:3, 3:]
        points_mm = self._points_mm[region.name]
        known = np.isfinite(values_in(image, warp.forward(points_mm) if warp else points_mm))
        return round(100 * float(known.mean()) * _filled_share(image), 1)


def moved(image: Volume, by_mm: Array) -> Volume:
    affine = image.affine.copy()
    affine[:3, 3] += by_mm
    return Volume(image.array, affine, image.source)


def _filled_share(image: Volume) -> float:
    """How much of the step a slice fills, where slices lie far apart."""
    share = (image.source.slice_thickness_mm or np.inf) / image.spacing_mm[2]
    return float(share) if share < 2 / 3 else 1.0
