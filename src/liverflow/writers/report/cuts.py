"""The operations that a report can show: each one's name, its figures, and where its cut is best seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from liverflow.anatomy.operations import numerals, operation_name
from liverflow.imaging.volume import Array, Mask
from liverflow.measurements.resection import Resection
from liverflow.writers.report.outlines import REMOVED
from liverflow.writers.report.view import View

if TYPE_CHECKING:
    from liverflow.results.result import Result

_TITLES = {
    "extended-right": "Extended right hepatectomy",
    "extended-left": "Extended left hepatectomy",
    "left-lateral": "Left lateral sectionectomy",
    "right-posterior": "Right posterior sectionectomy",
    "right-anterior": "Right anterior sectionectomy",
}
_SAMPLE_MM = 4  # fine enough to choose a slice by


@dataclass(frozen=True)
class Cut:
    title: str
    segments: tuple[int, ...] | None  # removed; None where the user drew the remnant
    figures: Resection | None  # None unless the liver and its parts are `ok`
    is_planned: bool  # the one that was asked for, and that the other outputs hold
    position_mm: tuple[float, float, float]

    @property
    def removes(self) -> str:
        return _named(self.segments) if self.segments else "all but the remnant that was drawn"

    @property
    def region(self) -> dict[str, object]:
        """For `viewer.js`."""
        layer, values = (REMOVED.name, (1,)) if self.is_planned else ("segments", self.segments)
        return {"layer": layer, "values": values, "colour": "#ffffff", "style": "removed"}


def title_of(segments: tuple[int, ...] | None) -> str:
    if not segments:
        return "Resection as drawn"
    if name := operation_name(segments):
        return _TITLES.get(name) or name.replace("-", " ").capitalize()
    return f"Resection of {_named(segments)}"


def cuts_of(result: Result, view: View) -> list[Cut]:
    """The planned one first, if there is one."""
    steps = np.maximum(_SAMPLE_MM // view.image.spacing_mm, 1).astype(int)
    box = view.layers["liver"].box
    coarse = view.sliced(
        tuple(slice(side.start, side.stop, step) for side, step in zip(box, steps, strict=True))
    )
    whole = tuple(slice(0, size) for size in coarse.image.shape)
    layers = {name: layer.within(whole) for name, layer in coarse.layers.items()}
    lesion = coarse.voxel_at(view.lesions[0].figures.position_mm) if view.lesions else None

    def place_mm(removed: Mask) -> tuple[float, float, float]:
        return coarse.image.position_mm(_across_the_cut(layers["liver"] != 0, removed, lesion))

    cuts = []
    if REMOVED.name in layers:
        segments = tuple(result.regions[REMOVED.name].figures.get("resected_segments", ())) or None
        cuts.append(
            Cut(title_of(segments), segments, result.resection, True, place_mm(layers[REMOVED.name] != 0))
        )
    for each in result.operations:
        if each.segments and not (cuts and cuts[0].is_planned and cuts[0].segments == each.segments):
            position_mm = place_mm(np.isin(layers["segments"], each.segments, kind="table"))
            cuts.append(Cut(title_of(each.segments), each.segments, each, False, position_mm))
    return cuts


def _named(segments: Sequence[int]) -> str:
    noun = "segments" if len(segments) > 1 else "segment"
    return f"{noun} {numerals(segments)}"


def _across_the_cut(liver: Mask, removed: Mask, lesion: Sequence[int] | None) -> list[int]:
    """Along each axis, the plane that shows most of both sides; or the lesion's, if that shows enough."""
    voxel = []
    for axis in range(3):
        lesser_areas = np.minimum(_areas(removed, axis), _areas(liver & ~removed, axis))
        shows_lesion = lesion is not None and lesser_areas[lesion[axis]] >= lesser_areas.max() / 3
        voxel.append(lesion[axis] if lesion and shows_lesion else int(lesser_areas.argmax()))
    return voxel


def _areas(mask: Mask, axis: int) -> Array:
    return np.asarray(mask.sum(axis=tuple(other for other in range(3) if other != axis)))
