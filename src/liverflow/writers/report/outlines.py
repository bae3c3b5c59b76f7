"""Which regions a page draws, and how. Regions that cannot overlap share a layer of labels."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from isal import isal_zlib

from liverflow.anatomy.operations import NUMERALS
from liverflow.anatomy.structures import CANDIDATE_COLOUR, STRUCTURES, Structure
from liverflow.imaging.grid import Box, Orientation, crop
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.regions import Region, paint_box
from liverflow.writers.report.layers import Layer

REMOVED = STRUCTURES["graft"]
OWN_LABELS = "labels"  # the layer of the parts that only their user has names for
MOST_LABELS = 254
CANDIDATES = "candidates"  # the layer of the lesions that nobody has confirmed
_LAYER_TITLES = {
    "segments": "Segments",
    "lesion": "Lesions",
    CANDIDATES: "Candidates",
    OWN_LABELS: "Labels",
    REMOVED.name: "Removed part",
}
# In the order of drawing: an organ's own line lies on top of its parts', and nothing hides a lesion.
Style = Literal["filled", "removed", "line", "candidate", "lesion"]


@dataclass(frozen=True)
class Outline:
    name: str
    title: str
    colour: str
    layer: str
    values: tuple[int, ...]
    style: Style
    label: str | None = None  # written on it

    @classmethod
    def of(cls, structure: Structure, value: int | None = None) -> Outline:
        layer = REMOVED.name if structure is REMOVED else structure.group or OWN_LABELS
        values = structure.labels if value is None else (value,)
        if structure is REMOVED:
            return cls(structure.name, structure.title, "#ffffff", layer, values, "removed")
        styles: dict[str, Style] = {"organ": "line", "lesion": "lesion"}
        style = styles.get(structure.role, "filled")
        label = NUMERALS[values[0] - 1] if structure.role == "segment" else None
        return cls(structure.name, structure.title, structure.colour, layer, values, style, label)

    @classmethod
    def of_region(cls, region: Region) -> Outline:
        """Confirmed lesions share one, and so do candidates. Other numbered regions are told apart."""
        if region.standing == "candidate":
            return cls(CANDIDATES, "Candidate", CANDIDATE_COLOUR, CANDIDATES, (1,), "candidate")
        if region.number is None or region.structure.role == "lesion":
            return cls.of(region.structure)
        outline = cls.of(region.structure, region.number % MOST_LABELS + 1)
        return replace(outline, name=region.name, label=f"{outline.title[0]}{region.number}")

    @property
    def layer_title(self) -> str:
        return _LAYER_TITLES.get(self.layer, self.title)


def in_drawing_order(outlines: Iterable[Outline]) -> list[Outline]:
    return sorted(dict.fromkeys(outlines), key=lambda outline: get_args(Style).index(outline.style))


def layered(regions: list[Region], scan: Volume) -> tuple[list[Outline], dict[str, Layer]]:
    """The outlines of these regions, and their layers with axes in RAS order. The liver's is always there."""
    resected = any(region.structure is REMOVED for region in regions)
    outlines, numbered = [], {"liver": list[tuple[int, Region]]()}
    for region in regions:
        if region.structure.is_union or (resected and region.structure.role == "remnant"):
            continue
        outline = Outline.of_region(region)
        if outline.layer == OWN_LABELS:
            outline = Outline.of(region.structure, len(numbered.get(OWN_LABELS, ())) % MOST_LABELS + 1)
        outlines.append(outline)
        numbered.setdefault(outline.layer, []).append((outline.values[0], region))
    return in_drawing_order(outlines), {name: _painted(parts, scan) for name, parts in numbered.items()}


def _painted(numbered: list[tuple[int, Region]], scan: Volume) -> Layer:
    """The smallest regions come out on top."""
    box, labels = paint_box(sorted(numbered, key=lambda part: -part[1].voxel_count))
    orientation = Orientation.of(scan.affine)
    start = [side.start for side in orientation.box(box, scan.shape)]
    return Layer.of(orientation.apply(labels), start)


def placed_mask(region: Region, scan: Volume) -> Volume:
    """Only the region's box, in its place."""
    return Volume(region.cropped, crop(scan, region.box).affine)


def packed(array: Array) -> str:
    return b64encode(isal_zlib.compress(array.tobytes(), 1)).decode()


def patch(layer: str, box: Box, values: Array) -> dict[str, Any]:
    """A box of a layer, for `viewer.js`. `values` are 0 where a voxel stays, else its new label plus 1."""
    start = [side.start for side in box]
    return {"layer": layer, "start": start, "shape": values.shape, "values": packed(values.T)}


def whole_patches(layers: Mapping[str, Layer]) -> list[dict[str, Any]]:
    """What turns empty layers into these."""
    return [patch(name, layer.box, layer.labels + np.uint8(1)) for name, layer in layers.items()]
