"""The figures of each lesion, and of a liver's lesions together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.measurements.diameter import Point, longest_axial_diameter
from liverflow.segmentation.regions import LabelMap, Region


@dataclass(frozen=True)
class LesionFigures:
    longest_diameter_mm: float | None  # in an axial plane; None unless the lesion's status is ok
    diameter_ends_mm: tuple[Point, Point]
    diameter_slice: int | None  # the index of the slice, if the scan's are axial
    position_mm: Point  # inside the lesion, near the middle of that diameter
    segment: int | None  # the one that holds most of it


@dataclass(frozen=True)
class Burden:
    """Of the confirmed lesions. Each figure is None while there is none, or if one of them has no figure."""

    count: int
    candidates: int  # which are in no figure
    volume_ml: float | None
    percent: float | None  # of the liver
    sum_of_diameters_mm: float | None
    checked: bool  # whether a person has said that every lesion of this scan is marked


def lesion_figures(lesion: Region, scan: Volume, segments: LabelMap | None) -> LesionFigures:
    diameter = longest_axial_diameter(lesion.cropped, lesion.box, scan.affine)
    corner = [side.start for side in lesion.box]
    middle = np.linalg.solve(scan.affine, [*np.mean(diameter.ends_mm, axis=0), 1])[:3] - corner
    voxel = np.clip(np.rint(middle).astype(int), 0, np.subtract(lesion.cropped.shape, 1))
    if not lesion.cropped[tuple(voxel)]:  # a crescent, or two pieces
        voxels = np.argwhere(lesion.cropped)
        voxel = voxels[np.linalg.norm((voxels - middle) * scan.spacing_mm, axis=1).argmin()]
    return LesionFigures(
        longest_diameter_mm=diameter.length_mm if lesion.status == "ok" else None,
        diameter_ends_mm=diameter.ends_mm,
        diameter_slice=diameter.slice,
        position_mm=scan.position_mm(voxel + corner),
        segment=_segment(lesion, segments) if segments else None,
    )


def _segment(lesion: Region, segments: LabelMap) -> int | None:
    counts = np.bincount(segments.within(lesion.box)[lesion.cropped], minlength=2)[1:]
    return int(counts.argmax()) + 1 if counts.any() else None


def burden_of(lesions: Sequence[Region], total: Region | None, *, checked: bool) -> Burden:
    """The lesions are measured, and `total` is the union of the confirmed ones."""
    confirmed = [lesion for lesion in lesions if lesion.standing == "confirmed"]
    diameters_mm = [lesion.lesion.longest_diameter_mm for lesion in confirmed if lesion.lesion]
    return Burden(
        count=len(confirmed),
        candidates=len(lesions) - len(confirmed),
        volume_ml=total.volume_ml if total else None,
        percent=total.share_percent if total else None,
        sum_of_diameters_mm=sum(filter(None, diameters_mm)) if confirmed and all(diameters_mm) else None,
        checked=checked,
    )
