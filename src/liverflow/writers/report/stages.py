"""The water flow's stages as the report shows them. They have the numbers that their files have."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import Orientation
from liverflow.imaging.slice_names import slice_axis, slice_name_at
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.prediction import Stages
from liverflow.writers.report.pictures import data_url, fitted, jpeg, outlined, scaled

FIGURE_PIXELS = 480
SQUARE_PIXELS = np.ones(2)  # the water flow works on its own grid
TRANSFER = "After the transfer function"


@dataclass(frozen=True)
class Stage:
    number: int
    title: str
    explanation: str
    picture: str | None  # a data URL; None for a stage that did not run
    curves: tuple[tuple[str, str], ...] = ()  # a title and SVG points in a square of 100


@dataclass(frozen=True)
class ShownStages:
    stages: list[Stage]
    slice_name: str | None


def shown_stages(stages: Stages, scan: Volume) -> ShownStages:
    original, shown = next(iter(stages.images.values())), []
    curves = tuple((title, _points(values)) for title, values in stages.curves.items())
    for number, (title, image) in enumerate(stages.images.items(), 1):
        explanation = stages.explanations[title]
        picture = _picture(image, original) if explanation.ran else None
        shown.append(
            Stage(number, title, explanation.text, picture, curves if picture and title == TRANSFER else ())
        )
    is_axial = slice_axis(scan) == Orientation.of(scan.affine).axes[2]
    has_name = is_axial and not scan.is_slice
    return ShownStages(
        shown, slice_name_at(scan, stages.position_mm) if stages.position_mm and has_name else None
    )


def _picture(image: Array, anatomy: Array) -> str:
    """A stage of only 0 and 1 is a mask, and is outlined on the anatomy."""
    if np.isin(image, (0, 1)).all() and image.shape == anatomy.shape:
        return data_url(jpeg(outlined(_grey(anatomy), image != 0, SQUARE_PIXELS, FIGURE_PIXELS), 80))
    return data_url(jpeg(fitted(_grey(image), SQUARE_PIXELS, FIGURE_PIXELS), 80))


def _grey(image: Array) -> Array:
    low = float(image.min())
    if image.max() == low:
        return np.full(image.shape, 0.5 * bool(low))  # as when the same rain falls everywhere
    return scaled(image, low, float(np.percentile(image[image > low], 99.5)))


def _points(values: Array) -> str:
    heights = 100 - 100 * scaled(values, min(float(values.min()), 0), float(values.max()))
    return " ".join(
        f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(0, 100, len(values)), heights, strict=True)
    )
