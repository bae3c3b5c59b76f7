"""What a user chooses for a run."""

from collections.abc import Mapping
from dataclasses import dataclass

from liverflow.errors import InputError
from liverflow.measurements.standard import check_body_size
from liverflow.writers import DEFAULT_FORMATS

# True to find the image pair in the study; or its two images, each a path, an image or a stack ID,
# under the keys "in_phase" and "opposed_phase", or "water" and "fat".
FatChoice = bool | Mapping[str, object]


@dataclass(frozen=True)
class Options:
    formats: tuple[str, ...] = DEFAULT_FORMATS
    series: str | None = None
    identify: bool = False
    height_cm: float | None = None
    weight_kg: float | None = None
    fat_fraction: FatChoice = False

    def __post_init__(self) -> None:
        check_body_size(self.height_cm, self.weight_kg)
        if isinstance(self.fat_fraction, Mapping) and sorted(self.fat_fraction) not in (
            ["in_phase", "opposed_phase"],
            ["fat", "water"],
        ):
            raise InputError(
                "for a fat fraction, name an in-phase and an opposed-phase image, or water and fat"
            )
