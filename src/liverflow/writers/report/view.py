"""The part of a scan that is shown, and how its signal becomes grey."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from liverflow.grid import Box, Orientation, bounding_box, to_ras
from liverflow.regions import paint
from liverflow.volume import Array, Volume

if TYPE_CHECKING:
    from liverflow.result import Result

BEYOND_LIVER_MM = 110  # of a long scan, this much is shown above and below a trusted liver
AROUND_BODY_MM = 14
SAMPLES_AN_AXIS = 96
# Told apart on grey, and by most colour-blind readers. A liver of one label takes the first.
COLOURS = ("#ffc933", "#4cc3ff", "#ff7ab8", "#4fe0a0", "#ff8a4c", "#b9a2ff", "#d6f25c", "#f5f5f5")


@dataclass(frozen=True)
class View:
    """A scan and its labels with axes towards right, anterior and superior. Nothing is resampled."""

    image: Volume
    labels: Array  # 0 outside the liver, else 1, 2, ... in the order of the segments
    label_count: int
    indices: tuple[range, ...]  # for each axis, the slices of `to_ras(scan)` that are shown
    numbers: tuple[range, ...]  # the same slices, counted from 1 in the scan's own order
    slice_counts: tuple[int, ...]  # of the whole scan
    signal_range: tuple[float, float]  # what is kept
    white: float  # the signal that the first window shows as white

    @classmethod
    def of(cls, result: Result) -> View:
        scan = to_ras(result.scan)
        orientation = Orientation.of(result.scan.affine)
        labels, label_count = _numbered_labels(result)
        labels = orientation.apply(labels)
        box = _frame(scan, labels, trusted=result.status in ("ok", "partial"))
        indices = tuple(map(range, scan.shape))
        numbers = tuple(
            range(size, 0, -1) if axis in orientation.flipped else range(1, size + 1)
            for axis, size in enumerate(scan.shape)
        )
        grey_scale = _grey_scale(scan.array[box], labels[box])
        return cls(scan, labels, label_count, indices, numbers, scan.shape, *grey_scale).sliced(box)

    def sliced(self, box: Box) -> View:
        """The part inside `box`, whose slices may have steps."""
        kept = [range(size)[side] for size, side in zip(self.image.shape, box, strict=True)]
        to_old = np.diag([*(side.step for side in kept), 1.0])
        to_old[:3, 3] = [side.start for side in kept]
        return replace(
            self,
            image=Volume(self.image.array[box], self.image.affine @ to_old),
            labels=self.labels[box],
            indices=tuple(old[side] for old, side in zip(self.indices, box, strict=True)),
            numbers=tuple(old[side] for old, side in zip(self.numbers, box, strict=True)),
        )

    def thinned(self, most_voxels: int) -> View:
        """Every second or third voxel along the finest axes, until at most `most_voxels` are left."""
        steps = np.ones(3, int)
        while np.prod(np.ceil(self.image.shape / steps)) > most_voxels:
            steps[((steps + 1) * self.image.spacing_mm).argmin()] += 1
        return self.sliced(tuple(slice(None, None, step) for step in steps))

    def focus(self) -> list[int]:
        """A point whose three planes cross much of the liver; without one, the middle."""
        box = bounding_box(self.labels != 0)
        liver = self.labels[box] != 0
        if not liver.size:
            return [size // 2 for size in self.labels.shape]
        point = []
        for side, others in zip(box, ((1, 2), (0, 2), (0, 1)), strict=True):
            areas = liver.sum(axis=others)
            large = np.flatnonzero(areas >= 0.9 * areas.max())
            point.append(side.start + int(large[len(large) // 2]))
        return point

    @property
    def colours(self) -> list[str]:
        return [COLOURS[index % len(COLOURS)] for index in range(self.label_count)]

    @property
    def tilt_degrees(self) -> float:
        """How far the planes shown are from the true axial, coronal and sagittal ones."""
        cosines = self.image.affine.diagonal()[:3] / self.image.spacing_mm
        return float(np.degrees(np.arccos(min(cosines.min(), 1))))


def _numbered_labels(result: Result) -> tuple[Array, int]:
    places = {part.label: place for place, part in enumerate(result.liver.origin.labels, 1)}
    parts = [(1, result.liver)] + [
        (places.get(region.origin.labels[0].label, 1), region)
        for region in sorted(result.found, key=lambda region: -region.voxel_count)
        if region.origin.labels and region.structure.role != "organ"
    ]
    return paint(parts, result.scan.shape), max(len(places), 1)


def _sample(array: Array) -> tuple[Array, Array]:
    steps = np.maximum(np.array(array.shape) // SAMPLES_AN_AXIS, 1)
    return array[:: steps[0], :: steps[1], :: steps[2]], steps


def _frame(scan: Volume, labels: Array, *, trusted: bool) -> Box:
    """The body without the air around it. The mask is always inside."""
    liver = bounding_box(labels != 0)
    has_liver = liver[0].stop > 0
    levels = slice(0, scan.shape[2])
    if trusted:
        beyond = round(BEYOND_LIVER_MM / scan.spacing_mm[2])
        levels = slice(max(liver[2].start - beyond, 0), liver[2].stop + beyond)
    sample, steps = _sample(scan.array[:, :, levels])
    dark, bright = np.percentile(sample.astype(float), [1, 99])
    body = bounding_box((sample > dark + 0.1 * (bright - dark)).mean(axis=2) > 0.15)
    box = []
    for axis, side in enumerate(body):
        start, stop = (
            (side.start * steps[axis], side.stop * steps[axis]) if side.stop else (0, scan.shape[axis])
        )
        if has_liver:
            start, stop = min(start, liver[axis].start), max(stop, liver[axis].stop)
        margin = round(AROUND_BODY_MM / scan.spacing_mm[axis])
        box.append(slice(max(int(start) - margin, 0), int(stop) + margin))
    return (*box, levels)


def _grey_scale(image: Array, labels: Array) -> tuple[tuple[float, float], float]:
    """The first window puts the liver between dark and light grey, whatever the sequence."""
    sample, liver = _sample(image)[0], _sample(labels)[0] != 0
    low, white, high = np.percentile(sample.astype(float), [0.5, 99.5, 99.95]).tolist()
    if high <= low:
        return (low, low + 1), low + 1
    white = max(white, low + 0.05 * (high - low))
    if liver.any() and (level := float(np.median(sample[liver])) - low) > 0:
        white = low + float(np.clip(white - low, 1.6 * level, 4.5 * level))
    return (low, high), white
