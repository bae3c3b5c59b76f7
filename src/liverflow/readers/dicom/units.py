"""The scale from a map's stored numbers to real units."""

from typing import NamedTuple

from liverflow.imaging.volume import Quantity
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.refusals import printable
from liverflow.readers.units import KNOWN_MAPS, customary_factor, factor_from, is_unit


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
        mapped_units = code.text("CodeValue") if code else ""
        mapped_slope = mapping.number("RealWorldValueSlope")
        if mapped_slope and (is_unit(mapped_units) or (slope, intercept) == (1, 0)):
            slope, intercept = mapped_slope, mapping.number("RealWorldValueIntercept") or 0.0
            units = mapped_units if is_unit(mapped_units) else units
    if is_unit(units):
        if quantity and (factor := factor_from(units, quantity)):
            return Scale(slope * factor, intercept * factor, KNOWN_MAPS[quantity].unit)
        return Scale(slope, intercept, printable(units))
    if not quantity:
        return Scale(slope, intercept)
    factor = customary_factor(quantity, frame.text("Manufacturer"), as_stored=slope == 1)
    return Scale(slope * factor, intercept * factor, KNOWN_MAPS[quantity].unit, assumed=True)
