"""The report's still figures: the water flow's stages and the fat fraction map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from liverflow.imaging.grid import bounding_box, to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.prediction import Stages
from liverflow.writers.report.pictures import data_url, fitted, jpeg, outlined, scaled

FIGURE_PIXELS = 320
SQUARE_PIXELS = np.ones(2)  # the water flow works on its own grid
FAT_COLOURS = ("#1d3a8a", "#1f8fa8", "#57c26b", "#f2d53c", "#e8542f")
FAT_SCALE_PERCENT = 40
CURVES_PLACE = 2  # among the stages
CURVES_EXPLANATION = "How common each grey level is in livers, and the height that it is given."
STAGE_EXPLANATIONS = {
    "Original": "The slice, with its shading evened out.",
    "Vessels removed": "Bright vessels are cut down, so that they make no hills in the liver.",
    "After the transfer function": "Grey levels like the liver's become low ground, and all others high.",
    "Smoothed terrain": "The ground on which the water runs. The liver is a valley.",
    "Statistical liver map": "Where the training livers lay, fitted to this scan.",
    "Stopping of rainfall": "How much rain each pixel gets: most where a liver is likely.",
    "Water amount": "The water's depth, once every drop has run downhill.",
    "Candidate segments": "The pools that are deep enough.",
    "Classified as liver": "The pools that a classifier takes for liver.",
    "Final boundary": "Those pools, joined across slices and smoothed.",
}


@dataclass(frozen=True)
class Figure:
    title: str
    picture: str | None = None  # a data URL
    curves: tuple[tuple[str, str], ...] = ()  # a title and SVG points in a square of 100

    @property
    def explanation(self) -> str:
        return CURVES_EXPLANATION if self.curves else STAGE_EXPLANATIONS.get(self.title, "")


@dataclass(frozen=True)
class FatMap:
    picture: str
    colours: tuple[str, ...] = FAT_COLOURS
    top_percent: int = FAT_SCALE_PERCENT


def stage_figures(stages: Stages) -> list[Figure]:
    """In the paper's order, where the curves come before the terrain that they make."""
    original = next(iter(stages.images.values()))
    figures = [Figure(title, _stage_picture(image, original)) for title, image in stages.images.items()]
    if stages.curves:
        curves = tuple((title, _points(values)) for title, values in stages.curves.items())
        figures.insert(CURVES_PLACE, Figure("", curves=curves))
    return figures


def _stage_picture(image: Array, anatomy: Array) -> str:
    """A stage of only 0 and 1 is a mask, and is outlined on the anatomy."""
    if np.isin(image, (0, 1)).all() and image.shape == anatomy.shape:
        return data_url(jpeg(outlined(_grey(anatomy), image != 0, SQUARE_PIXELS, FIGURE_PIXELS)))
    return data_url(jpeg(fitted(_grey(image), SQUARE_PIXELS, FIGURE_PIXELS)))


def _grey(image: Array) -> Array:
    low = float(image.min())
    return scaled(image, low, float(np.percentile(image[image > low], 99.5)) if image.max() > low else low)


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
