"""Outlines and arrays as a history's objects. Each mask is stored once, whatever the scan's axis order."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from liverflow.anatomy.structures import STRUCTURES, Structure
from liverflow.imaging.grid import Box, Orientation
from liverflow.imaging.volume import Volume
from liverflow.results.exam import OutlinedSeries
from liverflow.results.outlines import Outlines
from liverflow.results.privacy import PrivacyGate
from liverflow.results.record import StackRecord, decoded, encoded
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.regions import LabelMap, Origin, Region, Standing, paint_box, regions_of
from liverflow.store.history import History, damage_error
from liverflow.system.files import checksum

_Value = TypeVar("_Value")
_SEGMENT_COUNT = 8
_PLACE_BYTES = 9 * 8  # the grid's shape and the box's ends, at the start of `Region.packed`


class StoredRegion(Struct, frozen=True, omit_defaults=True):
    name: str
    structure: str | Structure  # the name of a row in the table, or a user's own label
    mask: str  # the digest of `Region.packed`, which is the region's checksum
    is_persons: bool
    # The fields of `Region` that are kept as they are.
    status: Status
    origin: Origin
    findings: tuple[Finding, ...] = ()
    doubts: tuple[Finding, ...] = ()
    volume_factors: tuple[float, float] | None = None
    number: int | None = None
    standing: Standing = "confirmed"
    tracking_uid: str | None = None
    follows: tuple[str, ...] | None = None


_KEPT_FIELDS = StoredRegion.__struct_fields__[4:]


class StoredSeries(Struct, frozen=True, omit_defaults=True):
    stack: StackRecord
    affine: tuple[float, ...] = ()  # by rows
    regions: tuple[StoredRegion, ...] = ()
    findings: tuple[Finding, ...] = ()


class StoredOutlines(Struct, frozen=True, omit_defaults=True):
    regions: tuple[StoredRegion, ...] = ()
    erased: tuple[str, ...] = ()
    unsure_mm2: tuple[float, ...] | None = None
    lesions_checked: bool | None = None
    series: tuple[StoredSeries, ...] = ()

    @property
    def checksums(self) -> dict[str, str]:
        return {region.name: region.mask for region in self.regions}


@dataclass(frozen=True)
class Packed:
    digest: str
    objects: list[bytes]


def packed(outlines: Outlines, scan: Volume) -> Packed:
    """A history is an output too, and outlives any one run's `--identify`. So its text passes the gate."""
    gate = PrivacyGate.of(scan.source)
    regions = [
        gate.region(region) for region in outlines.regions if not _follows_from_others(region, outlines)
    ]
    stored = StoredOutlines(
        tuple(map(stored_region, regions)),
        tuple(sorted(outlines.erased)),
        None if outlines.unsure_mm2 is None else tuple(outlines.unsure_mm2.tolist()),
        outlines.lesions_checked,
        tuple(_stored_series(each, gate) for each in outlines.series),
    )
    content = encoded(stored)
    regions += [region for each in outlines.series for region in each.regions]
    return Packed(checksum(content), [*(region.packed for region in regions), content])


def _follows_from_others(region: Region, outlines: Outlines) -> bool:
    return region.structure.is_union and _are_all_segments(outlines.regions)


def _are_all_segments(regions: tuple[Region, ...]) -> bool:
    return sum(region.structure.role == "segment" for region in regions) == _SEGMENT_COUNT


def stored_region(region: Region) -> StoredRegion:
    structure = region.structure.name if region.structure.name in STRUCTURES else region.structure
    kept = {name: getattr(region, name) for name in _KEPT_FIELDS}
    return StoredRegion(region.name, structure, region.checksum, region.is_persons, **kept)


def _stored_series(series: OutlinedSeries, gate: PrivacyGate) -> StoredSeries:
    stack = msgspec.structs.replace(series.stack, description=gate.text(series.stack.description))
    affine = tuple(series.regions[0].labels.affine.ravel().tolist()) if series.regions else ()
    return StoredSeries(stack, affine, tuple(map(stored_region, series.regions)), series.findings)


def _series(history: History, stored: StoredSeries) -> OutlinedSeries:
    if not stored.regions:
        return OutlinedSeries(stored.stack, findings=stored.findings)
    grid = Volume(np.broadcast_to(False, stored.stack.shape), np.reshape(stored.affine, (4, 4)))
    regions = tuple(region_of(each, history.object(each.mask), grid) for each in stored.regions)
    return OutlinedSeries(stored.stack, regions)


def stored_outlines(history: History, digest: str | None) -> StoredOutlines:
    """All but the voxels, so it needs no scan. With no digest, it has no regions."""
    if digest is None:
        return StoredOutlines()
    stored = decoded(history.object(digest), StoredOutlines)
    if stored is None or any(
        isinstance(r.structure, str) and r.structure not in STRUCTURES for r in stored.regions
    ):
        raise damage_error(history.folder, "it has masks that this release of liverflow does not know")
    return stored


def unpacked(history: History, digest: str, scan: Volume) -> Outlines:
    stored = stored_outlines(history, digest)
    regions = tuple(region_of(each, history.object(each.mask), scan) for each in stored.regions)
    unsure_mm2 = None if stored.unsure_mm2 is None else np.array(stored.unsure_mm2)
    series = tuple(_series(history, each) for each in stored.series)
    outlines = Outlines(regions, frozenset(stored.erased), unsure_mm2, stored.lesions_checked, series)
    if not _are_all_segments(regions):
        return outlines
    # The segments share one array of labels, of which the lobes and sections are unions.
    segments = [region for region in regions if region.structure.role == "segment"]
    box, labels = paint_box([(region.structure.labels[0], region) for region in segments])
    shared = LabelMap.of_box(labels, box, scan.shape, scan.affine)
    return outlines.with_groups(
        {"segments": regions_of("segments", shared, segments[0].status, segments[0].origin)}
    )


def region_of(stored: StoredRegion, mask: bytes, scan: Volume) -> Region:
    structure = STRUCTURES[stored.structure] if isinstance(stored.structure, str) else stored.structure
    return Region(structure, _labels(mask, scan), **{name: getattr(stored, name) for name in _KEPT_FIELDS})


def _labels(mask: bytes, scan: Volume) -> LabelMap:
    """The way back from `Region.packed`."""
    ends = np.frombuffer(mask[:_PLACE_BYTES], "<i8")[3:].reshape(3, 2).tolist()
    sizes = [stop - start for start, stop in ends]
    bits = np.unpackbits(np.frombuffer(mask, np.uint8, offset=_PLACE_BYTES), count=int(np.prod(sizes)))
    orientation = Orientation.of(scan.affine)
    cropped = orientation.undo(bits.view(bool).reshape(sizes))
    box: Box = (slice(0, 0),) * 3
    if cropped.size:
        sides = {}
        for place, (axis, (start, stop)) in enumerate(zip(orientation.axes, ends, strict=True)):
            size = scan.shape[axis]
            sides[axis] = (
                slice(size - stop, size - start) if place in orientation.flipped else slice(start, stop)
            )
        box = (sides[0], sides[1], sides[2])
    # In the scan's own order of memory, in which measuring is several times faster.
    like_scan = np.empty_like(scan.array[box], bool)
    like_scan[...] = cropped
    return LabelMap.of_box(like_scan, box, scan.shape, scan.affine)


def packed_arrays(value: object) -> bytes:
    """An array, or a dataclass that holds arrays, such as the water flow's stages."""
    return msgspec.msgpack.encode(value, enc_hook=_array_bytes)


def unpacked_arrays(content: bytes, kind: type[_Value]) -> _Value:
    return msgspec.msgpack.decode(content, type=kind, dec_hook=lambda _, saved: np.load(io.BytesIO(saved)))


def _array_bytes(array: Any) -> bytes:
    with io.BytesIO() as file:
        np.save(file, array, allow_pickle=False)
        return file.getvalue()
