"""A scan's result, as a value. `pipeline/public.py` adds the methods that need writers and the store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.measurements.enhancement import Enhancement
from liverflow.measurements.figures import Measurements
from liverflow.measurements.lesions import Burden
from liverflow.measurements.maps import MeasuredMap
from liverflow.measurements.resection import Resection
from liverflow.modelfile import Provenance
from liverflow.results.exam import Exam, Series
from liverflow.results.outlines import Outlines
from liverflow.results.record import Review
from liverflow.results.revisions import Revision
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.prediction import Stages
from liverflow.segmentation.regions import Region


@dataclass(frozen=True, eq=False)
class Result:
    """A scan, its regions and its maps. Status, mask, volume and findings are the liver's."""

    scan: Volume = field(repr=False)
    regions: Mapping[str, Region]  # by name, the liver first
    maps: Mapping[str, MeasuredMap] = field(default_factory=dict, repr=False)
    review: Review | None = None  # the verdict that stands
    history: tuple[Revision, ...] = field(default=(), repr=False)  # of a stored result, oldest first
    # What it was made from. Without them, the pipeline takes the regions as they are.
    outlines: Outlines | None = field(default=None, repr=False)
    is_default_model: bool = field(
        default=False, repr=False
    )  # whether nobody chose the model or its settings
    unsure_mm2: Array | None = field(default=None, repr=False)
    stages: Callable[[], Stages] | None = field(default=None, repr=False)
    find_probability: Callable[[], Array] | None = field(default=None, repr=False)
    fat_fraction_map: Volume | None = field(default=None, repr=False)  # percent, on the image pair's grid
    operations: tuple[Resection, ...] = field(default=(), repr=False)  # every named one, and the one chosen
    resection: Resection | None = field(default=None, repr=False)  # of the regions `remnant` and `graft`
    recipient_weight_kg: float | None = field(default=None, repr=False)  # of the operations' grafts
    burden: Burden | None = field(default=None, repr=False)  # where lesions were looked for, or marked
    exam: Exam | None = field(default=None, repr=False)  # where several series were asked for

    @classmethod
    def of(cls, scan: Volume, outlines: Outlines) -> Result:
        """As yet without figures."""
        regions = {region.name: region for region in outlines.regions}
        return cls(scan, regions, outlines=outlines, unsure_mm2=outlines.unsure_mm2)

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
        """The regions that have voxels, and that nobody has dismissed. Lesions are here one by one."""
        regions = [*self.regions.values()]
        if self.burden:
            regions = [region for region in regions if region.name != "lesion"]
        return [region for region in regions if region.voxel_count and region.standing != "dismissed"]

    @property
    def measured(self) -> list[Region]:
        """The regions that have figures: those found, and the confirmed lesions as one."""
        return self.found + ([self.regions["lesion"]] if self.burden and self.burden.count else [])

    def numbered(self, structure: str) -> list[Region]:
        """The found regions of a structure that may have several, in order."""
        regions = (region for region in self.found if region.structure.name == structure and region.number)
        return sorted(regions, key=lambda region: region.number or 0)

    @property
    def lesions(self) -> list[Region]:
        """The confirmed ones and the candidates, by number."""
        return self.numbered("lesion")

    @property
    def series(self) -> tuple[Series, ...]:
        """With its own among them. Empty unless several were asked for."""
        return self.exam.series if self.exam else ()

    @property
    def enhancement(self) -> tuple[Enhancement, ...]:
        """For each phase, if those series include a dynamic study."""
        return self.exam.enhancement if self.exam else ()

    @cached_property
    def mask(self) -> Mask:
        """Read-only, on the scan's grid; empty for `no_liver`."""
        return self.liver.mask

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
        """Only a single slice has one."""
        return None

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

    def functional_share_percent(self, part: Region) -> float | None:
        """A part of the liver over the whole, each less its confirmed lesions."""
        part_ml, whole_ml = part.functional_volume_ml, self.liver.functional_volume_ml
        return 100 * part_ml / whole_ml if part_ml is not None and whole_ml else None

    def probability(self) -> Array:
        """The network's probability of liver, from 0 to 1, on the scan's grid."""
        if self.find_probability is None:
            raise InputError("this result has no probability: only the network gives one")
        return self.find_probability()

    def with_regions(self, *regions: Region) -> Result:
        """A result with these too, each in place of any region of its name."""
        return replace(self, regions={**self.regions, **{region.name: region for region in regions}})

    def with_findings(self, *findings: Finding) -> Result:
        return self.with_regions(replace(self.liver, findings=self.findings + findings))


@dataclass(frozen=True, eq=False)
class SliceResult(Result):
    """The result of a single slice: an outline and an area, never a volume."""

    pixel_mm2: float | None = None  # None for a picture whose pixel size nobody has given

    @cached_property
    def mask(self) -> Mask:
        """A picture's has only rows and columns."""
        return self.liver.mask[..., 0] if self.scan.source.is_picture else self.liver.mask

    @property
    def area_pixels(self) -> int | None:
        return None if self.status == "no_liver" or self.liver.is_rejected else self.liver.voxel_count

    @property
    def area_cm2(self) -> float | None:
        """As a volume is, the area is given only for a trusted outline of the whole section."""
        if self.status != "ok" or not self.pixel_mm2:
            return None
        return self.liver.voxel_count * self.pixel_mm2 / 100
