"""What kind of picture a frame is, from its image type, vendors' private attributes and the description."""

import re
from functools import lru_cache

from liverflow.imaging.volume import Derivation, DixonType, Quantity
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.kind import Component, Kind

_DIXON_TYPES: dict[DixonType, set[str]] = {
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "in_phase": {"IP", "IN_PHASE", "INPHASE"},
    "opposed_phase": {"OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OUTPHASE"},
}
# Siemens appends _W, _F, _in or _opp to the description; GE puts WATER:, FAT:, InPhase: or OutPhase: first.
_DIXON_WORDS: dict[DixonType, str] = {
    "water": r"(?<!t[12])_w$|^water:|(_|dixon.*)water$",
    "fat": r"_f$|^fat:|(_|dixon.*)fat$",
    "in_phase": r"[_ -](in|ip)$|(?<![a-z])in[_ -]?phase",
    "opposed_phase": r"[_ -](opp|op|out)$|(?<![a-z])(opp(osed)?|out([_ -]of)?)[_ -]?phase",
}
_BOTH_PHASES = (
    r"(?<![a-z])(in|ip)[^a-z]*(phase)?[^a-z]*(and)?[^a-z]*(op|out)|(opp?|out)[^a-z]*(in|ip)(?![a-z])"
)
_COMPONENTS: dict[Component, set[str]] = {
    "phase": {"P", "PHASE", "PHASE MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}
_GE_COMPONENTS: dict[int | None, Component] = {1: "phase", 2: "real", 3: "imaginary"}
# Words in Image Type, after PS3.3 C.8.3.1.1.1, C.8.13.1.1.1 and C.8.16, and as the vendors spell them.
_DERIVED_TYPES: dict[Derivation, str] = {
    "projection": r"m(n|in|ax|inimum|aximum)? ?ip|m(in|ax)imum|proj(ection)?|pjn|collapse|vrt|volren"
    r"|(volume|surface) ?render\w*",
    "subtraction": r"sub|subtr\w*",
    "map": r"\w*map|e?adc|fa|[fw]f|pdff|(fat|water) ?frac\w*|r2 ?star|b0|b1|ttp|pei|wash ?(in|out)|stiffness"
    r"|division|std deviation",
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
_UNCORRECTED_WORD = r"_nd(?![a-z0-9])"
_LOCALISER_WORDS = r"loc|locali[sz]er|scout|survey|calibration|cal|3 ?pl(ane)?"
_AFTER_CONTRAST_WORDS = (
    r"post|gad|gd|ce|arterial|art|portal|venous|pv|delay(ed)?|equilibrium|hbp|hepatobiliary"
)
_BEFORE_CONTRAST_WORDS = r"pre|pre ?(contrast|gad)|non ?contrast|native?|unenhanced"
_NO_AGENT = {"", "NO", "NONE", "N", "0"}


def kind_of(frame: Attributes) -> Kind:
    vendor = vendor_of(frame)
    types = frame.values("FrameType")
    if types:
        types += frame.values("ComplexImageComponent") + frame.values("VolumeBasedCalculationTechnique")
        # A converted frame keeps its vendor's words in its old Image Type.
        types += frame.values("ImageType")[2:] if frame.values("ReferencedSOPInstanceUID") else ()
    else:
        types = frame.values("ImageType") + frame.values("ComplexImageComponent")
    if vendor == "SIEMENS":
        types += frame.values("SiemensImageType")[2:]
    elif vendor in ("UIH", "UNITED") and (frame.number("UIHSlicesInImage") or 0) > 1:
        types += ("VFRAME",)
    ge_type = frame.integer("GEImageType") if vendor == "GE" else None
    return _kind(tuple(map(str, types)), ge_type, frame.text("SeriesDescription"))


def says_uncorrected(frame: Attributes, kind: Kind) -> bool:
    """Whether to tell the user. ND is Siemens' word, and may mean something else from another maker."""
    return kind.uncorrected and (
        vendor_of(frame) == "SIEMENS"
        or bool(re.search(_UNCORRECTED_WORD, frame.text("SeriesDescription").lower()))
    )


def b_value_of(frame: Attributes) -> float | None:
    private = {"GE": "GEBValue", "SIEMENS": "SiemensBValue", "PHILIPS": "PhilipsBValue"}.get(vendor_of(frame))
    value = frame.number("DiffusionBValue")
    # GE keeps other things in its attribute unless the sequence is echo-planar.
    if value is None and private and (private != "GEBValue" or "EP" in frame.values("ScanningSequence")):
        value = frame.number(private)
    return None if value is None else value % 1e6  # GE adds a multiple of a million as a flag


def after_contrast(frame: Attributes, agent_listed: bool) -> bool | None:
    """The description comes first, because scanners often stamp the agent on a whole study."""
    description = frame.text("SeriesDescription")
    before = mentions(description, _BEFORE_CONTRAST_WORDS)
    after = mentions(description, _AFTER_CONTRAST_WORDS) or bool(re.search(r"\+ ?c\b", description.lower()))
    if before != after:
        return after
    if administered := frame.text("ContrastBolusAgentAdministered"):
        return administered == "YES"
    return True if agent_listed or frame.text("ContrastBolusAgent").upper() not in _NO_AGENT else None


@lru_cache(maxsize=256)
def mentions(description: str, words: str) -> bool:
    """Whether one of the `words`, a regular expression, stands alone in a description."""
    spaced = re.sub(r"[^a-z0-9]+", " ", description.lower())
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))


def vendor_of(frame: Attributes) -> str:
    return frame.text("Manufacturer").upper().partition(" ")[0]


@lru_cache(maxsize=256)
def _kind(values: tuple[str, ...], ge_type: int | None, description: str) -> Kind:
    types = {value.strip().upper() for value in values}
    listed = " ".join(values).replace("*", " star ")
    description, says_nd = re.subn(_UNCORRECTED_WORD, "", description.lower())
    component = next((name for name, words in _COMPONENTS.items() if words & types), None)
    dixon = [name for name, words in _DIXON_TYPES.items() if words & types]
    quantity = next((name for name, words in _QUANTITY_TYPES.items() if mentions(listed, words)), None)
    if "T2_STAR" in values[3:4]:
        quantity = "t2star"
    marked = next((name for name, words in _DERIVED_TYPES.items() if mentions(listed, words)), None)
    if not dixon and not re.search(_BOTH_PHASES, description):
        dixon = [name for name, words in _DIXON_WORDS.items() if re.search(words, description)]
    if not quantity and not dixon and "DERIVED" in types:
        quantity = next(
            (name for name, words in _QUANTITY_WORDS.items() if re.search(words, description)), None
        )
    marked = marked or ("map" if quantity else None)
    described = next((name for name, words in _DERIVED_WORDS.items() if mentions(description, words)), None)
    if described == "map" and dixon and not mentions(description, "map"):
        described = None  # the water image of a protocol that is named for its maps
    return Kind(
        component=_GE_COMPONENTS.get(ge_type, component or "magnitude"),
        dixon_type=dixon[0] if len(dixon) == 1 else None,
        derivation=marked or described,
        surely_derived=bool(marked),
        quantity=quantity if marked == "map" else None,
        is_localiser="LOCALIZER" in types or mentions(description, _LOCALISER_WORDS),
        tiled_by="Siemens" if "MOSAIC" in types else "United Imaging" if {"VFRAME", "GRID"} & types else None,
        uncorrected=bool(says_nd or "ND" in types) and not {"DIS2D", "DIS3D"} & types,
        is_secondary="SECONDARY" in types or mentions(listed, r"mpr|reformat\w*"),
        is_stated=bool(types or dixon or described or ge_type),
    )
