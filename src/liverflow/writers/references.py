"""Whether a DICOM output can refer to a scan's images."""

import re
import warnings

from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.valuerep import STR_VR

from liverflow.errors import InputError
from liverflow.imaging.slice_names import slice_names
from liverflow.imaging.volume import Volume

_REQUIRED_OF_STACK = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
_REQUIRED_OF_IMAGE = ("SOPClassUID", "SOPInstanceUID")
_UID_LETTERS = re.compile(r"[\w.-]+", re.ASCII)  # wider than the standard, as some anonymisers are


def check_source(scan: Volume) -> None:
    """Refuse a scan that lacks an identifier without which no valid reference to it can be made."""
    frames = scan.source.dicom_frames
    for index, frame in enumerate(frames):
        for keyword in _REQUIRED_OF_IMAGE + (_REQUIRED_OF_STACK if index == 0 else ()):
            if not _UID_LETTERS.fullmatch(text_of(frame.header, keyword)):
                raise InputError(
                    f"{scan.source.path}: {slice_names(scan)[index]} has no usable {keyword} {Tag(keyword)}, "
                    "which DICOM output needs"
                )
    if len({(frame.header.SOPInstanceUID, frame.frame_number) for frame in frames}) < len(frames):
        raise InputError(
            f"{scan.source.path}: slices share one SOPInstanceUID, so DICOM output cannot refer to them"
        )


def text_of(header: Dataset, keyword: str) -> str:
    """The attribute as text; empty if it is absent, or too damaged to be text."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they would print the patient's data
            element = header[keyword]
    except Exception:  # pydicom decodes on first use, and fails in many ways on damaged bytes
        return ""
    if element.VR not in STR_VR or element.is_empty:
        return ""
    return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)
