"""From a stroke or a decision on the page to an edit of the lesions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.methods.lesions.click import ElasticOutline, outline_at
from liverflow.review import lesions as changes
from liverflow.review.history import Edit, History
from liverflow.review.strokes import Stroke
from liverflow.segmentation.lesions import proposed_lesions, same_voxels
from liverflow.segmentation.regions import LabelMap, Origin, Region

if TYPE_CHECKING:
    from liverflow.methods.lesions.finder import FoundLesions, LesionFinder


def lesion_finder() -> LesionFinder:
    from liverflow.methods.lesions.finder import shipped_finder  # most reviews need no network

    return shipped_finder()


@dataclass(frozen=True)
class Marking:
    """A press of the marking tool, which a drag goes on using."""

    outline: ElasticOutline
    lesion: Region | None  # that was pressed on
    origin: Origin

    def after(self, history: History, steps: int) -> list[Region]:
        others = {number: each for number, each in history.lesions.items() if each is not self.lesion}
        voxels = changes.free_part(others, self.outline.after(steps))
        if not self.lesion:
            return changes.created(history.lesions, [voxels], self.origin)
        return [] if same_voxels(self.lesion, voxels) else [changes.reshaped(self.lesion, voxels)]


class LesionEditor:
    """`may_use_model` says whether a click may take the lesion network's outline, and with it its licence."""

    def __init__(self, scan: Volume, may_use_model: Callable[[], bool]) -> None:
        self._scan, self._may_use_model = scan, may_use_model
        self._looked: tuple[object, FoundLesions] | None = None

    def _found_lesions(self, history: History) -> FoundLesions:
        """Kept until the liver changes."""
        liver = history.cropped["liver"]
        if not liver.labels.size:
            raise InputError("There is no liver to look in.")
        if not self._looked or self._looked[0] is not liver:
            voxels = LabelMap.of_box(liver.labels.view(bool), liver.box, self._scan.shape, self._scan.affine)
            self._looked = liver, lesion_finder().look(self._scan, voxels)
        return self._looked[1]

    def marking(self, history: History, voxel: Array) -> Marking:
        liver = history.layers["liver"].view(bool)
        if lesion := changes.lesion_at(history.lesions, voxel):
            return Marking(ElasticOutline(lesion.labels, liver), lesion, lesion.origin)
        if not liver[tuple(voxel)]:
            raise InputError(
                "That point lies outside the liver. Add it to the liver first, or use the brush."
            )
        seen = self._found_lesions(history).seen if self._may_use_model() else None
        outline, is_networks = outline_at(self._scan, liver, voxel, seen)
        origin = Origin("edited", lesion_finder().model if is_networks else None)
        return Marking(ElasticOutline(outline, liver), None, origin)

    def regrouped(self, history: History, stroke: Stroke) -> list[Region]:
        """By the tools that split and join."""
        ends = stroke.points[[0, -1]]
        if stroke.tool == "split":
            return changes.split(history.lesions, self._scan, ends, stroke.axis)
        first, second = (changes.lesion_at(history.lesions, np.rint(end).astype(int)) for end in ends)
        if first is second:  # a click, so the other is the selected one
            first = history.lesions.get(stroke.lesion or 0)
        if not first or not second or first is second or first.standing == "dismissed":
            raise InputError("Select one lesion and click the other, or drag from one to the other.")
        return changes.joined(first, second)

    def decision(self, history: History, sent: Mapping[str, Any]) -> Edit:
        """What the list of lesions asks for."""
        action, value = sent.get("action"), sent.get("value")
        if action == "find":
            origin = Origin("model", lesion_finder().model)
            found = proposed_lesions(
                self._found_lesions(history).sure, origin, list(history.lesions.values())
            )
            return Edit([], lesions=found)
        if action == "check" and isinstance(value, bool):
            if value and any(lesion.standing == "candidate" for lesion in history.lesions.values()):
                raise InputError("Confirm or dismiss every candidate first.")
            return Edit([], checked=None if value == history.is_checked else value)
        number = sent.get("number")
        if not isinstance(number, int) or not (lesion := history.lesions.get(number)):
            raise InputError("There is no such lesion.")
        if action in ("confirmed", "dismissed"):
            return Edit([], lesions=_with_standing(history, lesion, action))
        if action == "follow" and (value is None or _are_uids(value)):
            return Edit([], lesions=[replace(lesion, follows=None if value is None else tuple(value))])
        raise InputError("That is no decision on a lesion.")


def _with_standing(history: History, lesion: Region, standing: Any) -> Sequence[Region]:
    if lesion.standing == standing:
        return []
    if lesion.standing == "dismissed":  # others may have taken its place since
        free = changes.free_part(history.lesions, lesion.labels)
        if not free.count(1):
            raise InputError(f"Lesion {lesion.number} is now part of another.")
        lesion = lesion if same_voxels(lesion, free) else changes.reshaped(lesion, free)
    return [replace(lesion, standing=standing)]


def _are_uids(value: object) -> bool:
    return isinstance(value, list) and all(
        isinstance(uid, str) and 0 < len(uid) <= 64 and set(uid) <= set("0123456789.") for uid in value
    )
