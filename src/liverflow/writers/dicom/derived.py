"""What the DICOM outputs share: the source's patient and study, references, and the file encoding."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from highdicom.sr import CodedConcept
from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.tag import Tag
from pydicom.uid import MRImageStorage, generate_uid
from pydicom.valuerep import validate_value

from liverflow.anatomy.structures import Code
from liverflow.imaging.volume import Array, DicomFrame, Mask, Volume
from liverflow.readers.space import LPS_TO_RAS
from liverflow.segmentation.marks import DICOM_CREATOR, DICOM_GROUP, Mark, marks_text
from liverflow.segmentation.regions import Region
from liverflow.version import __version__
from liverflow.writers.references import text_of
from liverflow.writers.wording import remarks

if TYPE_CHECKING:
    from liverflow.results.result import Result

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


def concept(code: Code) -> CodedConcept:
    return CodedConcept(*code)


def add_mark(described: Dataset, region: Region) -> None:
    """To the item of a segment or an ROI, so that `measure` knows the region again."""
    block = described.private_block(DICOM_GROUP, DICOM_CREATOR, create=True)
    block.add_new(0, "UT", marks_text([Mark.of(region)]))


def long_string(text: str) -> str:
    """Any text as DICOM's LO: at most 64 bytes, with no backslash or control character."""
    plain = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in text)
    return plain.encode()[:64].decode(errors="ignore")


def lps_affine(scan: Volume) -> Array:
    """From (column, row, frame) to DICOM's patient coordinates."""
    return np.asarray(LPS_TO_RAS @ scan.affine)  # it is its own inverse


def plane_of(region: Region, k: int) -> Mask:
    """The rows and columns of one frame, without a mask of the whole region."""
    (columns, rows, slices), plane = region.box, np.zeros(region.labels.shape[1::-1], bool)
    if slices.start <= k < slices.stop:
        labels = region.labels.cropped[..., k - slices.start].T
        for value in region.values:
            plane[rows, columns] |= labels == labels.dtype.type(value)
    return plane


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


def algorithm_name(region: Region) -> str:
    model = region.origin.model
    return long_string(f"liverflow {model.method} {model.version}") if model else "supplied by the user"


def new_series(number: int) -> dict[str, Any]:
    """What highdicom's objects take to be the first instance of a new series."""
    return {
        "series_instance_uid": generate_uid(prefix=None),
        "series_number": number,
        "sop_instance_uid": generate_uid(prefix=None),
        "instance_number": 1,
        "manufacturer": "liverflow",
        "manufacturer_model_name": "liverflow",
        "device_serial_number": "0",
        "software_versions": __version__,
    }


def placeholder_image(**attributes: Any) -> Dataset:
    """An image of nobody, for highdicom to build on: it refuses what real headers hold. See `encode`."""
    uids = dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"), "1.2")
    blank = dict.fromkeys(_IDENTIFIERS + _TYPE_2)
    return item(**{**blank, **uids, "SOPClassUID": MRImageStorage, "Modality": "MR", **attributes})


def encode(dataset: Dataset, result: Result) -> bytes:
    """The file of an object, which this first puts into the source's study."""
    put_in_study(dataset, result, dataset.Modality)
    return file_of(dataset)


def put_in_study(dataset: Dataset, result: Result, kind: str) -> None:
    source = source_header(result)
    copied = {keyword: text_of(source, keyword) for keyword in (*_IDENTIFIERS, "StudyInstanceUID")}
    copied |= {keyword: _valid_text_of(source, keyword) for keyword in _TYPE_2}
    copied |= {keyword: text for keyword in _TYPE_3 if (text := _valid_text_of(source, keyword))}
    dataset.update(item(**copied, SeriesDescription=series_description(result, kind)))
    # Older planning systems refuse UTF-8, so it is declared only where some text needs it.
    said = (
        text
        for region in result.found
        for text in (region.caption, algorithm_name(region), *remarks(region, result.scan))
    )
    if not all(text.isascii() for text in (*copied.values(), *said)):
        dataset.SpecificCharacterSet = "ISO_IR 192"


def file_of(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def series_description(result: Result, kind: str) -> str:
    status = "" if result.status == "ok" else f"{result.status.upper()}: "
    return long_string(f"{status}Liver {kind}, research use, of series {result.scan.source.stack_id}")
