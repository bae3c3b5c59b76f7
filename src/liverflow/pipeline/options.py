"""What a user chooses for a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from liverflow.anatomy.operations import check_resection
from liverflow.anatomy.structures import STRUCTURES, check_groups
from liverflow.errors import InputError
from liverflow.measurements.standard import check_body_size
from liverflow.readers.exam import series_text
from liverflow.writers.formats import DEFAULT_FORMATS, check_formats

# True to find the image pair in the study; or its two images, each a path, an image or a stack ID,
# under the keys "in_phase" and "opposed_phase", or "water" and "fat".
FatChoice = bool | Mapping[str, object]


class Keywords(TypedDict, total=False):
    """The options that `segment` and `measure` both take as keywords."""

    series: str | int | Iterable[str | int] | None
    structures: str | Iterable[str]
    resect: str | int | Iterable[str | int] | None
    recipient_weight_kg: float | None
    height_cm: float | None
    weight_kg: float | None
    fat_fraction: FatChoice
    maps: Mapping[str, object]
    pixel_mm: float | None


@dataclass(frozen=True)
class Options:
    formats: tuple[str, ...] = DEFAULT_FORMATS
    series: str | None = None  # one, several with commas between them, or `all`
    identify: bool = False
    structures: tuple[str, ...] = ()  # groups, beyond the liver
    resect: tuple[int, ...] | None = None  # segments
    recipient_weight_kg: float | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    fat_fraction: FatChoice = False
    maps: Mapping[str, object] = field(default_factory=dict)  # by name: a path, a stack ID or an image
    pixel_mm: float | None = None  # of a picture
    # For a supplied mask.
    labels: tuple[int, ...] | None = None
    roles: Mapping[int, str] | None = None
    reviewed_by: str | None = None
    labels_may_be_absent: bool = field(default=False, repr=False)  # in a batch, some patients have no lesion

    @classmethod
    def of(cls, choices: Mapping[str, Any]) -> "Options":
        return cls(**choices)

    def __post_init__(self) -> None:
        object.__setattr__(self, "formats", check_formats(self.formats))
        object.__setattr__(self, "series", series_text(self.series))
        object.__setattr__(self, "resect", check_resection(self.resect))
        groups = check_groups(self.structures)
        object.__setattr__(self, "structures", check_groups([*groups, "segments"]) if self.resect else groups)
        check_body_size(None, self.recipient_weight_kg)
        check_body_size(self.height_cm, self.weight_kg)
        if not isinstance(self.maps, Mapping) or not all(
            isinstance(name, str) and name.strip() and name.isprintable() for name in self.maps
        ):
            raise InputError("each map needs a name of plain text, as in --map pdff=FILE")
        if self.pixel_mm is not None and not 0.01 <= self.pixel_mm <= 20:
            raise InputError(f"--pixel-mm is {self.pixel_mm:g}, but must be from 0.01 to 20")
        roles = {str(role).strip().lower() for role in (self.roles or {}).values()}
        if unknown := roles - {*STRUCTURES, "ignore"}:
            raise InputError(
                f"unknown role {min(unknown)!r}: choose liver, lesion, territory, remnant, "
                "spleen, ignore or segment_N"
            )
        if self.reviewed_by is not None and not self.reviewed_by.strip():
            raise InputError("--reviewed-by needs the reviewer's name")
        if isinstance(self.fat_fraction, Mapping) and sorted(self.fat_fraction) not in (
            ["in_phase", "opposed_phase"],
            ["fat", "water"],
        ):
            raise InputError(
                "for a fat fraction, name an in-phase and an opposed-phase image, or water and fat"
            )
