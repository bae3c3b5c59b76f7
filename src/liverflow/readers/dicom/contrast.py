"""What kind of picture a frame is, from its image type, vendors' private attributes and the description."""

import re
from dataclasses import dataclass
from functools import lru_cache

from liverflow.readers.dicom.attributes import Attributes
from liverflow.volume import DixonType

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
_COMPONENTS = {
    "phase": {"P", "PHASE", "PHASE MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}
_GE_COMPONENTS = {1: "phase", 2: "real", 3: "imaginary"}
_MAP_TYPES = {"ADC", "EADC", "FA", "FF", "FAT_FRAC", "FAT_FRACTION", "SUB", "SUBTRACTION", "MIP", "MAX_IP"}
_MAP_TYPES |= {"MIN_IP", "PROJECTION IMAGE", "B0"}
_MAP_WORDS = r"e?adc|p?d?ff|fat ?frac\w*|r2s?|r2star|map|sub|subtract\w*|mip|mrcp|stiffness|wave"
_LOCALISER_WORDS = r"loc|locali[sz]er|scout|survey|calibration|cal|3 ?pl(ane)?"
_AFTER_CONTRAST_WORDS = (
    r"post|gad|gd|ce|arterial|art|portal|venous|pv|delay(ed)?|equilibrium|hbp|hepatobiliary"
)
_BEFORE_CONTRAST_WORDS = r"pre|pre ?(contrast|gad)|non ?contrast|native?|unenhanced"
_NO_AGENT = {"", "NO", "NONE", "N", "0"}


@dataclass(frozen=True, slots=True)
class Kind:
    """Frames of different kinds never share a stack."""

    component: str  # magnitude, phase, real or imaginary
    dixon_type: DixonType | None
    is_map: bool  # computed: a parameter map, a subtraction or a projection
    is_localiser: bool
    is_mosaic: bool


def kind_of(frame: Attributes) -> Kind:
    vendor = _vendor(frame)
    types = frame.values("FrameType") or frame.values("ImageType")
    types = (*types[2:], *frame.values("ComplexImageComponent"))
    types += frame.values("SiemensImageType")[2:] if vendor == "SIEMENS" and frame.values("FrameType") else ()
    ge_type = frame.integer("GEImageType") if vendor == "GE" else None
    return _kind(tuple(str(word).strip().upper() for word in types), ge_type, frame.text("SeriesDescription"))


def b_value_of(frame: Attributes) -> float | None:
    private = {"GE": "GEBValue", "SIEMENS": "SiemensBValue", "PHILIPS": "PhilipsBValue"}.get(_vendor(frame))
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


@lru_cache(maxsize=256)
def _kind(types: tuple[str, ...], ge_type: int | None, description: str) -> Kind:
    component = next((name for name, words in _COMPONENTS.items() if words.intersection(types)), "magnitude")
    dixon = [name for name, words in _DIXON_TYPES.items() if words.intersection(types)]
    if not dixon and not re.search(_BOTH_PHASES, description.lower()):
        dixon = [name for name, words in _DIXON_WORDS.items() if re.search(words, description.lower())]
    return Kind(
        component=_GE_COMPONENTS.get(ge_type or 0, component),
        dixon_type=dixon[0] if len(dixon) == 1 else None,
        is_map=any(word in _MAP_TYPES or word.endswith("MAP") for word in types)
        or mentions(description, _MAP_WORDS),
        is_localiser="LOCALIZER" in types or mentions(description, _LOCALISER_WORDS),
        is_mosaic="MOSAIC" in types,
    )


def _vendor(frame: Attributes) -> str:
    return frame.text("Manufacturer").upper().partition(" ")[0]
