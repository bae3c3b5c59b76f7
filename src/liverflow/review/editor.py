"""From a stroke to an edit that keeps a case's masks in agreement with each other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.lesions.click import MOST_STEPS
from liverflow.review.history import Edit, History, Patch, difference
from liverflow.review.lesion_editor import LesionEditor, Marking
from liverflow.review.lesion_history import LAYERS
from liverflow.review.lesions import added, erased, lesion_at
from liverflow.review.strokes import TARGETS, Stroke
from liverflow.review.tools.boundaries import Boundary, Pin, nearest_labels
from liverflow.review.tools.coarse import between, corner
from liverflow.review.tools.drawing import brush, lasso
from liverflow.review.tools.terrain import LESION, ORGAN, CoarseScan
from liverflow.review.tools.water import Flood
from liverflow.review.tools.whole_outline import OutlineShift
from liverflow.segmentation.regions import LabelMap, Region

_Drag = Flood | OutlineShift | Boundary | Marking  # what a press has begun, and its drag goes on using


@dataclass(frozen=True)
class Proposal:
    """What a stroke would do."""

    edit: Edit
    more_range: tuple[int, int] = (0, 0)  # how much less or more water makes a difference
    moves_whole_outline: bool = False
    marks: Region | None = None  # the lesion that was pressed on

    @property
    def lesion(self) -> Region | None:
        """The one that it changes, or else the one that was pressed on."""
        return self.edit.lesions[0] if self.edit.lesions else self.marks


class Editor:
    """`scan` has the axes of the layers. `probability` gives the network's for the liver, on that grid."""

    def __init__(self, scan: Volume, probability: Callable[[], Array | None], lesions: LesionEditor) -> None:
        self.lesions = lesions
        self._scan, self._probability = scan, probability
        self._coarse_scans: dict[str, CoarseScan] = {}
        self._building = Lock()
        self._held: tuple[object, _Drag] | None = None  # with what says that a stroke is of the same press

    def coarse_scan(self, target: str, mask: Mask) -> CoarseScan:
        """Made once, from the mask as it is then."""
        with self._building:
            if target not in self._coarse_scans:
                probability = self._probability() if target == "liver" else None
                scale = LESION if TARGETS[target].role == "lesion" else ORGAN
                self._coarse_scans[target] = CoarseScan(self._scan, mask, probability, scale)
            return self._coarse_scans[target]

    def propose(self, history: History, revision: str, stroke: Stroke) -> Proposal:
        if stroke.tool in ("split", "join"):
            return Proposal(Edit([], lesions=self.lesions.regrouped(history, stroke)))
        if stroke.tool == "brush":
            box, voxels = brush(self._scan, stroke.axis, stroke.points, stroke.radius_mm, stroke.slices)
        elif stroke.tool == "lasso":
            box, voxels = lasso(self._scan, stroke.axis, stroke.points, stroke.slices)
        else:
            key = (revision, stroke.tool, stroke.target, stroke.adds, stroke.axis, tuple(stroke.points[0]))
            if not self._held or self._held[0] != key:
                self._held = key, self._begin(history, stroke)
            if isinstance(held := self._held[1], Boundary):
                return Proposal(_moved(history, held, stroke.points[-1]))
            if isinstance(held, Marking):
                return Proposal(
                    Edit([], lesions=held.after(history, stroke.more)),
                    (-MOST_STEPS, MOST_STEPS),
                    marks=held.lesion,
                )
            box, voxels = held.wet(held.natural_amount + stroke.more)
            more_range = -held.natural_amount, held.most_amount - held.natural_amount
            return Proposal(
                self.painted(history, stroke, box, voxels),
                more_range,
                isinstance(held, OutlineShift),
            )
        return Proposal(self.painted(history, stroke, box, voxels))

    def _begin(self, history: History, stroke: Stroke) -> _Drag:
        voxel = np.rint(stroke.points[0]).astype(int)
        if (voxel < 0).any() or (voxel >= self._scan.shape).any():
            raise InputError("That point lies outside the scan.")
        if stroke.tool == "boundary":
            if "segments" not in history.layers or not history.layers["segments"].any():
                raise InputError("Estimate the segments first.")
            return Boundary(history.layers["segments"], self._scan.spacing_mm, stroke.points[0], stroke.axis)
        if stroke.tool == "mark" or (stroke.target == "lesion" and stroke.adds):
            return self.lesions.marking(history, voxel)
        mask, liver = history.layer(stroke.target).view(bool), history.layers["liver"].view(bool)
        if stroke.target == "lesion":
            if not (lesion := lesion_at(history.lesions, voxel)):
                raise InputError("There is no lesion to drain at that point.")
            mask = lesion.mask
        coarse_scan = self.coarse_scan(stroke.target, mask)
        if mask[tuple(voxel)] == stroke.adds:
            if not mask.any():
                raise InputError(f"There is no {stroke.target} to drain.")
            return OutlineShift(coarse_scan, mask, adds=stroke.adds)
        in_liver = TARGETS[stroke.target].role != "organ" and liver[tuple(voxel)]
        return Flood(coarse_scan, mask, voxel, adds=stroke.adds, bounds=liver if in_liver else None)

    def painted(self, history: History, stroke: Stroke, box: Box, voxels: Array) -> Edit:
        """A lesion is liver; organs do not overlap; all else lies in the liver, and segments fill it."""
        target, adds = stroke.target, stroke.adds
        drawn = LabelMap.of_box(np.asarray(voxels, bool), box, self._scan.shape, self._scan.affine)
        if target == "lesion" and not adds:
            return Edit([], lesions=erased(history.lesions, drawn))
        if target == "lesion":
            patches = self._in_layers(history, "liver", box, voxels, adds)
            return Edit(patches, lesions=added(history.lesions, drawn, stroke.lesion))
        takes_liver = not adds if target == "liver" else adds and TARGETS[target].role == "organ"
        patches = self._in_layers(history, target, box, voxels, adds)
        return Edit(patches, lesions=erased(history.lesions, drawn) if takes_liver else [])

    def _in_layers(self, history: History, target: str, box: Box, voxels: Array, adds: bool) -> list[Patch]:
        history.layer(target)
        old = {name: labels[box] for name, labels in history.layers.items() if name not in LAYERS}
        new = {name: labels.copy(order="K") for name, labels in old.items()}
        np.copyto(new[target], adds, where=voxels)
        gained = new[target] > old[target]
        organs = {name for name in new if name in TARGETS and TARGETS[name].role == "organ"}
        for organ in organs if target in organs else ():
            np.copyto(new[organ], organ == target, where=gained)
        for name in new.keys() - organs:
            np.copyto(new[name], new[name] * new["liver"], where=voxels)
        if "segments" in new and (bare := (new["liver"] > 0) & (new["segments"] == 0)).any():
            np.copyto(new["segments"], self._nearest_segments(history.layers["segments"], box), where=bare)
        return [each for name in new for each in difference(name, box, old[name], new[name])]

    def _nearest_segments(self, segments: Array, box: Box) -> Array:
        reach = 20 / self._scan.spacing_mm
        ends = np.array([(side.start, side.stop) for side in box]).T
        wider = between(ends[0] - reach, ends[1] + reach, segments.shape)
        if not segments[wider].any():
            wider = tuple(slice(0, size) for size in segments.shape)
        inner = between(ends[0] - corner(wider), ends[1] - corner(wider) - 1, segments.shape)
        return nearest_labels(segments[wider], self._scan.spacing_mm)[inner]


def _moved(history: History, boundary: Boundary, voxel: Array) -> Edit:
    box, segments = boundary.through(voxel, [edit.pin for edit in history.done if edit.pin])
    patches: list[Patch] = difference("segments", box, history.layers["segments"][box], segments)
    return Edit(patches, Pin(boundary.name, tuple(voxel.tolist())))
