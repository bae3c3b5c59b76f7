"""The other series of a result's study, and how they lie to its scan."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from liverflow.imaging.blocks import block_means
from liverflow.imaging.volume import Mask, Volume
from liverflow.measurements.enhancement import Enhancement
from liverflow.readers.stack import Stack
from liverflow.results.record import StackRecord
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.regions import Region

if TYPE_CHECKING:
    from liverflow.alignment import Alignment

SERIES_FOLDER = "series"
_REDUCED_MM = 2.0
OTHER_SERIES = "other_series"  # the finding of a result that is not of the first choice


@dataclass(frozen=True, eq=False)
class ReducedImages:
    """What is kept of a series' images. All of an exam would not fit in memory."""

    grid: Volume  # the header alone: its array is all 0
    image: Volume  # on voxels of about 2 mm, or its own where those are larger

    @classmethod
    def of(cls, scan: Volume) -> ReducedImages:
        scan, dtype = replace(scan, source=replace(scan.source, missing=None)), scan.array.dtype
        means = block_means(scan, _REDUCED_MM)
        array = means.array
        if dtype.kind != "f":
            array = np.rint(array, out=np.empty_like(array, dtype), casting="unsafe")
        grid = scan.with_array(np.broadcast_to(dtype.type(0), scan.shape))
        return cls(grid, replace(scan, array=array, affine=means.affine))


@dataclass(frozen=True, eq=False)
class OutlinedSeries:
    """What the model found in one series. The result's own comes first among them."""

    stack: StackRecord
    regions: tuple[Region, ...] = ()  # the liver and the spleen; none if it could not be read
    findings: tuple[Finding, ...] = ()  # why not
    # A history does not store these. They save a run reading the study again.
    listed: Stack | None = field(default=None, repr=False)
    reduced: ReducedImages | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Series:
    """One series of an exam: its own liver, and the result's other regions, on its own grid."""

    stack: StackRecord
    regions: Mapping[str, Region] = field(default_factory=dict, repr=False)  # none if it could not be read
    findings: tuple[Finding, ...] = ()
    is_main: bool = False  # whether it is the result's own scan
    alignment: Alignment | None = field(default=None, repr=False)  # from the result's scan, if it fits
    reduced: ReducedImages | None = field(default=None, repr=False)  # None for the result's own too
    listed: Stack | None = field(default=None, repr=False)

    @property
    def status(self) -> Status | Literal["failed"]:
        return self.regions["liver"].status if self.regions else "failed"

    @property
    def volume_ml(self) -> float | None:
        return self.regions["liver"].volume_ml if self.regions else None

    @property
    def imaged_volume_ml(self) -> float | None:
        return self.regions["liver"].imaged_volume_ml if self.regions else None

    @property
    def mask(self) -> Mask | None:
        return self.regions["liver"].mask if self.regions else None

    @property
    def folder(self) -> str | None:
        """Where its files lie, from the result's folder. None if it has none."""
        if self.is_main:
            return "."
        has_files = self.status not in ("failed", "no_liver")
        return f"{SERIES_FOLDER}/{re.sub(r'[^0-9A-Za-z.]', '_', self.stack.id or '0')}" if has_files else None

    def read(self) -> Volume | None:
        """Its voxels, from its files. None if it could not be read."""
        return self.listed.load() if self.listed else None


@dataclass(frozen=True, eq=False)
class Exam:
    series: tuple[Series, ...]  # in the order of their numbers, with the result's own
    enhancement: tuple[Enhancement, ...] = ()  # of its dynamic study, in order of time
