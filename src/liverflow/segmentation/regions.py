"""A structure as found in one scan: its voxels, its status, and where it came from."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from operator import ior
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from liverflow.anatomy.structures import Structure, members
from liverflow.imaging.grid import Box, Orientation, bounding_box, enclosing, inside
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.modelfile import Provenance
from liverflow.segmentation.findings import Finding, Status

if TYPE_CHECKING:
    from liverflow.measurements.figures import Measurements


class LabelMap:
    """Labels on a scan's grid, which many regions may share. It copies only the box that holds any."""

    def __init__(self, array: Array, affine: Array, box: Box | None = None) -> None:
        self.shape, self.affine = array.shape, affine
        self.box = box or bounding_box(array.astype(bool, copy=False))
        self.cropped = _read_only(array[self.box].copy(order="K"))
        self.voxel_ml = Volume(self.cropped, affine).voxel_ml
        self._counts: dict[int, int] = {}

    def count(self, value: int) -> int:
        """Counted once, for all the unions that hold the label."""
        if value not in self._counts:
            voxels = self.cropped if self.cropped.dtype == bool else self.cropped == value
            self._counts[value] = int(np.count_nonzero(voxels))
        return self._counts[value]

    def relabelled(self, cropped: Array) -> LabelMap:
        """Other labels in the same box."""
        other = copy(self)
        other.cropped, other._counts = _read_only(cropped), {}
        return other

    def on_grid(self, cropped: Array) -> Array:
        """An array of the box's shape, in its place on the scan's grid."""
        whole = np.zeros_like(cropped, shape=self.shape)
        whole[self.box] = cropped
        return _read_only(whole)


@dataclass(frozen=True)
class SuppliedLabel:
    """One label of a user's mask that went into a region."""

    label: int
    name: str | None
    voxel_count: int


@dataclass(frozen=True)
class Origin:
    """How a region was made."""

    kind: Literal["model", "supplied", "edited"]  # `edited` is a reviewer's work on the review page
    model: Provenance | None = None
    path: Path | None = None  # of a supplied mask, as the user gave it
    labels: tuple[SuppliedLabel, ...] = ()
    note: str | None = None  # a few words that every output puts beside the region

    @property
    def is_estimate(self) -> bool:
        """Whether it was inferred from the liver's shape, and not seen in the image."""
        return self.note is not None

    @property
    def short_note(self) -> str | None:
        """For where a name has little room: the note up to its first comma."""
        return self.note.partition(",")[0] if self.note else None


@dataclass(frozen=True, eq=False)
class Region:
    structure: Structure
    labels: LabelMap = field(repr=False)
    status: Status
    origin: Origin
    values: tuple[int, ...] = (1,)  # the labels that it is the union of
    findings: tuple[Finding, ...] = ()
    share_percent: float | None = None  # of the liver
    share_interval_percent: tuple[float, float] | None = None
    volume_factors: tuple[float, float] | None = None  # from the volume to its interval
    figures: Mapping[str, Any] = field(default_factory=dict)  # further JSON values, such as a graft's ratio
    measurements: Measurements | None = None  # of an organ

    def __post_init__(self) -> None:
        object.__setattr__(self, "figures", MappingProxyType(dict(self.figures)))

    def __reduce__(self) -> tuple[Any, ...]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return type(self), tuple((values | {"figures": dict(self.figures)}).values())

    @property
    def name(self) -> str:
        return self.structure.name

    @property
    def caption(self) -> str:
        """Its name in a viewer, on one line, with what must not be overlooked."""
        caveats = ", ".join(
            filter(None, [None if self.status == "ok" else self.status, self.origin.short_note])
        )
        return " ".join(self.structure.title.split()) + (f" ({caveats})" if caveats else "")

    @property
    def box(self) -> Box:
        """Where `cropped` lies on the scan's grid."""
        return self.labels.box

    @property
    def cropped(self) -> Mask:
        labels = self.labels.cropped
        if labels.dtype == bool:
            return labels
        return _read_only(reduce(ior, (labels == value for value in self.values)))

    @property
    def mask(self) -> Mask:
        """On the scan's grid, made anew on each use."""
        return self.labels.on_grid(self.cropped)

    def within(self, box: Box) -> Mask:
        """The mask in any box of the scan's grid."""
        return self.cropped if box == self.box else self.mask[box]

    @cached_property
    def voxel_count(self) -> int:
        return sum(map(self.labels.count, self.values))

    @property
    def imaged_volume_ml(self) -> float | None:
        """The volume of the mask, whatever the status; None if nothing was found, and for a single slice."""
        if self.status in ("no_liver", "not_found") or min(self.labels.shape) == 1:
            return None
        return self.voxel_count * self.labels.voxel_ml

    @property
    def volume_ml(self) -> float | None:
        """The whole structure's volume; None unless the status is `ok`."""
        return self.imaged_volume_ml if self.status == "ok" else None

    @property
    def volume_interval_ml(self) -> tuple[float, float] | None:
        if self.volume_ml is None or self.volume_factors is None:
            return None
        return self.volume_ml * self.volume_factors[0], self.volume_ml * self.volume_factors[1]

    @property
    def checksum(self) -> str:
        """The SHA-256 of the mask's voxels, the same whichever file or axis order they are stored in."""
        voxels = Orientation.of(self.labels.affine).apply(self.mask)
        box = bounding_box(voxels)
        place = np.array([*voxels.shape, *(end for side in box for end in (side.start, side.stop))], "<i8")
        return hashlib.sha256(place.tobytes() + np.packbits(voxels[box]).tobytes()).hexdigest()

    def doubted(self, *doubts: Finding) -> Region:
        """`doubtful`, if there is any doubt."""
        return replace(self, status="doubtful", findings=doubts + self.findings) if doubts else self


def regions_of(group: str, labels: LabelMap, status: Status, origin: Origin) -> list[Region]:
    """Every structure of a group, from an array that is numbered as the group's NIfTI file is."""
    return [Region(structure, labels, status, origin, structure.labels) for structure in members(group)]


def by_group(regions: Iterable[Region]) -> dict[str, list[tuple[int, Region]]]:
    """What each group's file holds, ready to `paint`. Lobes and sections are unions of its labels."""
    groups: dict[str, list[tuple[int, Region]]] = {}
    for region in regions:
        if region.structure.group and region.structure.role != "part":
            groups.setdefault(region.structure.group, []).append((region.structure.labels[0], region))
    return groups


def paint_box(numbered: Sequence[tuple[int, Region]]) -> tuple[Box, Array]:
    """Regions as their numbers, up to 255, in the box around them. Of two that overlap, the later shows."""
    box = enclosing(region.box for _, region in numbered)
    painted = np.zeros([side.stop - side.start for side in box], np.uint8, order="F")
    for number, region in numbered:
        np.copyto(painted[inside(box, region.box)], np.uint8(number), where=region.cropped)
    return box, painted


def paint(numbered: Iterable[tuple[int, Region]], shape: tuple[int, ...]) -> Array:
    """As `paint_box`, on the whole grid."""
    box, labels = paint_box(list(numbered))
    painted = np.zeros(shape, np.uint8, order="F")
    painted[box] = labels
    return painted


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array.view()  # the owner of the memory could be made writeable again
