"""Tolerant access to the values in a header: what is absent or unreadable is empty."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.multival import ConstrainedList
from pydicom.tag import BaseTag
from pydicom.values import convert_value

# Vendors' private attributes, which mean this only in that vendor's files.
_PRIVATE = {
    "GEImageType": (0x0043102F, "SS"),
    "GEBValue": (0x00431039, "IS"),
    "SiemensBValue": (0x0019100C, "IS"),
    "SiemensImageType": (0x00211175, "CS"),
    "UIHSlicesInImage": (0x00651050, "DS"),
    "PhilipsBValue": (0x20011003, "FL"),
}
_MAX_VALUE_BYTES = 1024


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
        tag, vr = _definition(keyword)
        element = self._elements.get(tag)
        if element is None or element.value is None:
            return ()
        if isinstance(element, DataElement):
            return _as_tuple(element.value)
        if len(element.value) > _MAX_VALUE_BYTES:
            return ()
        vr = vr if element.VR in (None, "UN") else str(element.VR)
        return _convert(vr, element.value, element.is_little_endian, self._encoding)

    def item(self, keyword: str) -> Attributes | None:
        """The first item of a sequence."""
        items = self.values(keyword)
        return Attributes.of(items[0]) if items and isinstance(items[0], Dataset) else None

    def is_cut_short(self, keyword: str) -> bool:
        """Whether the file ends inside this value."""
        element = self._elements.get(_definition(keyword)[0])
        return isinstance(element, RawDataElement) and len(element.value or b"") < element.length

    def text(self, keyword: str) -> str:
        return " ".join(map(str, self.values(keyword))).strip()

    def numbers(self, keyword: str) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, self.values(keyword)))
        except (TypeError, ValueError):
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def integer(self, keyword: str) -> int | None:
        number = self.number(keyword)
        return None if number is None else int(number)


@cache
def _definition(keyword: str) -> tuple[int, str]:
    return _PRIVATE.get(keyword) or (tag_for_keyword(keyword) or 0, dictionary_VR(keyword))


@lru_cache(maxsize=1024)
def _convert(vr: str, value: bytes, little_endian: bool, encoding: tuple[str, ...]) -> tuple[Any, ...]:
    raw = RawDataElement(BaseTag(0), vr, len(value), value, 0, False, little_endian)
    try:
        return _as_tuple(convert_value(vr, raw, list(encoding)))
    except Exception:  # pydicom raises many kinds, by VR
        return ()


def _as_tuple(value: object) -> tuple[Any, ...]:
    if isinstance(value, ConstrainedList | list):
        return tuple(value)
    return () if value is None or value == "" else (value,)
