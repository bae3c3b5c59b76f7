"""Carrying regions, and a person's corrections, from one series to the grid of another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from liverflow.alignment import Warp
from liverflow.imaging.grid import Box, crop, enclosing, grown, in_voxels, inside, transformed
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.segmentation.regions import LabelMap, Region

_AROUND_CHANGE_MM = 4.0  # or a sliver of the other series' own mask would stay beside what was erased
_FILLING_MM = 3.0
_OUT, _IN = 1, 2


def carried_labels(labels: LabelMap, warp: Warp, onto: Volume) -> LabelMap:
    """A region so small that it falls between the other grid's voxels keeps the one nearest its middle."""
    placed = _placed(labels.cropped, labels.box, labels)
    box, cropped = warp.carry_cropped(placed, onto)
    if not cropped.any() and placed.array.any():
        middle_mm = warp.forward(transformed(placed.affine, np.argwhere(placed.array).mean(axis=0)[:, None]))
        voxel = np.rint(transformed(np.linalg.inv(onto.affine), middle_mm))[:, 0].astype(int)
        if ((voxel >= 0) & (voxel < onto.shape)).all():
            box = tuple(slice(index, index + 1) for index in voxel.tolist())
            cropped = np.full((1, 1, 1), placed.array.max())
    return LabelMap.of_box(cropped, box, onto.shape, onto.affine)


def with_corrections(own: Region, automatic: Region, corrected: Region, warp: Warp, onto: Volume) -> Region:
    """Another series' own liver, which follows the `corrected` one wherever that differs from `automatic`."""
    spacing_mm = Volume(corrected.cropped, corrected.labels.affine).spacing_mm
    box = _widened(enclosing([automatic.box, corrected.box]), spacing_mm, corrected.labels.shape)
    now = corrected.within(box)
    near = grown(now ^ automatic.within(box), spacing_mm, _AROUND_CHANGE_MM)
    orders = np.where(now, np.uint8(_IN), np.uint8(_OUT)) * near
    there, orders = warp.carry_cropped(_placed(orders, box, corrected.labels), onto)
    whole = enclosing([own.box, there])
    mask = own.within(whole).copy(order="K")
    if orders.any():
        np.copyto(mask[inside(whole, there)], orders == _IN, where=orders > 0)
    origin = replace(own.origin, kind=corrected.origin.kind, note="corrected on another series")
    labels = LabelMap.of_box(mask, whole, onto.shape, onto.affine)
    return replace(own, labels=labels, origin=origin, volume_factors=None)


def carried_parts(parts: Sequence[Region], liver: Region, warp: Warp, onto: Volume) -> Iterator[Region]:
    """Regions of a liver, in the `liver` of the other series. Segments divide that liver exactly."""
    maps: dict[LabelMap, LabelMap] = {}
    segmented = {part.labels for part in parts if part.structure.role == "segment"}
    for part in parts:
        if part.labels not in maps:
            carried = carried_labels(part.labels, warp, onto)
            if part.structure.role != "lesion":  # which stays whole even where this mask has missed it
                labels = carried.within(liver.box)
                labels = _filled(labels, liver.cropped, onto) if part.labels in segmented else labels
                carried = LabelMap.of_box(labels * liver.cropped, liver.box, onto.shape, onto.affine)
            maps[part.labels] = carried
        status = liver.status if part.status == "ok" else part.status
        origin = replace(part.origin, note=part.origin.note or "carried from another series", labels=())
        identity = {"number": part.number, "standing": part.standing, "tracking_uid": part.tracking_uid}
        yield Region(part.structure, maps[part.labels], status, origin, part.values, **identity)  # type: ignore[arg-type]


def _filled(labels: Array, liver: Mask, grid: Volume) -> Array:
    """Each voxel of the liver that has no label takes about the nearest."""
    steps = in_voxels(_FILLING_MM, grid.spacing_mm)
    coarse = labels[:: steps[0], :: steps[1], :: steps[2]]
    if not coarse.any():
        return labels
    nearest = ndimage.distance_transform_edt(coarse == 0, steps * grid.spacing_mm, False, return_indices=True)
    lacking = np.nonzero(liver & (labels == 0))
    filled = labels.copy(order="K")
    filled[lacking] = coarse[tuple(nearest)][tuple(np.array(lacking) // steps[:, None])]
    return filled


def _placed(cropped: Array, box: Box, labels: LabelMap) -> Volume:
    grid = Volume(np.broadcast_to(0, labels.shape), labels.affine)
    return Volume(cropped, crop(grid, box).affine)


def _widened(box: Box, spacing_mm: Array, shape: tuple[int, ...]) -> Box:
    margins = np.ceil(_AROUND_CHANGE_MM / spacing_mm).astype(int).tolist()
    sides = zip(box, margins, shape, strict=True)
    return tuple(slice(max(side.start - by, 0), min(side.stop + by, size)) for side, by, size in sides)
