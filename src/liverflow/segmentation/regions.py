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

from liverflow.anatomy.structures import CANDIDATE_COLOUR, Structure, members
from liverflow.imaging.grid import Box, Orientation, bounding_box, enclosing, inside
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.modelfile import Provenance
from liverflow.segmentation.findings import Finding, Status

if TYPE_CHECKING:
    from liverflow.measurements.figures import Measurements
    from liverflow.measurements.lesions import LesionFigures

OriginKind = Literal["model", "supplied", "edited"]  # `edited` is a person's change to a result's own masks
# A model only proposes a numbered region. A dismissed one is kept, so that its number is not used again.
Standing = Literal["candidate", "confirmed", "dismissed"]


class LabelMap:
    """Labels on a scan's grid, which many regions may share. It copies only the box that holds any."""

    def __init__(self, array: Array, affine: Array, box: Box | None = None) -> None:
        self.shape, self.affine = array.shape, affine
        self.box = box or bounding_box(array.astype(bool, copy=False))
        self.cropped = _read_only(array[self.box].copy(order="K"))
        self.voxel_ml = Volume(self.cropped, affine).voxel_ml
        self._counts: dict[int, int] = {}
        self._in_ras_order: Array | None = None

    @classmethod
    def of_box(cls, cropped: Array, box: Box, shape: tuple[int, ...], affine: Array) -> LabelMap:
        """From the labels in a box of the scan's grid, at no cost for the rest of that grid."""
        labels = cls(cropped, affine, tuple(slice(0, size) for size in cropped.shape))
        labels.shape, labels.box = shape, box
        return labels

    def count(self, value: int) -> int:
        """Counted once, for all the unions that hold the label."""
        if value not in self._counts:
            voxels = self.cropped if self.cropped.dtype == bool else self.cropped == value
            self._counts[value] = int(np.count_nonzero(voxels))
        return self._counts[value]

    def relabelled(self, cropped: Array) -> LabelMap:
        """Other labels in the same box."""
        other = copy(self)
        other.cropped, other._counts, other._in_ras_order = _read_only(cropped), {}, None
        return other

    def in_ras_order(self) -> Array:
        """`cropped` with axes towards right, anterior and superior. The regions of a group share one copy."""
        if self._in_ras_order is not None:
            return self._in_ras_order
        turned = np.ascontiguousarray(Orientation.of(self.affine).apply(self.cropped))
        if turned.dtype != bool:
            self._in_ras_order = turned
        return turned

    def part(self, box: Box, cropped: Array) -> LabelMap:
        """Other labels, in a box that counts from the corner of this one's."""
        on_grid = tuple(
            slice(outer.start + side.start, outer.start + side.stop)
            for outer, side in zip(self.box, box, strict=True)
        )
        return LabelMap.of_box(cropped, on_grid, self.shape, self.affine)

    def trimmed(self) -> LabelMap:
        """In the smallest box."""
        box = bounding_box(self.cropped.astype(bool, copy=False))
        return self.part(box, self.cropped[box])

    def within(self, box: Box) -> Array:
        """The labels in any box of the scan's grid."""
        if box == self.box:
            return self.cropped
        labels = np.zeros_like(self.cropped, shape=[side.stop - side.start for side in box])
        common = tuple(
            slice(max(own.start, other.start), min(own.stop, other.stop))
            for own, other in zip(self.box, box, strict=True)
        )
        if all(side.start < side.stop for side in common):
            labels[inside(box, common)] = self.cropped[inside(self.box, common)]
        return labels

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

    kind: OriginKind
    model: Provenance | None = None
    path: Path | None = None  # of a supplied mask, as the user gave it
    labels: tuple[SuppliedLabel, ...] = ()
    note: str | None = None  # a few words that every output puts beside the region
    is_estimate: bool = False  # inferred from the liver's shape, and not seen in the image

    @property
    def is_from_mask(self) -> bool:
        """Whether it came in a person's mask, which may hand back what a model has found."""
        return self.kind != "model" or self.path is not None or bool(self.labels)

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
    lesion: LesionFigures | None = None  # of a lesion
    lesion_volume_ml: float = 0.0  # of the confirmed lesions in the liver or a part of it
    # Of a structure that has several regions, as a liver has lesions.
    number: int | None = None  # it lasts through edits
    standing: Standing = "confirmed"
    tracking_uid: str | None = None
    follows: tuple[str, ...] | None = None  # by a person's word, the UIDs that it had at the visit before
    doubts: tuple[Finding, ...] = ()  # those of the findings that `doubted` has added
    is_rejected: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "figures", MappingProxyType(dict(self.figures)))

    def __reduce__(self) -> tuple[Any, ...]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return type(self), tuple((values | {"figures": dict(self.figures)}).values())

    @property
    def name(self) -> str:
        return self.structure.name if self.number is None else f"{self.structure.name}_{self.number}"

    @property
    def title(self) -> str:
        return self.structure.title if self.number is None else f"{self.structure.title} {self.number}"

    @property
    def appearance(self) -> Structure:
        """Its structure, in the colour that it is drawn in."""
        return (
            replace(self.structure, colour=CANDIDATE_COLOUR)
            if self.standing == "candidate"
            else self.structure
        )

    @property
    def holds_liver_tissue(self) -> bool:
        """Whether it is the liver or a part of it, and so has a tumour volume and a functional one."""
        return self.name == "liver" or (self.structure.is_inside_liver and self.structure.role != "lesion")

    @property
    def is_of_operation(self) -> bool:
        """A remnant or a graft, whose share is of the liver less its lesions."""
        return self.name in ("remnant", "graft")

    @property
    def is_persons(self) -> bool:
        """Whether a person drew it, or has decided on it."""
        return self.origin.kind != "model" or (self.number is not None and self.standing != "candidate")

    @property
    def caption(self) -> str:
        """Its name in a viewer, on one line, with what must not be overlooked."""
        standing = None if self.standing == "confirmed" else self.standing
        status = None if self.status == "ok" else self.status
        caveats = ", ".join(filter(None, [standing, status, self.origin.short_note]))
        return " ".join(self.title.split()) + (f" ({caveats})" if caveats else "")

    @property
    def box(self) -> Box:
        """Where `cropped` lies on the scan's grid."""
        return self.labels.box

    @property
    def cropped(self) -> Mask:
        return self.within(self.box)

    @property
    def mask(self) -> Mask:
        """On the scan's grid, made anew on each use."""
        return self.labels.on_grid(self.cropped)

    def within(self, box: Box) -> Mask:
        """The mask in any box of the scan's grid."""
        return self._among(self.labels.within(box))

    def _among(self, labels: Array) -> Mask:
        if labels.dtype == bool:
            return labels
        return _read_only(reduce(ior, (labels == value for value in self.values)))

    @cached_property
    def voxel_count(self) -> int:
        return sum(map(self.labels.count, self.values))

    @property
    def imaged_volume_ml(self) -> float | None:
        """The volume of the mask, whatever the checks say of it. A single slice has none."""
        if self.status in ("no_liver", "not_found") or min(self.labels.shape) == 1:
            return None
        # A figure is no surer than what it is made from, and an estimate is made from a whole liver's shape.
        if self.is_rejected or (self.origin.is_estimate and self.status != "ok"):
            return None
        return self.voxel_count * self.labels.voxel_ml

    @property
    def volume_ml(self) -> float | None:
        """The whole structure's volume; None unless the status is `ok`."""
        return self.imaged_volume_ml if self.status == "ok" else None

    @property
    def functional_volume_ml(self) -> float | None:
        """The volume less the confirmed lesions in it."""
        return None if self.volume_ml is None else self.volume_ml - self.lesion_volume_ml

    @property
    def volume_interval_ml(self) -> tuple[float, float] | None:
        if self.volume_ml is None or self.volume_factors is None:
            return None
        return self.volume_ml * self.volume_factors[0], self.volume_ml * self.volume_factors[1]

    @cached_property
    def packed(self) -> bytes:
        """The grid's shape, the mask's box and its bits, all in RAS order. It is stored: never change it."""
        orientation = Orientation.of(self.labels.affine)
        voxels = self._among(self.labels.in_ras_order())
        tight = bounding_box(voxels)
        corner = [
            side.start if self.voxel_count else 0 for side in orientation.box(self.box, self.labels.shape)
        ]
        ends = [
            start + end for start, side in zip(corner, tight, strict=True) for end in (side.start, side.stop)
        ]
        shape = [self.labels.shape[axis] for axis in orientation.axes]
        return np.array([*shape, *ends], "<i8").tobytes() + np.packbits(voxels[tight]).tobytes()

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the mask's voxels, the same whichever file or axis order they are stored in."""
        return hashlib.sha256(self.packed).hexdigest()

    def doubted(self, *doubts: Finding) -> Region:
        """`doubtful`, if there is any doubt."""
        if not doubts:
            return self
        return replace(self, status="doubtful", findings=doubts + self.findings, doubts=doubts + self.doubts)


def regions_of(group: str, labels: LabelMap, status: Status, origin: Origin) -> list[Region]:
    """Every structure of a group, from an array that is numbered as the group's NIfTI file is."""
    return [Region(structure, labels, status, origin, structure.labels) for structure in members(group)]


def by_group(regions: Iterable[Region]) -> dict[str, list[tuple[int, Region]]]:
    """What each group's file holds, ready to `paint`. Lobes and sections are unions of its labels."""
    groups: dict[str, list[tuple[int, Region]]] = {}
    for region in regions:
        if region.structure.group and region.structure.role != "part":
            number = region.number or region.structure.labels[0]
            groups.setdefault(region.structure.group, []).append((number, region))
    return groups


def paint_box(numbered: Sequence[tuple[int, Region]]) -> tuple[Box, Array]:
    """Regions as their numbers, in the box around them. Of two that overlap, the later shows."""
    box = enclosing(region.box for _, region in numbered)
    dtype = np.min_scalar_type(max((number for number, _ in numbered), default=0))
    painted = np.zeros([side.stop - side.start for side in box], dtype, order="F")
    for number, region in numbered:
        np.copyto(painted[inside(box, region.box)], dtype.type(number), where=region.cropped)
    return box, painted


def paint(numbered: Iterable[tuple[int, Region]], shape: tuple[int, ...]) -> Array:
    """As `paint_box`, on the whole grid."""
    box, labels = paint_box(list(numbered))
    painted = np.zeros(shape, labels.dtype, order="F")
    painted[box] = labels
    return painted


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array.view()  # the owner of the memory could be made writeable again
