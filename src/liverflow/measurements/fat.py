"""Signal fat fraction from two images. It is confounded by T1, T2* and the fat spectrum: it is not PDFF."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from liverflow.imaging.grid import bounding_box, carried, crop, shrunk
from liverflow.imaging.volume import Acquisition, Volume
from liverflow.segmentation.findings import Finding

PairKind = Literal["in_opposed", "water_fat"]
ROLES: dict[PairKind, tuple[str, str]] = {
    "water_fat": ("water", "fat"),
    "in_opposed": ("in_phase", "opposed_phase"),
}

ECHO_TIME_TOLERANCE = 0.15  # of the ideal time
EROSION_MM = 8.0
LEAST_COVERAGE = 0.9
LEAST_CORE_ML = 1.0
# T2* decay between the echoes alone makes a liver without fat read down to about -4 %.
CLEARLY_NEGATIVE_PERCENT = -5.0
SWAPPED_ABOVE_PERCENT = 60.0


@dataclass(frozen=True)
class FatFraction:
    median_percent: float
    lower_quartile_percent: float
    upper_quartile_percent: float
    measured_volume_ml: float  # of the eroded mask
    pair: PairKind
    images: tuple[str | None, str | None]  # stack IDs or file names; in-phase or water first
    echo_times_ms: tuple[float | None, float | None]
    offset_mm: tuple[float, ...] | None = None  # of the pair's liver from the scan's, in RAS, if aligned


class NoFatFraction(Exception):
    """Why no figure can be given. The run goes on, with this as a finding."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.finding = Finding(f"fat_{code}", f"No fat fraction: {reason}.")


def role_of(acquisition: Acquisition) -> str | None:
    """The Dixon type by the header's own word, or else by the phase of fat at the echo time.

    Only the first opposed and the first in-phase echo count. In any later pair the opposed echo may come
    second, and iron would read as fat.
    """
    if acquisition.dixon_type or acquisition.fat_turns is None:
        return acquisition.dixon_type
    for role, ideal in (("opposed_phase", 0.5), ("in_phase", 1.0)):
        if abs(acquisition.fat_turns / ideal - 1) <= ECHO_TIME_TOLERANCE:
            return role
    return "unsuitable"


def measure_fat(kind: PairKind, first: Volume, second: Volume, liver: Volume) -> tuple[FatFraction, Volume]:
    """The fraction inside the eroded `liver` mask, and its map in percent on the pair's grid.

    `first` is the in-phase or the water image. The map is 0 outside the liver.
    """
    check_pair(kind, first, second)
    box, inside = carried(crop(liver, bounding_box(liver.array)), first)
    one, other = (image.array[box].astype(np.float32) for image in (first, second))
    fat, total = (one - other, 2 * one) if kind == "in_opposed" else (other, one + other)
    inside = inside & (total > 0)
    for missing in (first.source.missing, second.source.missing):
        inside &= True if missing is None else ~missing[box]
    if np.count_nonzero(inside) * first.voxel_ml < LEAST_COVERAGE * liver.array.sum() * liver.voxel_ml:
        raise NoFatFraction("pair_misses_liver", "the two images do not cover the whole liver")
    core = shrunk(inside, first.spacing_mm, EROSION_MM)
    core_ml = int(np.count_nonzero(core)) * first.voxel_ml
    if core_ml < LEAST_CORE_ML:
        raise NoFatFraction("mask_too_thin", f"nothing is left of the mask {EROSION_MM:g} mm inside its edge")
    if max(np.mean(one[core] < 0), np.mean(other[core] < 0)) > 0.5 or not other[core].any():
        raise NoFatFraction("not_magnitude", "one of the two images is blank or not a magnitude image")
    percent = np.clip(100 * np.divide(fat, total, out=np.zeros_like(fat), where=inside), -100, 100)
    median, lower, upper = np.percentile(percent[core], [50, 25, 75]).tolist()
    _check_figure(median)
    whole_map = np.zeros(first.shape, np.float32)
    whole_map[box] = percent
    echo_times_ms = (first.source.acquisition.echo_time_ms, second.source.acquisition.echo_time_ms)
    figure = FatFraction(median, lower, upper, core_ml, kind, (_name(first), _name(second)), echo_times_ms)
    return figure, first.with_array(whole_map)


def check_pair(kind: PairKind, first: Volume, second: Volume) -> None:
    """Raise `NoFatFraction` if the headers or the grids rule the pair out."""
    echo_times_ms = {image.source.acquisition.echo_time_ms for image in (first, second)} - {None}
    for image, wanted in zip((first, second), ROLES[kind], strict=True):
        acquisition = image.source.acquisition
        if kind == "in_opposed" and len(echo_times_ms) == 2 and acquisition.exact_field_t:
            acquisition = replace(acquisition, dixon_type=None)  # two real echoes: physics outranks a label
        if acquisition.after_contrast:
            raise NoFatFraction("after_contrast", f"{_name(image)} was acquired after contrast")
        role = role_of(acquisition) if kind == "in_opposed" else acquisition.dixon_type
        if role == "unsuitable":
            raise NoFatFraction(
                "echo_times",
                f"an echo time of {acquisition.echo_time_ms:g} ms at {acquisition.exact_field_t:.3g} T "
                f"is not the first {wanted.replace('_', '-')} echo",
            )
        if role and role != wanted:
            found, asked = role.replace("_", "-"), wanted.replace("_", "-")
            reason = f"{_name(image)} is the {found} image, not the {asked} one; the pair may be swapped"
            raise NoFatFraction("pair_swapped", reason)
    if first.shape != second.shape or not np.allclose(first.affine, second.affine, rtol=1e-4, atol=0.01):
        raise NoFatFraction("different_grids", "the two images lie on different grids")
    if first.source.path and (first.source.path, _name(first)) == (second.source.path, _name(second)):
        raise NoFatFraction("same_image", "the same image was given twice")


def _check_figure(percent: float) -> None:
    if percent < CLEARLY_NEGATIVE_PERCENT:
        reason = f"the result is clearly negative ({percent:.0f} %), a sign of iron or of a swapped pair"
        raise NoFatFraction("negative", reason)
    if percent > SWAPPED_ABOVE_PERCENT:
        reason = f"the result of {percent:.0f} % is more than a liver holds, a sign of a swapped pair"
        raise NoFatFraction("pair_swapped", reason)


def _name(image: Volume) -> str | None:
    return image.source.stack_id or image.source.name
