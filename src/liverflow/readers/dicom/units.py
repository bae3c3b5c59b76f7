"""The scale from a map's stored numbers to real units."""

from typing import NamedTuple

from liverflow.imaging.volume import UNITS, Quantity
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.dicom.contrast import vendor_of
from liverflow.readers.refusals import printable

# Each unit as headers spell it, in the unit that `UNITS` gives for the quantity.
_FACTORS: dict[Quantity, dict[str, float]] = {
    "pdff": {"%": 1, "percent": 1, "pct": 1, "0.1%": 0.1, "[ppth]": 0.1},
    "r2star": {
        "hz": 1,
        "/s": 1,
        "1/s": 1,
        "s-1": 1,
        "s^-1": 1,
        "1/sec": 1,
        "/ms": 1e3,
        "1/ms": 1e3,
        "ms-1": 1e3,
    },
    "t2star": {"ms": 1, "msec": 1, "millisecond": 1, "s": 1e3, "sec": 1e3},
}
_NO_UNIT = {"", "1", "us", "normalized", "no units"}


class Scale(NamedTuple):
    slope: float
    intercept: float
    units: str | None = None
    assumed: bool = False  # by the maker's custom: the header names no unit


def scale_of(frame: Attributes, is_map: bool, quantity: Quantity | None) -> Scale:
    """A Real World Value Mapping with a unit, or else the rescale. Both start from the stored numbers."""
    slope, intercept = frame.number("RescaleSlope") or 1.0, frame.number("RescaleIntercept") or 0.0
    if not is_map:
        return Scale(slope, intercept)
    units = frame.text("RescaleType")
    if mapping := frame.item("RealWorldValueMappingSequence"):
        code = mapping.item("MeasurementUnitsCodeSequence")
        mapped_units, mapped_slope = (
            code.text("CodeValue") if code else "",
            mapping.number("RealWorldValueSlope"),
        )
        if mapped_slope and (mapped_units.lower() not in _NO_UNIT or (slope, intercept) == (1, 0)):
            slope, intercept = mapped_slope, mapping.number("RealWorldValueIntercept") or 0.0
            units = units if mapped_units.lower() in _NO_UNIT else mapped_units
    if units.lower() not in _NO_UNIT:
        if quantity and (factor := _FACTORS[quantity].get(units.lower())):
            return Scale(slope * factor, intercept * factor, UNITS[quantity])
        return Scale(slope, intercept, printable(units))
    if not quantity:
        return Scale(slope, intercept)
    tenths = quantity == "pdff" and vendor_of(frame) == "SIEMENS" and slope == 1
    factor = 0.1 if tenths else 1
    return Scale(slope * factor, intercept * factor, UNITS[quantity], assumed=True)
