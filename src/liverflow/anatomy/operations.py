"""Liver operations, as the Couinaud segments that they remove, and the limits published for them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from liverflow.errors import InputError

NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII")
OPERATIONS = {
    "right-hepatectomy": (5, 6, 7, 8),
    "extended-right": (4, 5, 6, 7, 8),
    "left-hepatectomy": (2, 3, 4),
    "extended-left": (2, 3, 4, 5, 8),
    "left-lateral": (2, 3),
    "right-posterior": (6, 7),
    "right-anterior": (5, 8),
}
# The terms of Brisbane 2000, with those that it allows beside them. Each is a set of words, in any order.
_BRISBANE = {
    "right hemihepatectomy": (5, 6, 7, 8),
    "left hemihepatectomy": (2, 3, 4),
    "right trisectionectomy": (4, 5, 6, 7, 8),
    "left trisectionectomy": (2, 3, 4, 5, 8),
    "extended right hemihepatectomy": (4, 5, 6, 7, 8),
    "extended left hemihepatectomy": (2, 3, 4, 5, 8),
    "right anterior sectionectomy": (5, 8),
    "right posterior sectionectomy": (6, 7),
    "left medial sectionectomy": (4,),
    "left lateral sectionectomy": (2, 3),
    "right anterior sectorectomy": (5, 8),
    "right posterior sectorectomy": (6, 7),
    "left medial sectorectomy": (3, 4),  # on the left, a sector is no section
    "left lateral sectorectomy": (2,),
}
_NAMED = {
    frozenset(re.split("[ -]", spelling)): segments
    for name, segments in (OPERATIONS | _BRISBANE).items()
    for spelling in (name, name.replace("hemihep", "hep"))
}
_BEFORE_NUMBERS = r"^((bi|tri)?segmentectomy|segments?)[\s_-]*"
_ALLOWED = f"give some of the segments 1 to 8, such as 5,6,7,8, or one of {', '.join(OPERATIONS)}"
_NUMBERS = {
    word: number for number, numeral in enumerate(NUMERALS, 1) for word in (str(number), numeral.lower())
}


@dataclass(frozen=True)
class Limit:
    """The least that a publication asks for. Some give a range."""

    applies_to: str
    low_percent: float
    high_percent: float
    source: str


_REVIEW = "doi 10.1002/jso.25430, table 1"
REMNANT_LIMITS = (
    Limit("normal liver", 20, 26.6, _REVIEW),
    Limit("after chemotherapy", 30, 30, _REVIEW),
    Limit("living donor", 30, 35, "doi 10.4103/ejs.ejs_159_21"),
    Limit("injured or cirrhotic liver", 40, 50, _REVIEW),
)
GRAFT_LIMITS = (Limit("usual", 0.8, 0.8, "doi 10.1007/s11605-020-04598-3"),)


def check_resection(choice: str | int | Iterable[str | int] | None) -> tuple[int, ...] | None:
    """The segments to remove, in order, from such as "5,6,7,8", "V-VIII" or "left-hepatectomy,1"."""
    if choice is None:
        return None
    items = [choice] if isinstance(choice, str) or not isinstance(choice, Iterable) else choice
    removed: set[int] = set()
    for item in filter(str.strip, re.split("[,;+]", ",".join(map(str, items)))):
        removed.update(_segments_named(item.strip()))
    if not removed:
        raise InputError(f"the resection names no segment: {_ALLOWED}")
    if len(removed) == len(NUMERALS):
        raise InputError(f"a resection of every segment leaves no liver: {_ALLOWED}")
    return tuple(sorted(removed))


def _segments_named(text: str) -> Iterable[int]:
    bare = re.sub(_BEFORE_NUMBERS, "", text.lower())
    words = re.split(r"[\s_\u2013-]+", re.sub(r"hemi[\s_-]", "hemi", bare))
    if operation := _NAMED.get(frozenset(words)):
        return operation
    if all(word in _NUMBERS for word in words):
        numbers = [_NUMBERS[word] for word in words]
        if len(bare.split()) == len(words):
            return numbers
        if len(numbers) == 2 and numbers[0] < numbers[1]:
            return range(numbers[0], numbers[1] + 1)
    raise InputError(f"cannot resect {text!r}: {_ALLOWED}")


def operation_name(removed: tuple[int, ...]) -> str | None:
    return next((name for name, segments in OPERATIONS.items() if segments == removed), None)


def numerals(segments: Iterable[int]) -> str:
    return ", ".join(NUMERALS[number - 1] for number in segments)
