"""The two passes: a coarse one that finds the liver in any field of view, and a fine one that outlines it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box, bounding_box, cavities
from liverflow.imaging.volume import Array, Mask
from liverflow.methods.network.inputs import NEIGHBOUR_STEP_PIXELS, PIXEL_MM, quantile
from liverflow.methods.network.runtime import LOGIT_LIMIT, Runtime
from liverflow.methods.network.slicing import Lattice, Slicer, Slices

UNSURE_LOGIT = 2.0
SCOUT_STEP_MM = np.array([16.0, 3.0, 3.0])
FINE_SLICE_STEP_MM = 4.0
_MARGIN_MM = np.array([20.0, 22.0, 22.0])
_LEAST_LIVER_REGION_MM = np.array([160.0, 190.0, 230.0])  # a part of a liver needs its surroundings too
_LEAST_ORGAN_REGION_MM = np.array([120.0, 160.0, 160.0])
_LEAST_WHOLE_FIELD_MM = 110  # in a thinner slab, a small liver does not mean a small patient
_TYPICAL_WIDTH_MM = 190.0  # of an adult liver: the geometric mean of its two extents in the axial plane
_SMOOTHING_MM = 5.5
_BRIDGE_LOGIT = -1.0  # thick slices join the left lobe to the rest only faintly
_WIDEST_GAP_MM = np.array([40.0, 110.0, 110.0])  # a central resection leaves the pieces side by side
_LEAST_PIECE_SHARE = 0.015
_HOPELESS = 0.75  # an uncertainty of twice the limit, which a second widening would not mend
_SURE_PIECE_LOGIT = 1.2  # as the mean over the piece


@dataclass(frozen=True)
class Pass:
    """The network's answer on one lattice, read for one organ."""

    lattice: Lattice
    slices: Slices
    answer: Mapping[str, Array]  # logits by structure
    name: str = "liver"

    @classmethod
    def run(
        cls, runtime: Runtime, slicer: Slicer, lattice: Lattice, name: str, liver_grey: float | None = None
    ) -> "Pass":
        slices = runtime.slices(slicer, lattice)
        return cls(lattice, slices, runtime.logits(slices, liver_grey), name)

    @property
    def logits(self) -> Array:
        return self.answer[self.name]

    @property
    def knows_neighbours(self) -> bool:
        return len(self.answer) > 1

    @cached_property
    def body(self) -> Mask:
        """The surest connected region and any sure piece but a loose mass, with faint edges."""
        body = np.zeros(self.logits.shape, bool)
        box = bounding_box(self.logits > _BRIDGE_LOGIT)
        if (self.logits[box] > 0).any():
            body[box] = self._body_in(box)
        return body

    def _body_in(self, box: Box) -> Mask:
        logits = self.logits[box]
        pieces, count = ndimage.label(logits > _BRIDGE_LOGIT)
        inside = logits > 0
        members = pieces[inside]
        sizes = np.bincount(members, minlength=count + 1)
        weights = np.bincount(members, logits[inside], count + 1)
        first = weights.argmax()
        body: Mask = pieces == first
        sure = (sizes > _LEAST_PIECE_SHARE * sizes[first]) & (weights > _SURE_PIECE_LOGIT * sizes)
        sure[first] = False
        if not sure.any() or not self.knows_neighbours:  # without them it takes one for liver too often
            return body
        reach = np.ceil(_WIDEST_GAP_MM / self.lattice.step_mm).astype(int)
        near = ndimage.maximum_filter(body, 2 * reach + 1)
        for number in np.flatnonzero(sure):
            piece = pieces == number
            slices, rows, columns = (np.argwhere(piece) + [side.start for side in box]).T
            mass = self.answer["mass"][
                slices, rows // NEIGHBOUR_STEP_PIXELS, columns // NEIGHBOUR_STEP_PIXELS
            ]
            if near[piece].any() and quantile(mass, 0.5) < 0:
                body |= piece
        return body

    @cached_property
    def organ(self) -> Mask:
        return self.body & (self.logits > 0)

    @cached_property
    def volume_ml(self) -> float:
        return np.count_nonzero(self.organ) * self.lattice.voxel_ml

    @cached_property
    def bounds_mm(self) -> Array:
        """The organ's lowest and highest position along each axis."""
        ends = np.array([(part.start, part.stop - 1) for part in bounding_box(self.organ)]).T
        return np.asarray(self.lattice.origin_mm + ends * self.lattice.step_mm)

    @cached_property
    def greys(self) -> Array:
        return self.slices.middles()

    @cached_property
    def organ_grey(self) -> float:
        return quantile(self.greys[self.organ], 0.5)

    def smoothed(self) -> "Pass":
        """Thin slices are labelled in several columns, and would leave slivers and a rippled outline."""
        weights = self.lattice.weights(0, self.lattice.positions_mm(0), blur_mm=_SMOOTHING_MM, cubic=False)
        return replace(self, answer={**self.answer, self.name: np.tensordot(weights, self.logits, 1)})

    def cleaned_logits(self) -> Array:
        """The logits without stray regions and cavities."""
        logits = np.where((self.logits > _BRIDGE_LOGIT) & ~self.body, -LOGIT_LIMIT, self.logits)
        box = bounding_box(self.organ)
        logits[box][cavities(self.organ[box])] = LOGIT_LIMIT / 2
        return logits


def uncertainty(logits: Array) -> float:
    """The volume with a probability between 12 and 88 %, over the liver's."""
    return float(np.count_nonzero(np.abs(logits) < UNSURE_LOGIT) / max(int(np.count_nonzero(logits > 0)), 1))


def scout(runtime: Runtime, slicer: Slicer) -> Pass:
    low_mm = np.array([slicer.extent_mm[0] % SCOUT_STEP_MM[0] / 2, 0, 0])
    lattice = Lattice.around(low_mm, slicer.extent_mm, SCOUT_STEP_MM)
    return Pass.run(runtime, slicer, lattice, "liver")


def _fine_lattice(slicer: Slicer, bounds_mm: Array, least_mm: Array, zoom: float) -> Lattice:
    slice_mm = float(slicer.voxels.step_mm[0])
    margin_mm = np.maximum(_MARGIN_MM, (least_mm - np.ptp(bounds_mm, axis=0) / zoom) / 2) * [1, zoom, zoom]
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
    """Whether the organ reaches a side of the lattice beyond which the scan goes on."""
    low_mm, high_mm = fine.bounds_mm + np.outer([-1, 1], fine.lattice.step_mm)
    return any(
        (slicer.voxels.covers(axis, beyond_mm) & ~fine.lattice.covers(axis, beyond_mm)).any()
        for axis, beyond_mm in enumerate(np.stack([low_mm, high_mm], axis=1))
    )


def outline(runtime: Runtime, slicer: Slicer, coarse: Pass, name: str = "liver") -> Pass | None:
    """Label the region around the scout's organ, with pixels that suit the size of its liver."""
    scouted = coarse if name == coarse.name else replace(coarse, name=name)
    if not scouted.volume_ml:
        return None
    bounds_mm = scouted.bounds_mm
    width_mm = float(np.sqrt(np.ptp(coarse.bounds_mm, axis=0)[1:].prod()))
    least_zoom = 0.75 if slicer.extent_mm.min() > _LEAST_WHOLE_FIELD_MM else 1
    zoom = float(np.clip((width_mm / _TYPICAL_WIDTH_MM) ** 0.7, least_zoom, 1.35))
    least_mm = _LEAST_LIVER_REGION_MM if name == "liver" else _LEAST_ORGAN_REGION_MM
    for widenings in range(3):
        lattice = _fine_lattice(slicer, bounds_mm, least_mm, zoom)
        fine = Pass.run(runtime, slicer, lattice, name, coarse.organ_grey)
        if not fine.volume_ml or not _is_hemmed_in(fine, slicer):
            break
        if widenings and uncertainty(fine.logits) > _HOPELESS:
            break
        bounds_mm = fine.bounds_mm + np.outer([-1, 1], _MARGIN_MM)
    return fine if fine.volume_ml else None
