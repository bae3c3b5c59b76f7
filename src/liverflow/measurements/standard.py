"""The liver volume expected for a body's size."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt

from liverflow.errors import InputError
from liverflow.imaging.volume import Patient
from liverflow.segmentation.findings import Finding

HEIGHT_CM = (40, 250)
WEIGHT_KG = (2, 400)
BODY_MASS_INDEX = (9, 90)
# Vauthey's line was fitted to adults, and falls to zero at the size of a three-year-old.
VAUTHEY_LEAST_AREA_M2 = 1.2


@dataclass(frozen=True)
class BodySize:
    height_cm: float
    weight_kg: float


@dataclass(frozen=True)
class Expected:
    """One formula's standard liver volume, and the measured volume divided by it."""

    body_surface_m2: float
    volume_ml: float
    ratio: float


@dataclass(frozen=True)
class StandardVolume:
    height_cm: float
    weight_kg: float
    urata: Expected
    vauthey: Expected | None


def standard_volume(volume_ml: float, body: BodySize) -> StandardVolume:
    """Each formula takes the body surface area that is customary for it."""
    du_bois_m2 = 0.007184 * body.height_cm**0.725 * body.weight_kg**0.425
    mosteller_m2 = sqrt(body.height_cm * body.weight_kg / 3600)
    urata_ml = 706.2 * du_bois_m2 + 2.4
    vauthey_ml = 1267.28 * mosteller_m2 - 794
    adult = mosteller_m2 >= VAUTHEY_LEAST_AREA_M2
    return StandardVolume(
        body.height_cm,
        body.weight_kg,
        urata=Expected(du_bois_m2, urata_ml, volume_ml / urata_ml),
        vauthey=Expected(mosteller_m2, vauthey_ml, volume_ml / vauthey_ml) if adult else None,
    )


def check_body_size(height_cm: float | None, weight_kg: float | None) -> None:
    """Refuse values that no person has, as a wrong unit gives them."""
    for name, value, unit, (low, high) in (
        ("height", height_cm, "cm", HEIGHT_CM),
        ("weight", weight_kg, "kg", WEIGHT_KG),
    ):
        if value is not None and not low <= value <= high:
            raise InputError(f"a {name} of {value:g} {unit} is not plausible: give {low} to {high} {unit}")
    if height_cm and weight_kg:
        index = weight_kg / (height_cm / 100) ** 2
        if not BODY_MASS_INDEX[0] <= index <= BODY_MASS_INDEX[1]:
            raise InputError(
                f"{height_cm:g} cm with {weight_kg:g} kg is not plausible (body mass index {index:.0f})"
            )


def find_body_size(
    header: Patient, height_cm: float | None, weight_kg: float | None
) -> tuple[BodySize | None, tuple[Finding, ...]]:
    """The user's values, completed from the header. A bad header costs the ratio, never the run."""
    check_body_size(height_cm, weight_kg)
    height, weight = height_cm or header.height_cm, weight_kg or header.weight_kg
    if height and weight:
        try:
            check_body_size(height, weight)
        except InputError as error:
            reason = f"No standard liver volume from the header's values: {error}."
            return None, (Finding("body_size_implausible", reason),)
        return BodySize(height, weight), ()
    if height_cm or weight_kg:
        reason = f"No standard liver volume: the {'weight' if height else 'height'} is not known."
        return None, (Finding("body_size_incomplete", reason),)
    return None, ()
