"""The lesions as a page marks and lists them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from liverflow.imaging.grid import crop
from liverflow.imaging.slice_names import slice_name_at
from liverflow.imaging.volume import Volume
from liverflow.segmentation.regions import Region
from liverflow.writers.report.outlines import Outline

if TYPE_CHECKING:
    from liverflow.results.result import Result

Point = tuple[float, float, float]


@dataclass(frozen=True)
class LesionMark:
    region: Region
    mask: Volume  # cropped, in its place
    position_mm: Point  # on the slice of its longest diameter
    diameter_mm: float | None
    diameter_ends_mm: tuple[Point, ...]
    slice_name: str
    segment: str | None

    @property
    def is_candidate(self) -> bool:
        return self.region.standing == "candidate"

    @property
    def label(self) -> str:
        return f"{self.region.number}{'?' * self.is_candidate}"

    @property
    def outline(self) -> Outline:
        return Outline.of_region(self.region)


def lesion_marks(result: Result) -> list[LesionMark]:
    """The confirmed ones first, and the largest first."""
    regions = sorted(result.numbered("lesion"), key=lambda r: (r.standing == "candidate", -r.voxel_count))
    return [_mark(region, result.scan) for region in regions]


def _mark(region: Region, scan: Volume) -> LesionMark:
    mask = Volume(region.cropped, crop(scan, region.box).affine)
    position_mm = mask.position_mm(np.argwhere(mask.array).mean(axis=0))
    return LesionMark(region, mask, position_mm, None, (), slice_name_at(scan, position_mm), None)
