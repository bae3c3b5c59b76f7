"""The terms in which a frame's header says what picture it is, with vendors' private attributes."""

import re

from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.kind import Component, ImageKind
from liverflow.readers.terms import UNCORRECTED_WORD, HeaderTerms, kind_from

_GE_COMPONENTS: dict[int | None, Component] = {1: "phase", 2: "real", 3: "imaginary"}
# Rescale Types of CT images that are not in Hounsfield units (PS3.3 C.11.1.1.2).
_NOT_HOUNSFIELD = ("MGML", "Z_EFF", "ED", "EDW", "PCT")


def kind_of(frame: Attributes, *, is_ct: bool, fat_turns: float | None) -> ImageKind:
    vendor = vendor_of(frame)
    types = frame.values("FrameType")
    if types:
        types += frame.values("ComplexImageComponent") + frame.values("VolumeBasedCalculationTechnique")
        # A converted frame keeps its vendor's words in its old Image Type.
        if frame.values("ReferencedSOPInstanceUID"):
            types += frame.values("ImageType")[2:]
    else:
        types = frame.values("ImageType") + frame.values("ComplexImageComponent")
    if vendor == "SIEMENS" and not is_ct:
        types += frame.values("SiemensImageType")[2:]
    elif vendor in ("UIH", "UNITED") and not is_ct and (frame.number("UIHSlicesInImage") or 0) > 1:
        types += ("VFRAME",)
    if is_ct and frame.text("RescaleType").upper() in _NOT_HOUNSFIELD:
        types += ("MAP",)
    options = frame.values("ScanOptions")
    if frame.text("SpectrallySelectedSuppression") == "FAT":
        options += ("FAT_SUPPRESSED",)
    ge_type = frame.integer("GEImageType") if vendor == "GE" and not is_ct else None
    terms = HeaderTerms(
        image_type=tuple(map(str, types)),
        names=(frame.text("SeriesDescription"),),
        options=tuple(map(str, options)),
        component=_GE_COMPONENTS.get(ge_type),
        fat_turns=fat_turns and round(fat_turns, 2),
        is_ct=is_ct,
    )
    return kind_from(terms)


def says_uncorrected(frame: Attributes, kind: ImageKind) -> bool:
    """Whether to tell the user. ND is Siemens' word, and may mean something else from another maker."""
    return kind.uncorrected and (
        vendor_of(frame) == "SIEMENS"
        or bool(re.search(UNCORRECTED_WORD, frame.text("SeriesDescription").lower()))
    )


def b_value_of(frame: Attributes) -> float | None:
    private = {"GE": "GEBValue", "SIEMENS": "SiemensBValue", "PHILIPS": "PhilipsBValue"}.get(vendor_of(frame))
    value = frame.number("DiffusionBValue")
    # GE keeps other things in its attribute unless the sequence is echo-planar.
    if value is None and private and (private != "GEBValue" or "EP" in frame.values("ScanningSequence")):
        value = frame.number(private)
    return None if value is None else value % 1e6  # GE adds a multiple of a million as a flag


def vendor_of(frame: Attributes) -> str:
    return frame.text("Manufacturer").upper().partition(" ")[0]
