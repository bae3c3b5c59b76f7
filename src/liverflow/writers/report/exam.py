"""An exam's other series as the viewer shows them, and the curve of its dynamic study."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Volume
from liverflow.measurements.enhancement import Enhancement
from liverflow.results.exam import Series
from liverflow.system.cores import usable_cores
from liverflow.system.threads import in_parallel
from liverflow.writers.report.view import View, thinning
from liverflow.writers.report.viewer import sheets_of

if TYPE_CHECKING:
    from liverflow.results.result import Result

MOST_CHARACTERS = 1_400_000  # of a report, for all its other series together
_VOXELS_A_CHARACTER, _QUALITY = 4, 70
_AROUND_ORGANS_MM = 20
_LESION_DASHES = ("", "7 3", "2 3", "10 3 2 3", "1 5")


@dataclass(frozen=True)
class Curve:
    title: str
    colour: str
    dashes: str
    percents: list[tuple[int, float]]  # by the place of the phase


@dataclass(frozen=True)
class Plot:
    curves: list[Curve]
    ticks: list[float]  # in percent, from the lowest to the highest


def switchable(result: Result) -> list[Series]:
    """The result's own series, and then those that could be aligned with it. Empty if there are none."""
    others = [each for each in result.series if each.alignment]
    return [*(each for each in result.series if each.is_main), *others] if others else []


def report_images(result: Result, view: View) -> list[dict[str, Any]]:
    """Of the other series, around the organs, and as fine as their share of the page allows."""
    others = switchable(result)[1:]
    margins = np.ceil(_AROUND_ORGANS_MM / view.image.spacing_mm).astype(int).tolist()
    around = tuple(
        slice(max(s.start - by, 0), s.stop + by) for s, by in zip(view.organs_box, margins, strict=True)
    )

    def fitting_image(series: Series) -> dict[str, Any]:
        assert series.reduced
        room = MOST_CHARACTERS // len(others)
        most_voxels = _VOXELS_A_CHARACTER * room
        image = aligned_image(series, series.reduced.image, view, around, most_voxels)
        while (size := sum(map(len, image["sheets"]))) > room and most_voxels > room / 10:
            most_voxels = int(0.9 * math.prod(image["shape"]) * room / size)
            image = aligned_image(series, series.reduced.image, view, around, most_voxels)
        return image

    return in_parallel(fitting_image, others, usable_cores())


def aligned_image(
    series: Series, voxels: Volume, view: View, box: Box, most_voxels: int, quality: int = _QUALITY
) -> dict[str, Any]:
    """For `series.js`: the series' `voxels` in a box of the view, so that the liver stays where it is."""
    assert series.alignment
    part = view.sliced(box)
    part = part.sliced(thinning(part.image, most_voxels))
    array = series.alignment.warp.reversed().resample(voxels, part.image).array
    shown = View.whole(Volume(array, part.image.affine, is_ct=voxels.is_ct), part.layers, ())
    low, high = shown.signal_range
    return {
        "shape": array.shape,
        "affine": part.image.affine.ravel("F").tolist(),
        "white": (shown.white - low) / (high - low),
        "sheets": sheets_of(shown, quality),
    }


def titles(result: Result) -> dict[str, str]:
    """The regions that have a signal in some phase."""
    phases = result.enhancement
    known = {region.name: region.caption for region in result.measured} | {"spleen": "Spleen"}
    return {name: title for name, title in known.items() if any(name in phase.signal for phase in phases)}


def plot(result: Result) -> Plot | None:
    """The relative enhancement of the liver, the spleen and the largest lesions. None without two phases."""
    phases = result.enhancement
    lesions = sorted(result.lesions, key=lambda each: (each.standing != "confirmed", -each.voxel_count))
    organs = [STRUCTURES[name] for name in ("liver", "spleen")]
    curves = [Curve(organ.title, organ.colour, "", _percents(phases, organ.name)) for organ in organs]
    for lesion, dashes in zip(lesions, _LESION_DASHES, strict=False):
        curves.append(Curve(lesion.caption, lesion.structure.colour, dashes, _percents(phases, lesion.name)))
    if not (curves := [curve for curve in curves if len(curve.percents) > 1]):
        return None
    percents = [percent for curve in curves for _, percent in curve.percents]
    low, high = min(*percents, 0), max(*percents, 10)
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 5)
    return Plot(curves, [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)])


def _percents(phases: Sequence[Enhancement], name: str) -> list[tuple[int, float]]:
    found = (phase.relative_enhancement_percent.get(name) for phase in phases)
    return [(place, percent) for place, percent in enumerate(found) if percent is not None]
