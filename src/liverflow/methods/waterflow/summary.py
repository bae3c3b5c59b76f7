"""The paper's method from end to end."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.waterflow.alignment import Alignment
from liverflow.methods.waterflow.atlas import WHITE
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.candidates import candidate_segments, flooded
from liverflow.methods.waterflow.curves import liver_chance
from liverflow.methods.waterflow.features import segment_features
from liverflow.methods.waterflow.flow import water_amount
from liverflow.methods.waterflow.linking import on_the_map, select_liver
from liverflow.methods.waterflow.model import Contrast, Model
from liverflow.methods.waterflow.rainfall import stopping_of_rainfall
from liverflow.methods.waterflow.settings import Settings
from liverflow.methods.waterflow.standardising import Standardised, standardise
from liverflow.methods.waterflow.transfer import narrowed, smooth, transfer


@dataclass(frozen=True, eq=False)
class Trace:
    """Every intermediate result. Images are on the grid of `original`, whose slices are axial."""

    contrast: Contrast
    alignment: Alignment
    original: Volume  # grey levels from 0 to 255, corrected for shading
    without_vessels: Array
    enhanced: Array
    terrain: Array
    liver_map: Array
    rain: Array
    water: Array
    segments: Array  # numbered from 1
    features: Array  # a row for each segment
    probability: Array  # of liver, for each segment
    classified: Mask
    outline: Array  # from 0 to 1
    outline_level: float

    @property
    def liver(self) -> Mask:
        return np.asarray(self.outline > self.outline_level)


def trace_liver(scan: Volume, model: Model, *, threads: int | None = None) -> Trace:
    """Enhance the liver, rain on it, classify the lakes, and draw their boundary."""
    image = standardise(scan, [contrast.atlas for contrast in model.contrasts], model.settings)
    contrast = model.contrasts[image.alignment.contrast]
    settings, original, liver_map = model.settings, image.original, image.liver_map
    enhanced = _enhance(image, contrast, settings)
    terrain = smooth(enhanced, settings)
    rain = stopping_of_rainfall(original.array, liver_map, image.atlas, settings)
    water = water_amount(terrain, rain, settings.flow, threads=threads)
    segments = candidate_segments(flooded(water, liver_map, settings), settings)
    features = segment_features(segments, original.array, water, settings.pixel_mm)
    probability = contrast.classifier.probability(features)
    if scan.is_slice and settings.link_slices:
        probability = probability * on_the_map(segments, liver_map)
    classified = select_liver(segments, probability, settings)
    outline = smooth_boundary(classified, settings)
    return Trace(
        contrast=contrast,
        alignment=image.alignment,
        original=original,
        without_vessels=image.without_vessels.array,
        enhanced=enhanced,
        terrain=terrain,
        liver_map=liver_map,
        rain=rain,
        water=water,
        segments=segments,
        features=features,
        probability=probability,
        classified=classified,
        outline=outline,
        outline_level=settings.outline_level or contrast.outline_level,
    )


def _enhance(image: Standardised, contrast: Contrast, settings: Settings) -> Array:
    """The image after the transfer function: dark where it is like the liver."""
    if settings.transfer == "curves" and contrast.curves is not None:
        enhanced = np.full(image.liver_map.shape, WHITE, np.float32)
        enhanced[image.box] -= WHITE * liver_chance(image.region(), contrast.curves)
        return enhanced
    enhanced = transfer(image.without_vessels, image.atlas, image.alignment.placement, settings.transfer)
    return narrowed(enhanced, image.without_vessels.array, image.liver_map, settings)
