"""The mask as a DICOM RT Structure Set (PS3.3 A.19)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from liverflow.grid import bounding_box
from liverflow.writers.dicom.derived import (
    LIVER,
    algorithm_name,
    encode,
    image_reference,
    item,
    liver_name,
    lps_affine,
    new_instance,
    source_header,
)
from liverflow.writers.dicom.outlines import outlines
from liverflow.writers.formats import Request

if TYPE_CHECKING:
    from liverflow.result import Result

_STUDY_SOP_CLASS = "1.2.840.10008.3.1.2.3.1"  # retired, but what planning systems expect here
_COLOUR_RGB = [221, 130, 101]


def write_rtstruct(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    yield request.output.file, encode(build_rtstruct(result))


def build_rtstruct(result: Result) -> Dataset:
    source = source_header(result)
    series = item(
        SeriesInstanceUID=source.SeriesInstanceUID,
        ContourImageSequence=[image_reference(frame) for frame in result.scan.source.dicom_frames],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_SOP_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    region = item(
        ROINumber=1,
        ROIName=liver_name(result),
        ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
        ROIGenerationAlgorithm="AUTOMATIC" if result.model else "MANUAL",
        ROIGenerationDescription=algorithm_name(result),
    )
    observation = item(
        ObservationNumber=1,
        ReferencedROINumber=1,
        RTROIIdentificationCodeSequence=LIVER,
        RTROIInterpretedType="ORGAN",
        ROIInterpreter="",
    )
    contours = item(
        ReferencedROINumber=1, ROIDisplayColor=_COLOUR_RGB, ContourSequence=list(_contours(result))
    )
    rtstruct = new_instance(result, RTStructureSetStorage, "RTSTRUCT", series_number=9002)
    # With explicit VR a contour could not pass 64 KB.
    rtstruct.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    rtstruct.update(
        item(
            OperatorsName="",
            FrameOfReferenceUID=source.FrameOfReferenceUID,
            PositionReferenceIndicator="",
            StructureSetLabel="Liver",
            StructureSetName=rtstruct.SeriesDescription,
            StructureSetDate=rtstruct.SeriesDate,
            StructureSetTime=rtstruct.SeriesTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[region],
            ROIContourSequence=[contours],
            RTROIObservationsSequence=[observation],
        )
    )
    return rtstruct


def _contours(result: Result) -> Iterator[Dataset]:
    affine = lps_affine(result.scan)
    columns, rows, slices = bounding_box(result.mask)
    for k in range(slices.start, slices.stop):
        plane = result.mask[columns, rows, k]
        box = bounding_box(plane)
        origin_mm = affine[:3] @ (columns.start + box[0].start, rows.start + box[1].start, k, 1)
        image = [image_reference(result.scan.source.dicom_frames[k])]
        for polygon in outlines(plane[box]):
            points_mm = polygon @ affine[:3, :2].T + origin_mm
            contour = item(
                ContourImageSequence=image,
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(polygon),
            )
            # Given as ready bytes, since pydicom would make an object of each number. Implicit VR
            # leaves "OB" out of the file, where the element is a decimal string like any other.
            text = b"\\".join([b"%.4f"] * points_mm.size) % tuple(points_mm.ravel().tolist())
            contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
            yield contour
