"""Tolerant access to the values in a header: what is absent or unreadable is empty."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.values import convert_value

# Vendors' private attributes, which mean this only in that vendor's files.
_PRIVATE = {
    "GEImageType": (0x0043102F, "SS"),
    "GEBValue": (0x00431039, "IS"),
    "GEAnalogGain": (0x0019108A, "SS"),
    "GEDigitalGain": (0x0019108B, "SS"),
    "PhilipsScaleSlope": (0x2005100E, "FL"),
    "SiemensBValue": (0x0019100C, "IS"),
    "SiemensImageType": (0x00211175, "CS"),
    "UIHSlicesInImage": (0x00651050, "DS"),
    "PhilipsBValue": (0x20011003, "FL"),
}
_MAX_VALUE_BYTES = 1024


class _Value(NamedTuple):
    values: tuple[Any, ...] = ()
    text: str = ""
    numbers: tuple[float, ...] = ()


_ABSENT = _Value()


class Attributes:
    """Equal bytes are converted once: most values are the same in every slice, and converting is slow."""

    def __init__(self, elements: dict[int, DataElement | RawDataElement], encoding: tuple[str, ...]) -> None:
        self._elements = elements
        self._encoding = encoding

    @classmethod
    def of(cls, dataset: Dataset) -> Attributes:
        encoding = dataset.original_character_set or "latin_1"
        elements = {int(tag): element for tag, element in dataset.items()}
        return cls(elements, (encoding,) if isinstance(encoding, str) else tuple(encoding))

    def overlaid(self, item: Dataset) -> Attributes:
        """These attributes, with those of a sequence item laid over them."""
        return Attributes(self._elements | {int(tag): value for tag, value in item.items()}, self._encoding)

    def values(self, keyword: str) -> tuple[Any, ...]:
        return self._value(keyword).values

    def text(self, keyword: str) -> str:
        return self._value(keyword).text

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return self._value(keyword).numbers

    def number(self, keyword: str) -> float | None:
        numbers = self._value(keyword).numbers
        return numbers[0] if numbers else None

    def integer(self, keyword: str) -> int | None:
        numbers = self._value(keyword).numbers
        return int(numbers[0]) if numbers else None

    def item(self, keyword: str) -> Attributes | None:
        """The first item of a sequence."""
        items = self.values(keyword)
        return Attributes.of(items[0]) if items and isinstance(items[0], Dataset) else None

    def is_cut_short(self, keyword: str) -> bool:
        """Whether the file ends inside this value."""
        element = self._elements.get(_definition(keyword)[0])
        return isinstance(element, RawDataElement) and len(element.value or b"") < element.length

    def _value(self, keyword: str) -> _Value:
        tag, vr = _definition(keyword)
        element = self._elements.get(tag)
        if element is None or element.value is None:
            return _ABSENT
        if isinstance(element, DataElement):
            return _value_of(element.value, element.VR)
        if len(element.value) > _MAX_VALUE_BYTES:
            return _ABSENT
        vr = vr if element.VR in (None, "UN") else str(element.VR)
        return _convert(vr, element.value, element.is_little_endian, self._encoding)


@cache
def _definition(keyword: str) -> tuple[int, str]:
    return _PRIVATE.get(keyword) or (tag_for_keyword(keyword) or 0, dictionary_VR(keyword))


@lru_cache(maxsize=1024)
def _convert(vr: str, value: bytes, little_endian: bool, encoding: tuple[str, ...]) -> _Value:
    raw = RawDataElement(BaseTag(0), vr, len(value), value, 0, False, little_endian)
    try:
        return _value_of(convert_value(vr, raw, list(encoding)), vr)
    except Exception:  # pydicom raises many kinds, by VR
        return _ABSENT


def _value_of(value: Any, vr: str) -> _Value:
    if vr == "SQ":
        return _Value(tuple(value))
    values: tuple[Any, ...]
    if isinstance(value, MultiValue | list):
        values = tuple(value)
    elif value in (None, ""):
        values = ()
    else:
        values = (value,)
    try:
        numbers = tuple(map(float, values))
    except (TypeError, ValueError):
        numbers = ()
    return _Value(
        values, " ".join(map(str, values)).strip(), numbers if all(map(math.isfinite, numbers)) else ()
    )
