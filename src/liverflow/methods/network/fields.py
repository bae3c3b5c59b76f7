"""The network's answer on the scan's own grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import (
    Box,
    Orientation,
    bounding_box,
    box_around_indices,
    corners_mm,
    crop,
    resample,
)
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.network.passes import UNSURE_LOGIT
from liverflow.methods.network.runtime import LOGIT_LIMIT
from liverflow.methods.network.slicing import Lattice, Slicer

_STEPS = 16  # to a unit of log odds
_BACKGROUND = round(-LOGIT_LIMIT * _STEPS)
_FAINT_LOGIT = -4.0


@dataclass(frozen=True)
class Field:
    """Log odds in 8 bits, inside the one box of the scan that is not all background."""

    scan: Volume
    box: Box
    steps: Array

    @classmethod
    def on_scan(cls, scan: Volume, source: Volume, slicer: Slicer, lattice: Lattice, logits: Array) -> Field:
        """`slicer` cuts `source`: the scan, or an upright copy of it."""
        near = bounding_box(logits > _FAINT_LOGIT, 2)
        if not near[0].stop:
            return cls(scan, near, np.zeros((0, 0, 0), np.int8))
        box, steps = slicer.read_back(logits[near] * _STEPS + 0.5, lattice.part(near))
        if source is not scan:
            upright = crop(source, box).with_array(steps)
            corners = np.linalg.solve(scan.affine, corners_mm(upright))[:3]
            box = box_around_indices(corners, scan.shape, margin=1)
            part = crop(scan, box)
            steps = resample(upright, part.shape, part.affine, outside=_BACKGROUND).array.astype(np.int8)
        return cls(scan, box, steps)

    def _blank(self, dtype: type) -> Array:
        """In the scan's memory order. Pages that are never written cost nothing."""
        return np.zeros(self.scan.shape, dtype, order="F" if self.scan.array.flags.f_contiguous else "C")

    def mask(self, *, without: Mask | None = None) -> Mask:
        mask = self._blank(bool)
        mask[self.box] = self.steps > 0
        if without is not None:
            mask[self.box] &= ~without[self.box]
        return mask

    def probability(self) -> Array:
        by_step = 1 / (1 + np.exp(-np.arange(256).astype(np.int8) / np.float32(_STEPS)))
        probability = self._blank(np.float32)
        probability[self.box] = by_step[self.steps.view(np.uint8)]
        return probability

    def unsure_mm2(self) -> Array:
        """For each axial slice, from the feet up."""
        orientation = Orientation.of(self.scan.affine)
        axis = orientation.axes[2]
        unsure = np.abs(self.steps) < int(UNSURE_LOGIT * _STEPS)
        counts = np.zeros(self.scan.shape[axis])
        counts[self.box[axis]] = [np.count_nonzero(plane) for plane in np.moveaxis(unsure, axis, 0)]
        pixel_mm2 = np.delete(self.scan.spacing_mm, axis).prod()
        return np.asarray(counts[:: -1 if 2 in orientation.flipped else 1] * pixel_mm2)
