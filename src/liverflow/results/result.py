"""What `segment` and `measure` return. The layers below import it only as a type."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.modelfile import Provenance
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.prediction import Stages
from liverflow.segmentation.regions import Region, by_group, paint
from liverflow.store.saving import save
from liverflow.writers.formats import DEFAULT_FORMATS

if TYPE_CHECKING:
    from liverflow.measurements.figures import Measurements
    from liverflow.measurements.maps import MeasuredMap
    from liverflow.measurements.resection import Resection
    from liverflow.pipeline.options import Options


@dataclass(frozen=True)
class Review:
    """A person's word on the liver's outline."""

    verdict: str  # `accepted`, `rejected` or `skipped`
    reviewer: str
    time: str  # ISO 8601
    mask_sha256: str  # the `Region.checksum` of the mask that it applies to
    note: str | None = None

    @classmethod
    def given(cls, verdict: str, reviewer: str, liver: Region, note: str | None = None) -> Review:
        return cls(verdict, reviewer, datetime.now(UTC).isoformat(timespec="seconds"), liver.checksum, note)


@dataclass(frozen=True, eq=False)
class Result:
    """A scan, its regions and its maps. Status, mask, volume and findings are the liver's."""

    scan: Volume = field(repr=False)
    regions: Mapping[str, Region]  # by name, the liver first
    maps: Mapping[str, MeasuredMap] = field(default_factory=dict, repr=False)
    review: Review | None = None
    unreviewed: Region | None = field(default=None, repr=False)  # the liver before a verdict changed it
    options: Options | None = field(default=None, repr=False)  # stored, so that the outputs can be made again
    unsure_mm2: Array | None = field(default=None, repr=False)
    stages: Callable[[], Stages] | None = field(default=None, repr=False)
    find_probability: Callable[[], Array] | None = field(default=None, repr=False)
    fat_fraction_map: Volume | None = field(default=None, repr=False)  # percent, on the image pair's grid
    operations: tuple[Resection, ...] = field(default=(), repr=False)  # every named one, and the one chosen
    resection: Resection | None = field(default=None, repr=False)  # of the regions `remnant` and `graft`

    def __post_init__(self) -> None:
        for name in ("regions", "maps"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))
        if self.unsure_mm2 is not None:
            self.unsure_mm2.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a result can come back from another process, though without its probability."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        values |= {"regions": dict(self.regions), "maps": dict(self.maps)}
        values |= {"find_probability": None}
        return type(self), tuple(values.values())

    @property
    def liver(self) -> Region:
        return self.regions["liver"]

    @property
    def found(self) -> list[Region]:
        """The regions that have voxels."""
        return [region for region in self.regions.values() if region.voxel_count]

    @cached_property
    def mask(self) -> Mask:
        """Read-only, on the scan's grid; empty for `no_liver`. A picture's has only rows and columns."""
        return self.liver.mask[..., 0] if self.scan.source.is_picture else self.liver.mask

    @property
    def status(self) -> Status:
        return self.liver.status

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.liver.findings

    @property
    def volume_ml(self) -> float | None:
        return self.liver.volume_ml

    @property
    def volume_interval_ml(self) -> tuple[float, float] | None:
        return self.liver.volume_interval_ml

    @property
    def imaged_volume_ml(self) -> float | None:
        return self.liver.imaged_volume_ml

    @property
    def area_cm2(self) -> float | None:
        """Of a single slice with a pixel size and the status `ok`."""
        return self.liver.figures.get("area_cm2")

    @property
    def measurements(self) -> Measurements | None:
        return self.liver.measurements

    @property
    def model(self) -> Provenance | None:
        return self.liver.origin.model

    @property
    def supplied(self) -> bool:
        """Whether the liver's mask is a user's."""
        return self.liver.origin.kind != "model"

    def probability(self) -> Array:
        """The network's probability of liver, from 0 to 1, on the scan's grid."""
        if self.find_probability is None:
            raise InputError("this result has no probability: only the network gives one")
        return self.find_probability()

    def to_nibabel(self, structure: str = "liver") -> Any:
        """A structure's mask, or the labels of a group such as "segments", as a NIfTI image."""
        from liverflow.writers.memory import as_nibabel

        return as_nibabel(self._labels(structure))

    def to_sitk(self, structure: str = "liver") -> Any:
        """As `to_nibabel`, for SimpleITK."""
        from liverflow.writers.memory import as_simpleitk

        return as_simpleitk(self._labels(structure))

    def _labels(self, name: str) -> Volume:
        numbered = [(1, self.regions[name])] if name in self.regions else by_group(self.found).get(name)
        if numbered is None:
            raise InputError(f"this result has no {name!r}: choose from {', '.join(self.regions)}")
        return self.scan.with_array(paint(numbered, self.scan.shape))

    def with_regions(self, *regions: Region) -> Result:
        """A result with these too, each in place of any region of its name."""
        return replace(self, regions={**self.regions, **{region.name: region for region in regions}})

    def with_findings(self, *findings: Finding) -> Result:
        return self.with_regions(replace(self.liver, findings=self.findings + findings))

    def save(
        self,
        directory: str | PathLike[str],
        *,
        formats: str | Iterable[str] = DEFAULT_FORMATS,
        identify: bool = False,
    ) -> list[Path]:
        """Write `formats` and then `result.json` into `directory`; return the files written."""
        return save(self, Path(directory), formats=formats, identify=identify)
