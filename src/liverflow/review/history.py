"""A case's masks, with every edit since they were saved."""

from __future__ import annotations

import json
import zlib
from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.errors import InputError
from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array
from liverflow.review.tools.boundaries import Pin
from liverflow.review.tools.coarse import within
from liverflow.writers.report.layers import Layer
from liverflow.writers.report.outlines import patch

DRAFT_VERSION = 1
Patch = Mapping[str, Any]  # as `outlines.patch` makes it: packed, so that a long history stays small


@dataclass(frozen=True)
class Edit:
    patches: Sequence[Patch]
    pin: Pin | None = None  # if it moves a boundary
    restores: bool = False  # whether it brings back the estimated segments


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


class History:
    """`layers` are label arrays by group of structures, as the edits that are done leave them."""

    def __init__(self, layers: Mapping[str, Array]) -> None:
        self.layers = {name: np.array(labels, np.uint8, order="F") for name, labels in layers.items()}
        self._cropped: dict[str, Layer] = {}
        self.done: list[Edit] = []
        self.undone: list[Edit] = []
        self._ways_back: list[list[Patch]] = []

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
        self._apply(way_back := self._ways_back.pop())
        return way_back

    def redo(self) -> Sequence[Patch]:
        if not self.undone:
            return []
        self._ways_back.append(self._apply(self.undone[-1].patches))
        self.done.append(self.undone.pop())
        return self.done[-1].patches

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
        edits = {"done": list(map(asdict, self.done)), "undone": list(map(asdict, self.undone))}
        return json.dumps({"version": DRAFT_VERSION, "basis": basis, **edits}).encode() if self.done else None

    def replay(self, draft: bytes) -> str:
        """Do a draft's edits again, and return its basis. They name voxels, so they fit newer masks too."""
        try:
            stored = json.loads(draft)
            if stored["version"] > DRAFT_VERSION:
                raise InputError("its unsaved edits are from a later release of liverflow")
            for edit in stored["done"]:
                self.add(_edit(edit))
            self.undone = list(map(_edit, stored["undone"]))
            return str(stored["basis"])
        except (ValueError, KeyError, TypeError, zlib.error) as error:
            raise InputError("its unsaved edits are damaged") from error


def _edit(stored: Mapping[str, Any]) -> Edit:
    groups = {structure.group for structure in STRUCTURES.values()}
    if not all(each["layer"] in groups for each in stored["patches"]):
        raise ValueError("an unknown layer")
    return Edit(stored["patches"], stored["pin"] and Pin(**stored["pin"]), bool(stored.get("restores")))
