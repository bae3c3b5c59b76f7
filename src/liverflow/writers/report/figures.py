"""The report's still figures: the water flow's stages and the fat fraction map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from liverflow.grid import bounding_box, to_ras
from liverflow.measurements.signal import percentiles
from liverflow.segmentation import Stages
from liverflow.volume import Array, Volume
from liverflow.writers.report.pictures import data_url, fitted, jpeg, scaled

FIGURE_PIXELS = 320
FAT_COLOURS = ("#1d3a8a", "#1f8fa8", "#57c26b", "#f2d53c", "#e8542f")
FAT_SCALE_PERCENT = 40


@dataclass(frozen=True)
class Figure:
    title: str
    picture: str | None = None  # a data URL
    curves: tuple[tuple[str, str], ...] = ()  # a title and SVG points in a square of 100


@dataclass(frozen=True)
class FatMap:
    picture: str
    colours: tuple[str, ...] = FAT_COLOURS
    top_percent: int = FAT_SCALE_PERCENT


def stage_figures(stages: Stages) -> list[Figure]:
    """In the paper's order, where the curves come before the terrain that they make."""
    figures = [Figure(title, _stage_picture(image)) for title, image in stages.images.items()]
    if stages.curves:
        curves = tuple((title, _points(values)) for title, values in stages.curves.items())
        titles = [title.lower() for title in stages.images]
        figures.insert(titles.index("terrain") if "terrain" in titles else 1, Figure("", curves=curves))
    return figures


def _stage_picture(image: Array) -> str:
    values = image.astype(np.float32)
    low = float(values.min())
    high = percentiles(values[values > low], 99.5)[0] if values.max() > low else low
    return data_url(jpeg(fitted(scaled(values, low, high), np.ones(2), FIGURE_PIXELS), 82))


def _points(values: Array) -> str:
    heights = 100 - 100 * scaled(values, min(float(values.min()), 0), float(values.max()))
    return " ".join(
        f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(0, 100, len(values)), heights, strict=True)
    )


def fat_figure(fat_map: Volume) -> FatMap:
    """The axial slice that holds the most liver."""
    fat_map = to_ras(fat_map)
    percent = fat_map.array[:, :, np.count_nonzero(fat_map.array, axis=(0, 1)).argmax()]
    if percent.any():
        percent = percent[bounding_box(percent != 0, margin=6)]
    stops = np.linspace(0, FAT_SCALE_PERCENT, len(FAT_COLOURS))
    channels = np.array([ImageColor.getrgb(colour) for colour in FAT_COLOURS]).T / 255
    colours = np.stack([np.interp(percent, stops, channel) * (percent != 0) for channel in channels], axis=-1)
    return FatMap(data_url(jpeg(fitted(colours, fat_map.spacing_mm, FIGURE_PIXELS))))
