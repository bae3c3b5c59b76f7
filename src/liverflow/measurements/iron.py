"""Liver iron concentration from R2* (Hernando et al., Radiology 2023, doi 10.1148/radiol.213256)."""

# By field strength in tesla: the intercept in mg/g of dry weight, and the slope for R2* in 1/s.
_CALIBRATIONS = {1.5: (-0.16, 0.02603), 2.89: (-0.03, 0.01400), 3.0: (-0.03, 0.01349)}
_FIELD_TOLERANCE = 0.04


def calibrated_field_t(field_t: float | None) -> float | None:
    """The field strength whose calibration applies, if any does."""
    nearest = min(_CALIBRATIONS, key=lambda known: abs(known - (field_t or 0)))
    return nearest if field_t and abs(field_t / nearest - 1) <= _FIELD_TOLERANCE else None


def iron_mg_per_g(r2star_per_s: float, calibrated_t: float) -> float:
    intercept, slope = _CALIBRATIONS[calibrated_t]
    return max(intercept + slope * r2star_per_s, 0.0)
