"""The lesions as a page marks and lists them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from liverflow.anatomy.operations import numerals
from liverflow.imaging.slice_names import slice_name_at
from liverflow.imaging.volume import Volume
from liverflow.measurements.lesions import LesionFigures
from liverflow.segmentation.regions import Region
from liverflow.writers.report.outlines import Outline, placed_mask

if TYPE_CHECKING:
    from liverflow.results.result import Result


@dataclass(frozen=True)
class LesionMark:
    region: Region
    figures: LesionFigures
    mask: Volume  # cropped, in its place
    slice_name: str  # of the slice with its longest diameter

    @property
    def is_candidate(self) -> bool:
        return self.region.standing == "candidate"

    @property
    def label(self) -> str:
        return f"{self.region.number}?" if self.is_candidate else str(self.region.number)

    @property
    def segment(self) -> str | None:
        return numerals([self.figures.segment]) if self.figures.segment else None

    @property
    def outline(self) -> Outline:
        return Outline.of_region(self.region)


def lesion_marks(result: Result) -> list[LesionMark]:
    """The confirmed ones first, and the largest first."""
    scan = result.scan
    regions = sorted(result.lesions, key=lambda region: (region.standing == "candidate", -region.voxel_count))
    return [
        LesionMark(region, figures, placed_mask(region, scan), slice_name_at(scan, figures.position_mm))
        for region in regions
        if (figures := region.lesion)
    ]
