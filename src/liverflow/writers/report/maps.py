"""The report's picture and histogram of each quantitative map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from liverflow.imaging.grid import carried, to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.measurements.maps import MapMeasurer, MeasuredMap, moved
from liverflow.writers.report.pictures import data_url, jpeg, outlined, scaled

if TYPE_CHECKING:
    from liverflow.results.result import Result

_PIXELS, _MARGIN_MM, _BARS = 420, 40, 40


@dataclass(frozen=True)
class Histogram:
    low: float
    high: float
    heights: list[float]  # the tallest is 1


@dataclass(frozen=True)
class MapView:
    name: str
    measured: MeasuredMap
    picture: str | None  # a data URL; None if the map misses the liver
    window: tuple[float, float]  # the values of black and of white
    histogram: Histogram | None


def map_views(result: Result) -> list[MapView]:
    measurer, views = MapMeasurer(result.scan, result.liver), []
    for name, measured in result.maps.items():
        image = moved(measured.image, -np.array(measured.offset_mm or (0, 0, 0)))
        withheld = measured.figures["liver"].median is None
        histogram = None if withheld else _histogram(measurer.values(result.liver, image))
        views.append(MapView(name, measured, *_picture(to_ras(image), measurer.liver_mask), histogram))
    return views


def _picture(image: Volume, liver: Volume) -> tuple[str | None, tuple[float, float]]:
    """The map's own slice that holds the most liver. The grey scale serves the liver, not the fat or air."""
    box, inside = carried(liver, image)
    known = inside & np.isfinite(image.array[box])
    if not known.any():
        return None, (0, 0)
    through = int(np.argmax(image.spacing_mm * [1, 1, 1.3]))
    mask = np.zeros(image.shape, bool)
    mask[box] = inside
    index = box[through].start + int(np.moveaxis(known, through, 0).sum(axis=(1, 2)).argmax())
    margins = np.ceil(_MARGIN_MM / image.spacing_mm).astype(int)
    cut: list[slice | int] = [
        slice(max(side.start - by, 0), side.stop + by) for side, by in zip(box, margins, strict=True)
    ]
    cut[through] = index
    plane = image.array[tuple(cut)].astype(np.float32)
    least, most = np.percentile(image.array[box][known].astype(np.float32), [2, 90]).tolist()
    low, high = min(least, 0), max(2 * most, most + 1e-6, 0)
    grey = scaled(np.where(np.isfinite(plane), plane, low), low, high)
    picture = outlined(grey, mask[tuple(cut)], np.delete(image.spacing_mm, through), _PIXELS)
    return data_url(jpeg(picture)), (low, high)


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
