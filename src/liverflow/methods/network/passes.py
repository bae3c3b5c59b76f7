"""The two passes: a coarse one that finds the liver in any field of view, and a fine one that outlines it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from liverflow.grid import bounding_box
from liverflow.methods.network.components import fill_cavities, heaviest_component
from liverflow.methods.network.inputs import PIXEL_MM
from liverflow.methods.network.runtime import LOGIT_LIMIT, Runtime
from liverflow.methods.network.slicing import Lattice, Slicer, Slices
from liverflow.volume import Array, Mask

SCOUT_STEP_MM = np.array([16.0, 3.0, 3.0])
FINE_SLICE_STEP_MM = 4.0
_MARGIN_MM = np.array([20.0, 22.0, 22.0])
_LEAST_REGION_MM = np.array([160.0, 190.0, 230.0])  # a part of a liver needs its surroundings too
_LEAST_WHOLE_FIELD_MM = 110  # in a thinner slab, a small liver does not mean a small patient
_TYPICAL_WIDTH_MM = 190.0  # of an adult liver: the geometric mean of its two extents in the axial plane
_SMOOTHING_MM = 5.5
_BRIDGE_LOGIT = -1.0  # thick slices join the left lobe to the rest only faintly


@dataclass(frozen=True)
class Pass:
    lattice: Lattice
    slices: Slices
    logits: Array

    @classmethod
    def run(
        cls, runtime: Runtime, slicer: Slicer, lattice: Lattice, liver_grey: float | None = None
    ) -> "Pass":
        slices = slicer.slices(lattice)
        return cls(lattice, slices, runtime.logits(slices, liver_grey))

    @cached_property
    def body(self) -> Mask:
        """The most confident connected region, with its faint edge."""
        return heaviest_component(self.logits > _BRIDGE_LOGIT, np.maximum(self.logits, 0))

    @cached_property
    def liver(self) -> Mask:
        return self.body & (self.logits > 0)

    @property
    def volume_ml(self) -> float:
        return np.count_nonzero(self.liver) * self.lattice.voxel_ml

    @property
    def bounds_mm(self) -> Array:
        """The liver's lowest and highest position along each axis."""
        ends = np.array([(part.start, part.stop - 1) for part in bounding_box(self.liver)]).T
        return np.asarray(self.lattice.origin_mm + ends * self.lattice.step_mm)

    @cached_property
    def liver_greys(self) -> Array:
        return np.asarray(self.slices.middles()[self.liver])

    @cached_property
    def liver_grey(self) -> float:
        return float(np.median(self.liver_greys))

    def smoothed(self) -> "Pass":
        """Thin slices are labelled one by one, and would leave slivers and a rippled outline."""
        weights = self.lattice.weights(0, self.lattice.positions_mm(0), blur_mm=_SMOOTHING_MM, cubic=False)
        return replace(self, logits=np.tensordot(weights, self.logits, 1))

    def cleaned_logits(self) -> Array:
        """The logits without stray regions and cavities."""
        logits = np.where((self.logits > _BRIDGE_LOGIT) & ~self.body, -LOGIT_LIMIT, self.logits)
        box = bounding_box(self.liver)
        logits[box][fill_cavities(self.liver[box]) & ~self.liver[box]] = LOGIT_LIMIT / 2
        return logits


def scout(runtime: Runtime, slicer: Slicer) -> Pass:
    low_mm = np.array([slicer.extent_mm[0] % SCOUT_STEP_MM[0] / 2, 0, 0])
    lattice = Lattice.around(low_mm, slicer.extent_mm, SCOUT_STEP_MM)
    return Pass.run(runtime, slicer, lattice)


def _fine_lattice(slicer: Slicer, bounds_mm: Array, zoom: float) -> Lattice:
    slice_mm = float(slicer.voxels.step_mm[0])
    margin_mm = np.maximum(_MARGIN_MM, (_LEAST_REGION_MM - np.ptp(bounds_mm, axis=0) / zoom) / 2) * [
        1,
        zoom,
        zoom,
    ]
    low_mm = np.maximum(bounds_mm[0] - margin_mm, 0)
    high_mm = np.minimum(bounds_mm[1] + margin_mm, slicer.extent_mm)
    step_mm = FINE_SLICE_STEP_MM * zoom
    if slice_mm >= 0.8 * step_mm:  # label the scan's own slices
        step_mm = slice_mm
        low_mm[0], high_mm[0] = np.round(np.array([low_mm[0], high_mm[0]]) / slice_mm) * slice_mm
    elif (length_mm := high_mm[0] - low_mm[0]) > 0:
        step_mm = length_mm / np.ceil(length_mm / step_mm)
    return Lattice.around(low_mm, high_mm, np.array([step_mm, PIXEL_MM * zoom, PIXEL_MM * zoom]))


def _is_hemmed_in(fine: Pass, slicer: Slicer) -> bool:
    """Whether the liver reaches a side of the lattice beyond which the scan goes on."""
    low_mm, high_mm = fine.bounds_mm + np.outer([-1, 1], fine.lattice.step_mm)
    return any(
        (slicer.voxels.covers(axis, beyond_mm) & ~fine.lattice.covers(axis, beyond_mm)).any()
        for axis, beyond_mm in enumerate(np.stack([low_mm, high_mm], axis=1))
    )


def outline(runtime: Runtime, slicer: Slicer, coarse: Pass) -> Pass:
    """Label the region around the scout's liver, with pixels that suit its size."""
    bounds_mm = coarse.bounds_mm
    width_mm = float(np.sqrt(np.ptp(bounds_mm, axis=0)[1:].prod()))
    least_zoom = 0.75 if slicer.extent_mm.min() > _LEAST_WHOLE_FIELD_MM else 1
    zoom = float(np.clip((width_mm / _TYPICAL_WIDTH_MM) ** 0.7, least_zoom, 1.35))
    for _ in range(3):
        lattice = _fine_lattice(slicer, bounds_mm, zoom)
        fine = Pass.run(runtime, slicer, lattice, coarse.liver_grey)
        if not fine.volume_ml or not _is_hemmed_in(fine, slicer):
            break
        bounds_mm = fine.bounds_mm + np.outer([-1, 1], _MARGIN_MM)
    return fine
