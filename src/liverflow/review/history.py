"""A case's masks, with every edit since they were saved."""

from __future__ import annotations

import json
import zlib
from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.errors import InputError
from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Volume
from liverflow.review.lesion_history import drafted, drawn_layers, from_draft
from liverflow.review.lesions import Lesions, painted_in_one_colour, renumbered, with_changes
from liverflow.review.tools.boundaries import Pin
from liverflow.review.tools.coarse import within
from liverflow.segmentation.regions import LabelMap, Region
from liverflow.writers.report.layers import Layer
from liverflow.writers.report.outlines import patch

DRAFT_VERSION = 2
Patch = Mapping[str, Any]  # as `outlines.patch` makes it: packed, so that a long history stays small


@dataclass(frozen=True)
class Edit:
    patches: Sequence[Patch]
    pin: Pin | None = None  # if it moves a boundary
    restores: bool = False  # whether it brings back the estimated segments
    lesions: Sequence[Region] = ()  # those that it changes or adds, whole
    checked: bool | None = None  # if it says whether every lesion is marked

    @property
    def is_empty(self) -> bool:
        return not self.patches and not self.lesions and self.checked is None

    @cached_property
    def drafted(self) -> bytes:
        """As JSON, made once: the draft is written again after every edit."""
        pin = self.pin and asdict(self.pin)
        lesions = list(map(drafted, self.lesions))
        values = {
            "patches": self.patches,
            "pin": pin,
            "restores": self.restores,
            "lesions": lesions,
            "checked": self.checked,
        }
        return json.dumps(values).encode()


def difference(layer: str, box: Box, old: Array, new: Array) -> list[Patch]:
    """The patch from one content of a box to another, if they differ."""
    changed = old != new
    inner = bounding_box(changed)
    values = (new[inner] + np.uint8(1)) * changed[inner]
    return [patch(layer, within(box, inner), values)] if values.size else []


def unpacked(packed: Patch) -> tuple[Box, Array]:
    box = tuple(slice(at, at + size) for at, size in zip(packed["start"], packed["shape"], strict=True))
    values = np.frombuffer(zlib.decompress(b64decode(packed["values"])), np.uint8)
    return box, values.reshape(packed["shape"], order="F")


@dataclass(frozen=True)
class _WayBack:
    patches: list[Patch]
    lesions: Lesions
    is_checked: bool


class History:
    """`layers` are label arrays by group of structures, as the edits that are done leave them.

    Lesions are more than a layer can tell apart, so they are kept one by one, and two layers only show them.
    """

    def __init__(
        self,
        layers: Mapping[str, Array],
        grid: Volume,
        lesions: Sequence[Region] = (),
        *,
        is_checked: bool = False,
    ) -> None:
        self.layers = {name: np.array(labels, np.uint8, order="F") for name, labels in layers.items()}
        self.lesions: Lesions = {}
        self.is_checked, self._grid = is_checked, grid
        self._cropped: dict[str, Layer] = {}
        self.done: list[Edit] = []
        self.undone: list[Edit] = []
        self._ways_back: list[_WayBack] = []
        self._apply(self.patches_of(Edit([], lesions=lesions)))
        self.lesions = self.saved_lesions = with_changes({}, lesions)

    def patches_of(self, edit: Edit) -> list[Patch]:
        """All that the edit would change in the layers."""
        patches = list(edit.patches)
        former = [old for each in edit.lesions if (old := self.lesions.get(each.number or 0))]
        if edit.lesions:
            for name, box, labels in drawn_layers(
                with_changes(self.lesions, edit.lesions), [*former, *edit.lesions]
            ):
                patches += difference(name, box, self.layer(name)[box], labels)
        return patches

    def layer(self, name: str) -> Array:
        if name not in self.layers:
            self.layers[name] = np.zeros(self.layers["liver"].shape, np.uint8, order="F")
        return self.layers[name]

    @property
    def cropped(self) -> dict[str, Layer]:
        """Copies of the layers, each kept until an edit changes it."""
        for name in self.layers.keys() - self._cropped.keys():
            self._cropped[name] = Layer.of(self.layers[name])
        return {name: self._cropped[name] for name in self.layers}

    def add(self, edit: Edit) -> Sequence[Patch]:
        """This, `undo` and `redo` return what they have changed."""
        self.undone = [edit]
        return self.redo()

    def undo(self) -> Sequence[Patch]:
        if not self.done:
            return []
        self.undone.append(self.done.pop())
        way_back = self._ways_back.pop()
        self._apply(way_back.patches)
        self.lesions, self.is_checked = way_back.lesions, way_back.is_checked
        return way_back.patches

    def redo(self) -> Sequence[Patch]:
        if not self.undone:
            return []
        edit = self.undone[-1]
        patches = self.patches_of(edit)
        self._ways_back.append(_WayBack(self._apply(patches), self.lesions, self.is_checked))
        self.lesions = with_changes(self.lesions, edit.lesions) if edit.lesions else self.lesions
        self.is_checked = self.is_checked if edit.checked is None else edit.checked
        self.done.append(self.undone.pop())
        return patches

    def _apply(self, patches: Sequence[Patch]) -> list[Patch]:
        way_back: list[Patch] = []
        for each in patches:
            box, values = unpacked(each)
            labels = self.layer(each["layer"])[box]
            new = labels.copy(order="F")
            np.copyto(new, values - np.uint8(1), where=values != 0)
            way_back = difference(each["layer"], box, new, labels) + way_back
            labels[...] = new
            self._cropped.pop(each["layer"], None)
        return way_back

    def draft(self, basis: str) -> bytes | None:
        """The unsaved edits, if any. `basis` stands for the saved masks that they began from."""
        done, undone = ([msgspec.Raw(edit.drafted) for edit in edits] for edits in (self.done, self.undone))
        draft = {"version": DRAFT_VERSION, "basis": basis, "done": done, "undone": undone}
        return msgspec.json.encode(draft) if self.done else None

    def replay(self, draft: bytes) -> str:
        """Do a draft's edits again, and return its basis. They name voxels, so they fit newer masks too."""
        try:
            stored = json.loads(draft)
            if stored["version"] > DRAFT_VERSION:
                raise InputError("its unsaved edits are from a later release of liverflow")
            for edit in (*stored["done"], *reversed(stored["undone"])):
                self.add(self._edit(edit))
            for _ in stored["undone"]:
                self.undo()
            return str(stored["basis"])
        except (ValueError, KeyError, TypeError, zlib.error) as error:
            raise InputError("its unsaved edits are damaged") from error

    def _edit(self, stored: Mapping[str, Any]) -> Edit:
        groups = {structure.group for structure in STRUCTURES.values()}
        if not all(each["layer"] in groups for each in stored["patches"]):
            raise ValueError("an unknown layer")
        lesions = [from_draft(each, self._grid) for each in stored.get("lesions", ())]
        lesions = renumbered(self.lesions, lesions)
        for each in stored["patches"]:
            if each["layer"] == "lesion":  # version 1 had all lesions in one layer
                box, values = unpacked(each)
                lesions += painted_in_one_colour(
                    self.lesions, LabelMap.of_box(values, box, self._grid.shape, self._grid.affine)
                )
        patches = [each for each in stored["patches"] if each["layer"] != "lesion"]
        pin = stored["pin"] and Pin(**stored["pin"])
        return Edit(patches, pin, bool(stored.get("restores")), lesions, stored.get("checked"))
