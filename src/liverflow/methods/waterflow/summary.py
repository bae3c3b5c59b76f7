"""The paper's method from end to end."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import crop
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.waterflow.alignment import Alignment, align, fix_in_field
from liverflow.methods.waterflow.atlas import MAP_AFFINE, from_map
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.candidates import candidate_segments, flooded
from liverflow.methods.waterflow.features import segment_features
from liverflow.methods.waterflow.flow import water_amount
from liverflow.methods.waterflow.linking import on_the_map, select_liver
from liverflow.methods.waterflow.model import Contrast, Model
from liverflow.methods.waterflow.rainfall import stopping_of_rainfall
from liverflow.methods.waterflow.resampling import box_around, imaged_part, to_working_grid
from liverflow.methods.waterflow.settings import Settings
from liverflow.methods.waterflow.shading import to_grey
from liverflow.methods.waterflow.transfer import narrowed, smooth, transfer
from liverflow.methods.waterflow.vessels import remove_vessels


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
    alignment, original, without_vessels = _standardise(scan, model)
    settings, contrast = model.settings, model.contrasts[alignment.contrast]
    atlas = contrast.atlas
    liver_map = from_map(atlas.liver_map, alignment.placement, original, outside=0)
    enhanced = transfer(without_vessels, atlas, alignment.placement, settings.transfer)
    enhanced = narrowed(enhanced, without_vessels.array, liver_map, settings)
    terrain = smooth(enhanced, settings)
    rain = stopping_of_rainfall(original.array, liver_map, atlas, settings)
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
        alignment=alignment,
        original=original,
        without_vessels=without_vessels.array,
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


def working_images(scan: Volume, settings: Settings) -> tuple[Volume, Volume]:
    """The signal on the working grid, with and without vessels."""
    working = to_working_grid(imaged_part(scan), settings.pixel_mm)
    # Scans normalised to zero mean have their background below zero.
    signal = np.maximum(working.array - min(np.percentile(working.array, 1), 0), 0)
    return working.with_array(signal), working.with_array(remove_vessels(signal, settings.vessels))


def _standardise(scan: Volume, model: Model) -> tuple[Alignment, Volume, Volume]:
    """The slices that the liver map reaches, in the training scans' grey levels, with and without vessels."""
    images = working_images(scan, model.settings)
    atlases = [contrast.atlas for contrast in model.contrasts]
    alignment = (
        align(images[1], atlases) if model.settings.adapt_to_scan else fix_in_field(images[1], atlases)
    )
    reached = box_around(Volume(atlases[0].liver_map, alignment.placement @ MAP_AFFINE), images[0])[2]
    if reached.start == reached.stop:
        reached = slice(0, 1)
    original, cleared = (crop(image, (slice(0, None), slice(0, None), reached)) for image in images)
    level = from_map(alignment.level, alignment.placement, original)
    return (
        alignment,
        original.with_array(to_grey(original.array, level)),
        cleared.with_array(to_grey(cleared.array, level)),
    )
