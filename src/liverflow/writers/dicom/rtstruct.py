"""Every region in a DICOM RT Structure Set (PS3.3 A.19), for which highdicom has no class."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from highdicom import SOPClass
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Volume
from liverflow.segmentation.regions import Region
from liverflow.writers.dicom.derived import (
    add_mark,
    algorithm_name,
    concept,
    encode,
    image_reference,
    item,
    long_string,
    lps_affine,
    new_series,
    series_description,
    source_header,
)
from liverflow.writers.dicom.outlines import outlines
from liverflow.writers.formats import Request

if TYPE_CHECKING:
    from liverflow.results.result import Result

_STUDY_SOP_CLASS = "1.2.840.10008.3.1.2.3.1"  # retired, but what planning systems expect here


def write_rtstruct(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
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
    rtstruct = SOPClass(
        generate_uid(),
        sop_class_uid=RTStructureSetStorage,
        modality="RTSTRUCT",
        transfer_syntax_uid=ImplicitVRLittleEndian,  # with explicit VR a contour could not pass 64 KB
        **new_series(9002),
    )
    numbered = list(enumerate(result.found, 1))
    rtstruct.update(
        item(
            OperatorsName="",
            FrameOfReferenceUID=source.FrameOfReferenceUID,
            PositionReferenceIndicator="",
            StructureSetLabel="Liver",
            StructureSetName=series_description(result, "RTSTRUCT"),
            StructureSetDate=rtstruct.InstanceCreationDate,
            StructureSetTime=rtstruct.InstanceCreationTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[
                item(
                    ROINumber=number,
                    ROIName=long_string(region.caption),
                    ROIDescription=region.origin.note,
                    ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                    ROIGenerationAlgorithm="AUTOMATIC" if region.origin.kind == "model" else "MANUAL",
                    ROIGenerationDescription=algorithm_name(region),
                    **_identity(region),
                )
                for number, region in numbered
            ],
            ROIContourSequence=[
                item(
                    ReferencedROINumber=number,
                    ROIDisplayColor=list(region.appearance.rgb),
                    ContourSequence=list(_contours(region, result.scan)),
                )
                for number, region in numbered
            ],
            RTROIObservationsSequence=[
                item(
                    ObservationNumber=number,
                    ReferencedROINumber=number,
                    RTROIIdentificationCodeSequence=[concept(region.structure.code)],
                    RTROIInterpretedType="" if region.structure.role in ("lesion", "territory") else "ORGAN",
                    ROIInterpreter="",
                )
                for number, region in numbered
            ],
        )
    )
    for roi, region in zip(rtstruct.StructureSetROISequence, result.found, strict=True):
        add_mark(roi, region)
    yield request.output.file, encode(rtstruct, result)


def _identity(region: Region) -> dict[str, str]:
    """As in the SEG. The standard defines these for no structure set, but lets one add them."""
    if not region.tracking_uid:
        return {}
    return {"TrackingID": long_string(region.title), "TrackingUID": region.tracking_uid}


def _contours(region: Region, scan: Volume) -> Iterator[Dataset]:
    affine, (columns, rows, slices) = lps_affine(scan), region.box
    for k, plane in enumerate(np.moveaxis(region.cropped, 2, 0), slices.start):
        if not plane.any():
            continue
        box = bounding_box(plane)
        origin_mm = affine[:3] @ (columns.start + box[0].start, rows.start + box[1].start, k, 1)
        image = [image_reference(scan.source.dicom_frames[k])]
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
