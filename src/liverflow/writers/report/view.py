"""The part of a scan that is shown, and how its signal becomes grey."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from liverflow.imaging.grid import Box, Orientation, bounding_box, crop, enclosing, tilt_degrees, to_ras
from liverflow.imaging.percentiles import percentiles
from liverflow.imaging.slice_names import SliceName, slice_axis, slice_names
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.findings import TRUSTED_STATUSES
from liverflow.writers.report.layers import Layer
from liverflow.writers.report.lesions import LesionMark, lesion_marks
from liverflow.writers.report.notices import findings_of
from liverflow.writers.report.outlines import Outline, layered

if TYPE_CHECKING:
    from liverflow.results.result import Result

BEYOND_LIVER_MM = 110  # of a long scan, this much is shown above and below a trusted liver
AROUND_BODY_MM = 14
SAMPLES_AN_AXIS = 96
CT_GREY_SCALE_HU = (-160.0, 600.0), 240.0  # the first window is the usual one for the abdomen


@dataclass(frozen=True)
class View:
    """A scan and its labels with axes towards right, anterior and superior. Nothing is resampled."""

    image: Volume
    layers: Mapping[str, Layer]
    outlines: Sequence[Outline]
    indices: tuple[range, ...]  # for each axis, the slices of `to_ras(scan)` that are shown
    names: tuple[Sequence[SliceName], ...]  # for each axis, of all the slices of `to_ras(scan)`
    main_axis: int  # across the planes that were acquired
    signal_range: tuple[float, float]  # what is kept
    white: float  # the signal that the first window shows as white
    lesions: Sequence[LesionMark] = ()  # the confirmed ones first, and the largest first

    @classmethod
    def of(cls, result: Result) -> View:
        """The body around the result's regions and findings."""
        outlines, layers = layered(result.found, result.scan)
        view = replace(cls.whole(result.scan, layers, outlines), lesions=lesion_marks(result))
        places = (finding.position_mm for _, finding in findings_of(result) if finding.position_mm)
        points = (tuple(slice(at, at + 1) for at in view.voxel_at(place)) for place in places)
        marked = enclosing([view.organs_box, *points])
        return view.sliced(_frame(view.image, marked, trusted=result.status in TRUSTED_STATUSES))

    @classmethod
    def whole(cls, scan: Volume, layers: Mapping[str, Layer], outlines: Sequence[Outline]) -> View:
        """`layers` already have the axes of `to_ras(scan)`."""
        image, orientation = to_ras(scan), Orientation.of(scan.affine)
        names = tuple(
            slice_names(scan, own)[:: -1 if axis in orientation.flipped else 1]
            for axis, own in enumerate(orientation.axes)
        )
        return cls(
            image,
            layers,
            outlines,
            tuple(map(range, image.shape)),
            names,
            orientation.axes.index(slice_axis(scan)),
            *(CT_GREY_SCALE_HU if scan.is_ct else _grey_scale(image.array, layers["liver"])),
        )

    def sliced(self, box: Box) -> View:
        """The part inside `box`, whose slices may have steps."""
        kept = [range(size)[side] for size, side in zip(self.image.shape, box, strict=True)]
        return replace(
            self,
            image=crop(self.image, box),
            layers={name: layer.sliced(kept) for name, layer in self.layers.items()},
            indices=tuple(old[side] for old, side in zip(self.indices, box, strict=True)),
        )

    def thinned(self, most_voxels: int) -> View:
        return self.sliced(thinning(self.image, most_voxels))

    def slice_name(self, axis: int, index: int) -> str:
        return str(self.names[axis][self.indices[axis][index]])

    @cached_property
    def focus(self) -> list[int]:
        """A point whose three planes cross much of the liver; without one, the middle."""
        liver = self.layers["liver"]
        if not liver.labels.size:
            return [size // 2 for size in self.image.shape]
        front = liver.labels.sum(axis=1, dtype=np.int32)
        profiles = front.sum(axis=1), liver.labels.sum(axis=2, dtype=np.int32).sum(axis=0), front.sum(axis=0)
        large = (np.flatnonzero(areas >= 0.9 * areas.max()) for areas in profiles)
        return [at + int(indices[len(indices) // 2]) for at, indices in zip(liver.start, large, strict=True)]

    def place_of(self, position_mm: Sequence[float]) -> list[float]:
        """In voxels, with fractions."""
        return list(np.linalg.solve(self.image.affine, [*position_mm, 1])[:3].tolist())

    def voxel_at(self, position_mm: Sequence[float]) -> list[int]:
        """The nearest one."""
        place = zip(self.place_of(position_mm), self.image.shape, strict=True)
        return [min(max(round(at), 0), size - 1) for at, size in place]

    @property
    def organs_box(self) -> Box:
        names = {"liver", *(outline.layer for outline in self.outlines if outline.style == "line")}
        return enclosing(self.layers[name].box for name in names)

    @property
    def tilt_degrees(self) -> float:
        """How far the planes shown are from the true axial, coronal and sagittal ones."""
        return tilt_degrees(self.image)


def thinning(image: Volume, most_voxels: int) -> Box:
    """Every second or third voxel along the finest axes, until at most `most_voxels` are left."""
    steps = np.ones(3, int)
    while np.prod(np.ceil(image.shape / steps)) > most_voxels:
        steps[((steps + 1) * image.spacing_mm).argmin()] += 1
    return tuple(slice(None, None, step) for step in steps)


def _sample(array: Array) -> tuple[Array, Array]:
    steps = np.maximum(np.array(array.shape) // SAMPLES_AN_AXIS, 1)
    return array[:: steps[0], :: steps[1], :: steps[2]].copy(order="F"), steps


def _frame(scan: Volume, marked: Box, *, trusted: bool) -> Box:
    """The body without the air around it. What is marked is always inside."""
    levels = slice(0, scan.shape[2])
    if trusted:
        beyond = round(BEYOND_LIVER_MM / scan.spacing_mm[2])
        levels = slice(max(marked[2].start - beyond, 0), marked[2].stop + beyond)
    sample, steps = _sample(scan.array[:, :, levels])
    dark, bright = percentiles(sample, [1, 99])
    body = bounding_box((sample > dark + 0.1 * (bright - dark)).mean(axis=2) > 0.15)
    box = []
    for axis, side in enumerate(body):
        start, stop = (
            (side.start * steps[axis], side.stop * steps[axis]) if side.stop else (0, scan.shape[axis])
        )
        if marked[axis].stop:
            start, stop = min(start, marked[axis].start), max(stop, marked[axis].stop)
        margin = round(AROUND_BODY_MM / scan.spacing_mm[axis])
        box.append(slice(max(int(start) - margin, 0), int(stop) + margin))
    return (*box, levels)


def _grey_scale(image: Array, liver: Layer) -> tuple[tuple[float, float], float]:
    """The first window puts the liver between dark and light grey, whatever the sequence."""
    sample, steps = _sample(image)
    liver = liver.sliced([range(0, size, step) for size, step in zip(image.shape, steps, strict=True)])
    inside = sample[liver.box][liver.labels != 0]
    low, white, high = percentiles(sample, [0.5, 99.5, 99.95])
    if high <= low:
        return (low, low + 1), low + 1
    white = max(white, low + 0.05 * (high - low))
    if inside.size and (level := percentiles(inside, [50])[0] - low) > 0:
        white = low + float(np.clip(white - low, 1.6 * level, 4.5 * level))
    return (low, high), white
