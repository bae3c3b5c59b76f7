"""What kind of picture a series is, by one rule for DICOM headers, their sidecars and BIDS names.

The header's own terms decide. Words in a name are hints, which count only where those terms are silent.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar

from liverflow.imaging.volume import PROTON_MHZ_PER_T, Acquisition, Derivation, DixonType, Quantity
from liverflow.readers.kind import Component, ImageKind

Name = TypeVar("Name")

_DIXON_TYPES: dict[DixonType, set[str]] = {
    "water": {"W", "WATER", "DIXW"},
    "fat": {"F", "FAT", "DIXF"},
    "in_phase": {"IP", "IN_PHASE", "INPHASE"},
    "opposed_phase": {"OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OUTPHASE"},
}
# Siemens appends _W, _F, _in or _opp to the description; GE puts WATER:, FAT:, InPhase: or OutPhase: first.
_DIXON_WORDS: dict[DixonType, str] = {
    "water": r"(?<!t[12])_w$|^water(:|$)|(_|dixon.*)water$",
    "fat": r"((?<!t[12])|dixon.*)_f$|^fat(:|$)|(_|dixon.*)fat$",
    "in_phase": r"[_ -](in|ip)$|(?<![a-z])in[_ -]?phase",
    "opposed_phase": r"[_ -](opp|op|out)$|(?<![a-z])(opp(osed)?|out([_ -]of)?)[_ -]?phase",
}
_BOTH_PHASES = (
    r"(?<![a-z])(in|ip)[^a-z]*(phase)?[^a-z]*(and)?[^a-z]*(op|out)|(opp?|out)[^a-z]*(in|ip)(?![a-z])"
)
_DIXON_METHODS = r"dix|flex|ideal"
_FAT_SUPPRESSED = {"FS", "SFS", "WE", "FAT_SUPPRESSED"}
_NEAR_TURNS = 0.1
_COMPONENTS: dict[Component, set[str]] = {
    "phase": {"P", "PHASE", "PHASE MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}
# Words in Image Type, after PS3.3 C.8.3.1.1.1, C.8.13.1.1.1 and C.8.16, and as the vendors spell them.
_TILING_TYPES = {"MOSAIC": "Siemens", "VFRAME": "United Imaging", "GRID": "United Imaging"}
_DERIVED_TYPES: dict[Derivation, str] = {
    "projection": r"m(n|in|ax|inimum|aximum)? ?ip|m(in|ax)imum|proj(ection)?|pjn|collapse|vrt|volren"
    r"|(volume|surface) ?render\w*",
    "subtraction": r"sub|subtr\w*",
    "map": r"\w*map|e?adc|fa|[fw]f|pdff|(fat|water) ?frac\w*|r2 ?star|b0|b1|ttp|pei|wash ?(in|out)|stiffness"
    r"|division|std deviation|mat (specific|fractional)|eff atomic num|electron density",
}
_DERIVED_WORDS: dict[Derivation, str] = {
    "projection": r"mip|minip|mnip|pjn",
    "subtraction": r"sub(?! ?\d\d)|subtr\w*",  # not a subject's number
    "map": r"e?adc|p?d?ff|fat ?frac\w*|r2s?|r2star|t2s eff|map|stiffness|wave(?! ?caipi)",
}
_QUANTITY_TYPES: dict[Quantity, str] = {
    "pdff": r"ff|pdff|fat ?frac\w*",
    "r2star": r"r2 ?star( ?map)?",
    "t2star": r"t2 ?star ?(map|unspecif\w*)",  # T2_STAR alone is also the weighting of an acquired image
}
# As GE starts the description of a map, and as Siemens ends it.
_QUANTITY_WORDS: dict[Quantity, str] = {
    "pdff": r"^fatfrac:|[_ ](ff|pdff)$",
    "r2star": r"^r2\*:|_r2s(tar)?(_eff|_map|_images)?$",
    "t2star": r"^t2\*:|_t2s(tar)?_(eff|map)$",
}
UNCORRECTED_WORD = r"_nd(?![a-z0-9])"
_LOCALISER_WORDS = r"loc|locali[sz]er|scout|survey|calibration|cal|3 ?pl(ane)?|topogram|surview|scanogram"
_AFTER_CONTRAST_WORDS = (
    r"post|gad|gd|ce|arterial|art|portal|venous|pvp?|delay(ed)?|equilibrium|hbp|hepatobiliary"
)
_BEFORE_CONTRAST_WORDS = (
    r"pre|pre ?(contrast|gad)|(non?|without|w ?o) ?contrast|native?|unenhanced|non ?enhanced|plain"
)
_NO_AGENT = {"", "NO", "NONE", "N", "0"}


class HeaderTerms(NamedTuple):
    """What a header says of its picture."""

    image_type: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # the series description, and the labels in a BIDS name
    options: tuple[str, ...] = ()  # Scan Options, and FAT_SUPPRESSED where another attribute says so
    component: Component | None = None  # where something other than Image Type gives it
    fat_turns: float | None = None  # as `Acquisition` has it, rounded
    is_ct: bool = False


@lru_cache(maxsize=256)
def kind_from(terms: HeaderTerms) -> ImageKind:
    types = {value.strip().upper() for value in terms.image_type}
    listed = " ".join(terms.image_type).replace("*", " star ")
    names = [re.sub(UNCORRECTED_WORD, "", name.lower()) for name in terms.names]
    says_nd = "ND" in types or any(re.search(UNCORRECTED_WORD, name.lower()) for name in terms.names)
    component = next((name for name, words in _COMPONENTS.items() if words & types), None)
    dixon = [] if terms.is_ct else _dixon_types(terms, types, names)

    quantity = "t2star" if "T2_STAR" in terms.image_type[3:4] else _mentioned(_QUANTITY_TYPES, listed)
    if not quantity and not dixon and "DERIVED" in types and not terms.is_ct:
        quantity = next(iter(_matching(_QUANTITY_WORDS, names)), None)
    marked = _mentioned(_DERIVED_TYPES, listed) or ("map" if quantity else None)
    described = _mentioned(_DERIVED_WORDS, " ".join(names))
    if described == "map" and dixon and not mentions(" ".join(names), "map"):
        described = None  # the water image of a protocol that is named for its maps
    return ImageKind(
        component=terms.component or component or "magnitude",
        dixon_type=dixon[0] if len(dixon) == 1 else None,
        derivation=marked or described,
        surely_derived=bool(marked),
        quantity=quantity if marked == "map" else None,
        is_localiser="LOCALIZER" in types or mentions(" ".join(names), _LOCALISER_WORDS),
        tiled_by=next((vendor for word, vendor in _TILING_TYPES.items() if word in types), None),
        uncorrected=says_nd and not terms.is_ct and not {"DIS2D", "DIS3D"} & types,
        is_secondary="SECONDARY" in types or mentions(listed, r"mpr|reformat\w*"),
        is_stated=bool(types or dixon or described or terms.component),
    )


def mr_acquisition(
    echo_time_ms: float | None, field_strength: float | None, frequency: float | None
) -> Acquisition:
    """Some scanners write gauss for tesla, and hertz for megahertz."""
    field_t = field_strength / 1e4 if field_strength and field_strength > 100 else field_strength
    frequency_mhz = frequency / 1e6 if frequency and frequency > 1e6 else frequency
    if not frequency_mhz or not 8 < frequency_mhz < 510:  # protons, in a field of 0.2 to 12 T
        return Acquisition(echo_time_ms or None, field_t or None)
    field_t = field_t or round(frequency_mhz / PROTON_MHZ_PER_T, 2)
    return Acquisition(echo_time_ms or None, field_t, imaging_frequency_mhz=frequency_mhz)


def after_contrast(name: str, agent: str = "", administered: str = "") -> bool | None:
    """`administered` is said of one frame, so it decides. The agent is often stamped on a whole study."""
    if administered:
        return administered == "YES"
    before = mentions(name, _BEFORE_CONTRAST_WORDS)
    after = mentions(name, _AFTER_CONTRAST_WORDS) or bool(re.search(r"\+ ?c\b", name.lower()))
    if before != after:
        return after
    return True if agent.upper() not in _NO_AGENT else None


@lru_cache(maxsize=256)
def mentions(description: str, words: str) -> bool:
    """Whether one of the `words`, a regular expression, stands alone in a description."""
    spaced = re.sub(r"[^a-z0-9]+", " ", description.lower())
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))


def _dixon_types(terms: HeaderTerms, types: set[str], names: list[str]) -> list[DixonType]:
    options = {option.upper() for option in terms.options}
    said = types | (options & {"DIXW", "DIXF"})
    if stated := [name for name, words in _DIXON_TYPES.items() if words & said]:
        return stated
    hinted = _matching(_DIXON_WORDS, [name for name in names if not re.search(_BOTH_PHASES, name)])
    return [hint for hint in hinted if not _contradicts(terms, types | options, hint)]


def _contradicts(terms: HeaderTerms, stated: set[str], hint: DixonType) -> bool:
    """Whether the header rules out what a name hints at."""
    if hint == "fat":
        return bool(_FAT_SUPPRESSED & stated)
    # The images that a Dixon method computes all carry one echo time.
    is_computed = "DERIVED" in stated or re.search(_DIXON_METHODS, " ".join([*terms.names, *stated]).lower())
    if hint == "water" or is_computed or terms.fat_turns is None:
        return False
    return abs(terms.fat_turns - (0.5 if hint == "in_phase" else 1.0)) <= _NEAR_TURNS


def _mentioned(table: Mapping[Name, str], text: str) -> Name | None:
    return next((name for name, words in table.items() if mentions(text, words)), None)


def _matching(table: Mapping[Name, str], texts: list[str]) -> list[Name]:
    return [name for name, pattern in table.items() if any(re.search(pattern, text) for text in texts)]
