"""Each map as a layer over the planes, with the rim that was left out of it, and its histogram."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ImageColor

from liverflow.imaging.grid import Orientation, bounding_box, carried, crop, grown, shrunk, values_at
from liverflow.imaging.slice_names import slice_axis
from liverflow.imaging.volume import Array, Volume
from liverflow.measurements.fat import EROSION_MM
from liverflow.measurements.maps import MapFigures, MapMeasurer, MeasuredMap, moved
from liverflow.results.privacy import PrivacyGate
from liverflow.writers.report.outlines import packed, placed_mask
from liverflow.writers.report.pictures import scaled
from liverflow.writers.report.sections import Section, Still
from liverflow.writers.report.view import View, thinning

if TYPE_CHECKING:
    from liverflow.results.result import Result

COLOURS = ("#1d2a7a", "#1f8fa8", "#57c26b", "#f2d53c", "#e8542f")
LEVELS = 127  # from 1; 0 stands for no value
BESIDE, RIM, MEASURED = 0, 1, 2
MOST_VOXELS = 1_600_000  # of all the maps together
_FAT_SCALE_PERCENT = (0.0, 40.0)
_MARGIN_MM = 12  # beside the organs, where the map's own border shows whether it lies right
_PIXELS, _BARS = 520, 40


@dataclass(frozen=True)
class Histogram:
    low: float
    high: float
    heights: list[float]  # the tallest is 1


@dataclass(frozen=True)
class MapLayer:
    """Around the organs, on the map's own voxels."""

    levels: Volume
    zones: Array  # `BESIDE`, `RIM` or `MEASURED`
    window: tuple[float, float]  # the values of the first level and of the last

    def as_json(self) -> dict[str, Any]:
        return {
            "shape": self.levels.shape,
            "affine": self.levels.affine.ravel("F").tolist(),
            "levels": packed(self.levels.array.T),
            "zones": packed(self.zones.T),
            "window": self.window,
        }

    @property
    def middle_mm(self) -> tuple[float, float, float]:
        """Of the organs, on the map's slice that holds the most of them."""
        axis, inside = slice_axis(self.levels), self.zones != BESIDE
        index = int(np.moveaxis(inside, axis, 0).sum(axis=(1, 2)).argmax())
        return self.levels.position_mm(
            np.insert(np.argwhere(inside.take(index, axis)).mean(axis=0), axis, index)
        )


@dataclass(frozen=True, eq=False)
class MapView:
    name: str
    units: str | None
    source: str | None  # the series or file
    figures: Mapping[str, MapFigures]  # by region
    rim_mm: tuple[float, float]  # its least and its greatest width
    layer: MapLayer | None  # None if the map misses the liver
    still: Still | None
    histogram: Histogram | None
    measured: MeasuredMap | None = None  # None for the signal fat fraction

    @property
    def title(self) -> str:
        return f"{self.name}, in {self.units}" if self.units else self.name


def palette() -> Array:
    """Red, green, blue and the opacity of each level."""
    stops = np.linspace(1, LEVELS, len(COLOURS))
    channels = np.array([ImageColor.getrgb(colour) for colour in COLOURS]).T
    levels = np.arange(LEVELS + 1)
    return np.column_stack([*(np.interp(levels, stops, c) for c in channels), 255 * (levels > 0)]).astype(
        np.uint8
    )


def map_views(result: Result, view: View, gate: PrivacyGate) -> list[MapView]:
    most_voxels = MOST_VOXELS // max(len(result.maps) + (result.fat_fraction_map is not None), 1)
    return [*_named_maps(result, view, gate, most_voxels), *_fat_fraction(result, view, most_voxels)]


def _named_maps(result: Result, view: View, gate: PrivacyGate, most_voxels: int) -> Iterator[MapView]:
    measurer = MapMeasurer(result.scan, result.liver)
    organs = [region for region in result.found if region.structure.role == "organ"]
    for name, measured in result.maps.items():
        image, source = measured.in_scans_place(), measured.image.source
        masks = [placed_mask(region, result.scan) for region in organs]
        # A region that has no figure, or that was too small to lose a rim, shows none.
        cores = [
            measurer.core(region, measured.image) if measured.figures[region.name].rim_mm else mask
            for region, mask in zip(organs, masks, strict=True)
        ]
        layer, rim_mm = _layer(image, masks, cores, None, most_voxels), measurer.rim_mm(measured.image)
        has_figures = measured.figures["liver"].median is not None
        yield MapView(
            gate.text(name) or name,
            gate.text(source.units),
            f"series {source.stack_id}" if source.stack_id else gate.path(source.path),
            measured.figures,
            (float(rim_mm.min()), float(rim_mm.max())),
            layer,
            _still(view, layer) if layer else None,
            _histogram(measurer.values(result.liver, measured.image, measured.warp)) if has_figures else None,
            measured,
        )


def _fat_fraction(result: Result, view: View, most_voxels: int) -> Iterator[MapView]:
    image, fat = result.fat_fraction_map, result.measurements and result.measurements.fat_fraction
    if image is None or not fat:
        return
    image = moved(image, -np.array(fat.offset_mm or (0, 0, 0)))
    box, inside = carried(placed_mask(result.liver, result.scan), image)
    image = crop(image, box)
    core = shrunk(inside, image.spacing_mm, EROSION_MM)
    percent = image.with_array(np.where(inside, image.array, np.nan))
    layer = _layer(
        percent, [image.with_array(inside)], [image.with_array(core)], _FAT_SCALE_PERCENT, most_voxels
    )
    figures = {
        "liver": MapFigures(
            fat.median_percent, fat.lower_quartile_percent, fat.upper_quartile_percent, rim_mm=EROSION_MM
        )
    }
    still, histogram = _still(view, layer) if layer else None, _histogram(image.array[core])
    yield MapView(
        "Signal fat fraction", "%", None, figures, (EROSION_MM, EROSION_MM), layer, still, histogram
    )


def _layer(
    image: Volume,
    masks: Sequence[Volume],
    cores: Sequence[Volume],
    window: tuple[float, float] | None,
    most_voxels: int,
) -> MapLayer | None:
    """The first mask is the liver's. The colour scale serves it, and not the fat or the air around it."""
    zones = np.zeros(image.shape, np.uint8)
    for zone, each in ((RIM, masks), (MEASURED, cores)):
        for box, inside in (carried(mask, image) for mask in each):
            zones[box][inside] = zone
    zones[~np.isfinite(image.array)] = BESIDE
    if not zones.any():
        return None
    if window is None:
        box, inside = carried(masks[0], image)
        window = _window(image.array[box][inside & (zones[box] != BESIDE)])
    margins = np.ceil(_MARGIN_MM / image.spacing_mm).astype(int)
    sides = zip(bounding_box(zones != BESIDE), margins, strict=True)
    around = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side, margin in sides)
    kept = thinning(crop(image, around), most_voxels)
    image, zones = crop(crop(image, around), kept), zones[around][kept]
    is_shown = np.isfinite(image.array) & grown(zones != BESIDE, image.spacing_mm, _MARGIN_MM)
    levels = np.where(is_shown, 1.5 + (LEVELS - 1) * scaled(image.array, *window), 0)
    return MapLayer(image.with_array(levels.astype(np.uint8)), zones, window)


def _window(values: Array) -> tuple[float, float]:
    least, most = np.percentile(values.astype(np.float32), [2, 90]).tolist() if values.size else (0, 0)
    low, high = (float(f"{end:.2g}") for end in (min(least, 0), max(2 * most, 0)))
    return low, high if high > low else low + 1


def _still(view: View, layer: MapLayer) -> Still:
    """The plane of the scan that is nearest to the map's own."""
    axis = Orientation.of(layer.levels.affine).axes.index(slice_axis(layer.levels))
    section = Section(view, axis, view.voxel_at(layer.middle_mm), _PIXELS)
    plane = crop(view.image, section.box)
    to_map = np.linalg.solve(layer.levels.affine, plane.affine)
    indices = to_map[:3, :3] @ np.indices(plane.shape).reshape(3, -1) + to_map[:3, 3:]
    levels, zones = (
        np.nan_to_num(values_at(array, indices)).astype(np.uint8).reshape(plane.shape)
        for array in (layer.levels.array, layer.zones)
    )
    section.colour(levels, palette())
    section.hatch(zones == RIM, 0.6)
    section.outline(over_a_map=True)
    return section.still()


def _histogram(values: Array) -> Histogram | None:
    if not values.size:
        return None
    low, high = np.percentile(values, [0.5, 99.5]).tolist()
    levels = np.unique(values[:: 1 + values.size // 5000])
    # Stored numbers come in steps, and bars that hold uneven counts of steps would draw a comb.
    step = float(np.diff(levels).min()) if levels.size > 1 else abs(low) / 100 or 0.01
    width = step * max(np.ceil((high - low) / _BARS / step), 1)
    count = max(int((high - low) / width) + 1, _BARS // 4)
    start = low - step / 2 - width * ((count - 1 - int((high - low) / width)) // 2)
    counts, edges = np.histogram(values, count, (start, start + count * width))
    return Histogram(float(edges[0]), float(edges[-1]), (counts / counts.max()).round(3).tolist())
