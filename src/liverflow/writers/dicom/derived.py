"""What SEG, RTSTRUCT and SR share: the source's patient and study, references, and the file encoding."""

from __future__ import annotations

import io
import re
import warnings
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset, config
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.tag import Tag
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import STR_VR, validate_value

from liverflow.errors import InputError
from liverflow.readers.space import LPS_TO_RAS
from liverflow.version import __version__
from liverflow.volume import Array, DicomFrame, Volume

if TYPE_CHECKING:
    from liverflow.result import Result

_REQUIRED_OF_STACK = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
_REQUIRED_OF_IMAGE = ("SOPClassUID", "SOPInstanceUID")
_UID_LETTERS = re.compile(r"[\w.-]+", re.ASCII)  # wider than the standard, as some anonymisers are
# An archive files an object under these, so they are copied even where they break the standard's rules.
_IDENTIFIERS = ("PatientName", "PatientID", "AccessionNumber")
_TYPE_2 = ("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID", "ReferringPhysicianName")
_TYPE_3 = ("IssuerOfPatientID", "StudyDescription", "PatientAge")


def item(**attributes: Any) -> Dataset:
    """A dataset from keywords. Values are not validated, as those from the source must stay as they are."""
    return Dataset({element.tag: element for element in map(_element, attributes.items())})


def _element(attribute: tuple[str, Any]) -> DataElement:
    tag = Tag(tag_for_keyword(attribute[0]) or attribute[0])
    return DataElement(tag, dictionary_VR(tag), attribute[1], validation_mode=config.IGNORE)


def code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    """A code sequence of one item."""
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


LIVER = code("10200004", "SCT", "Liver")


def decimals(values: Any) -> list[str]:
    """Decimal strings within DICOM's 16 characters."""
    return [f"{value + 0.0:.9g}" for value in np.ravel(values).tolist()]


def lps_affine(scan: Volume) -> Array:
    """From (column, row, frame) to DICOM's patient coordinates."""
    return np.asarray(LPS_TO_RAS @ scan.affine)  # it is its own inverse


def check_source(scan: Volume) -> None:
    """Refuse a scan that lacks an identifier without which no valid reference to it can be made."""
    frames = scan.source.dicom_frames
    for index, frame in enumerate(frames):
        for keyword in _REQUIRED_OF_IMAGE + (_REQUIRED_OF_STACK if index == 0 else ()):
            if not _UID_LETTERS.fullmatch(text_of(frame.header, keyword)):
                raise InputError(
                    f"{scan.source.path}: slice {index + 1} has no usable {keyword} {Tag(keyword)}, "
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


def _valid_text_of(header: Dataset, keyword: str) -> str:
    text = text_of(header, keyword)
    try:
        validate_value(dictionary_VR(keyword), text, config.RAISE)
    except ValueError:
        return ""
    return "" if keyword == "PatientSex" and text not in ("M", "F", "O") else text


def source_header(result: Result) -> Dataset:
    return result.scan.source.dicom_frames[0].header


def image_reference(frame: DicomFrame, **more: Any) -> Dataset:
    """A reference to the image behind one slice."""
    if frame.frame_number is not None:
        more["ReferencedFrameNumber"] = frame.frame_number
    return instance_reference(frame.header, **more)


def instance_reference(header: Dataset, **more: Any) -> Dataset:
    return item(
        ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID, **more
    )


def source_instances(scan: Volume) -> list[Dataset]:
    """One reference for each file of the scan."""
    headers = {frame.header.SOPInstanceUID: frame.header for frame in scan.source.dicom_frames}
    return [instance_reference(header) for header in headers.values()]


def liver_name(result: Result) -> str:
    return "Liver" if result.status == "ok" else f"Liver ({result.status})"


def algorithm_name(result: Result) -> str:
    model = result.model
    return f"liverflow {model.method} {model.version}"[:64] if model else "supplied by the user"


def new_instance(result: Result, sop_class: UID, modality: str, series_number: int) -> Dataset:
    """The only instance of a new series in the source's study."""
    source = source_header(result)
    copied = {keyword: text_of(source, keyword) for keyword in _IDENTIFIERS}
    copied |= {keyword: _valid_text_of(source, keyword) for keyword in _TYPE_2}
    copied |= {keyword: text for keyword in _TYPE_3 if (text := _valid_text_of(source, keyword))}
    status = "" if result.status == "ok" else f"{result.status.upper()}: "
    description = f"{status}Liver {modality}, research use, of stack {result.scan.source.stack_id}"[:64]
    now = datetime.now()
    date, time = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    dataset = item(
        **copied,
        StudyInstanceUID=source.StudyInstanceUID,
        SOPClassUID=sop_class,
        SOPInstanceUID=generate_uid(prefix=None),
        InstanceNumber=1,
        InstanceCreationDate=date,
        InstanceCreationTime=time,
        Modality=modality,
        SeriesInstanceUID=generate_uid(prefix=None),
        SeriesNumber=series_number,
        SeriesDescription=description,
        SeriesDate=date,
        SeriesTime=time,
        Manufacturer="liverflow",
        ManufacturerModelName="liverflow",
        DeviceSerialNumber="0",
        SoftwareVersions=__version__,
    )
    # Older planning systems refuse UTF-8, so it is declared only where some text needs it.
    texts = (*copied.values(), description, algorithm_name(result), status_note(result))
    if not all(text.isascii() for text in texts):
        dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=ExplicitVRLittleEndian))
    return dataset


def status_note(result: Result) -> str:
    """The status and findings in words."""
    summary = {
        "ok": "Status ok.",
        "partial": "Status partial: part of the liver is not imaged, so there is no whole-liver volume.",
    }.get(result.status, "Status doubtful: the checks failed, so there is no volume.")
    return " ".join([summary, *(finding.message for finding in result.findings)])


def encode(dataset: Dataset) -> bytes:
    dataset.preamble = bytes(128)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
