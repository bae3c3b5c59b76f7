"""What DICOM's two kinds of mask have in common."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement

from liverflow.errors import InputError
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.masks.pieces import Legend
from liverflow.segmentation.marks import DICOM_CREATOR, DICOM_GROUP, marks_in

KINDS = "a NIfTI, NRRD, MetaImage, DICOM SEG or RTSTRUCT mask"
_UNDEFINED_LENGTH = 0xFFFFFFFF


def read_dataset(path: Path) -> Dataset:
    """From memory: from a file, pydicom allocates any length that is claimed."""
    content = path.read_bytes()
    dataset = dcmread(BytesIO(content), force=content[:2] in (b"\x02\0", b"\x08\0"))  # some have no preamble
    # pydicom reads a sequence as far as the file goes, which would lose the last contours unsaid.
    stored = (element for element in dataset.values() if isinstance(element, RawDataElement))
    if any(len(element.value or b"") < element.length < _UNDEFINED_LENGTH for element in stored):
        raise InputError(f"{path}: is cut short")
    return dataset


def legend_of(item: Dataset, name: str, coded: Attributes | None) -> Legend:
    """Of a segment or an ROI."""
    code = None
    if coded:
        code = coded.text("CodeValue"), coded.text("CodingSchemeDesignator"), coded.text("CodeMeaning")
    mark = b"[]"
    if DICOM_CREATOR in item.private_creators(DICOM_GROUP):
        mark = item.private_block(DICOM_GROUP, DICOM_CREATOR)[0].value or mark
    text = mark.decode("latin-1") if isinstance(mark, bytes) else str(mark)  # bytes, with implicit VR
    return Legend(name or None, code, str(item.get("TrackingUID") or "") or None, tuple(marks_in(text)))
