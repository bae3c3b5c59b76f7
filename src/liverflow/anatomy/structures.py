"""What can be outlined. A new structure needs a row here and a method that finds it."""

import colorsys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from liverflow.errors import InputError

# Segments divide the liver, and a part is any other piece of it.
Role = Literal["organ", "segment", "part", "lesion", "remnant", "territory"]
_FOUND_ROLES = ("organ", "segment")
Code = tuple[str, str, str]  # DICOM's value, coding scheme and meaning


@dataclass(frozen=True)
class Structure:
    name: str  # in `result.json` and in file names
    title: str
    role: Role
    colour: str  # "#rrggbb"
    code: Code
    group: str | None = None  # the regions of a group come and go together, and share a NIfTI file
    labels: tuple[int, ...] = (1,)  # its values in that file
    # "module:function", from the scan, the liver's region and a count of threads to the group's regions.
    # Without one, an organ comes from the model that finds the liver.
    finder: str | None = None
    is_inside_liver: bool = True  # so it has a share of the liver, and is trusted no more than the liver is

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))

    @property
    def is_union(self) -> bool:
        """A lobe or section, which its segments already show."""
        return self.role == "part" and self.group is not None

    @property
    def category(self) -> Code:
        if self.role == "lesion":
            return ("49755003", "SCT", "Morphologically Abnormal Structure")
        return ("123037004", "SCT", "Anatomical Structure")


def _segment(number: int, numeral: str, colour: str, snomed: str) -> Structure:
    code = (snomed, "SCT", f"Couinaud hepatic segment {numeral}")
    finder = "liverflow.pipeline.segments:estimate"
    return Structure(
        f"segment_{number}", f"Segment {numeral}", "segment", colour, code, "segments", (number,), finder
    )


def _union(name: str, title: str, colour: str, segments: tuple[int, ...], snomed: str = "") -> Structure:
    code = (snomed, "SCT", f"{title} of liver") if snomed else _own_code(name, f"{title} of liver")
    return Structure(name, title, "part", colour, code, "segments", segments)


def _own_code(name: str, meaning: str) -> Code:
    """For a concept that DICOM has no code for."""
    return (name, "99LIVERFLOW", meaning)


def _organ(name: str, colour: str, snomed: str) -> Structure:
    title = name.capitalize()
    return Structure(name, title, "organ", colour, (snomed, "SCT", title), name, is_inside_liver=False)


LIVER = _organ("liver", "#ffc933", "10200004")
# Each lesion is a numbered region. The one without a number is the union of those that are confirmed.
LESION = Structure(
    "lesion",
    "Lesion",
    "lesion",
    "#ff4545",
    ("52988006", "SCT", "Lesion"),
    "lesion",
    finder="liverflow.pipeline.candidates:propose",
)
CANDIDATE_COLOUR = "#ff9d2e"  # of a lesion that nobody has confirmed
STRUCTURES = {
    structure.name: structure
    for structure in (
        LIVER,
        _organ("spleen", "#9d6cff", "78961009"),
        _segment(1, "I", "#f5f5f5", "71133005"),
        _segment(2, "II", "#4cc3ff", "277956007"),
        _segment(3, "III", "#3f6fff", "277957003"),
        _segment(4, "IV", "#4fe0a0", "277958008"),
        _segment(5, "V", "#ff8a4c", "277959000"),
        _segment(6, "VI", "#d6f25c", "277960005"),
        _segment(7, "VII", "#b9a2ff", "277961009"),
        _segment(8, "VIII", "#ff7ab8", "277962002"),
        _union("right_lobe", "Right lobe", "#e0a070", (5, 6, 7, 8), "48521005"),
        _union("left_lobe", "Left lobe", "#58b8c8", (2, 3, 4), "69842003"),
        _union("right_anterior", "Right anterior section", "#e87c84", (5, 8)),
        _union("right_posterior", "Right posterior section", "#c0c890", (6, 7)),
        _union("left_medial", "Left medial section", "#38a878", (4,)),
        _union("left_lateral", "Left lateral section", "#6c9cf0", (2, 3)),
        LESION,
        Structure(
            "remnant", "Remnant", "remnant", "#2fd05a", _own_code("remnant", "Liver remnant"), "remnant"
        ),
        Structure("graft", "Graft", "part", "#c08850", _own_code("graft", "Liver graft or resected part")),
        Structure(
            "territory",
            "Territory",
            "territory",
            "#22d3c5",
            _own_code("territory", "Liver territory"),
            "territory",
        ),
    )
}


def label_structure(label: int, name: str | None, place: int) -> Structure:
    """A part of the liver that only its user has a name for. Each `place` gets another colour."""
    hue = (0.55 + place * 0.618034) % 1  # the golden ratio keeps any number of them apart
    colour = bytes(round(255 * part) for part in colorsys.hsv_to_rgb(hue, (0.7, 0.45)[place // 5 % 2], 1))
    code = _own_code("part", "Part of liver")
    return Structure(f"label_{label}", name or f"Label {label}", "part", f"#{colour.hex()}", code)


def group_word(group: str) -> str:
    """What `--structures` calls a group, and the stem of its NIfTI file."""
    return "lesions" if group == LESION.group else group


def group_called(word: str) -> str:
    return LESION.name if word == group_word(LESION.name) else word


def members(group: str) -> list[Structure]:
    return [structure for structure in STRUCTURES.values() if structure.group == group]


def finder_of(group: str) -> str | None:
    return next((structure.finder for structure in members(group) if structure.finder), None)


def check_groups(groups: str | Iterable[str]) -> tuple[str, ...]:
    """What `--structures` asks for beyond the liver, in the table's order. Unknown names are refused."""
    known = dict.fromkeys(
        s.group for s in STRUCTURES.values() if s.group and (s.finder or s.role in _FOUND_ROLES)
    )
    words = groups.split(",") if isinstance(groups, str) else groups
    wanted = chosen_words(
        [group_word(w.strip().lower()) for w in words], list(map(group_word, known)), "structure"
    )
    return tuple(group for group in known if group_word(group) in wanted and group != "liver")


def chosen_words(words: str | Iterable[str], known: Iterable[str], what: str) -> set[str]:
    """A list as people type it, such as "Spleen, segments"."""
    wanted = {word.strip().lower() for word in (words.split(",") if isinstance(words, str) else words)} - {""}
    if unknown := sorted(wanted.difference(known)):
        raise InputError(f"unknown {what} {unknown[0]!r}: choose from {','.join(known)}")
    return wanted
