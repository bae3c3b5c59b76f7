"""The mask as a binary DICOM Segmentation (PS3.3 A.51)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage, generate_uid

from liverflow.grid import bounding_box
from liverflow.volume import Array, DicomFrame, Mask
from liverflow.writers.dicom.derived import (
    LIVER,
    algorithm_name,
    code,
    decimals,
    encode,
    image_reference,
    item,
    liver_name,
    lps_affine,
    new_instance,
    source_header,
    source_instances,
    text_of,
)
from liverflow.writers.formats import Request

if TYPE_CHECKING:
    from liverflow.result import Result

_COLOUR_CIELAB = [41660, 41167, 40792]
_DERIVATION = code("113076", "DCM", "Segmentation")
_PURPOSE = code("121322", "DCM", "Source image for image processing operation")
_FIRST_SEGMENT = [item(ReferencedSegmentNumber=1)]


def write_seg(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    yield request.output.file, encode(build_seg(result))


def build_seg(result: Result) -> Dataset:
    """One frame for every slice, also the empty ones, so that any reader rebuilds the scan's whole grid."""
    scan, source = result.scan, source_header(result)
    affine, frames = lps_affine(scan), scan.source.dicom_frames
    # Frames rise along the normal of their plane.
    order = range(len(frames))[:: 1 if np.linalg.det(affine) > 0 else -1]
    lossy = any(text_of(frame.header, "LossyImageCompression") == "01" for frame in frames)

    seg = new_instance(result, SegmentationStorage, "SEG", series_number=9001)
    seg.update(_dimensions())
    seg.update(
        item(
            FrameOfReferenceUID=source.FrameOfReferenceUID,
            PositionReferenceIndicator="",
            BodyPartExamined="LIVER",
            ImageType=["DERIVED", "PRIMARY"],
            ContentDate=seg.SeriesDate,
            ContentTime=seg.SeriesTime,
            ContentLabel="LIVER",
            ContentDescription=liver_name(result),
            ContentCreatorName="",
            SegmentationType="BINARY",
            SegmentsOverlap="NO",
            SegmentSequence=[_segment(result)],
            ReferencedSeriesSequence=[
                item(
                    SeriesInstanceUID=source.SeriesInstanceUID,
                    ReferencedInstanceSequence=source_instances(scan),
                )
            ],
            SharedFunctionalGroupsSequence=[_shared_groups(affine)],
            PerFrameFunctionalGroupsSequence=[
                _frame_groups(frames[k], affine[:3] @ (0, 0, k, 1), index) for index, k in enumerate(order, 1)
            ],
            NumberOfFrames=len(frames),
            Columns=scan.shape[0],
            Rows=scan.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            PixelRepresentation=0,
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            LossyImageCompression="01" if lossy else "00",
        )
    )
    seg.add_new("PixelData", "OB", _packed_bits(result.mask[:, :, :: order.step]))
    return seg


def _segment(result: Result) -> Dataset:
    segment = item(
        SegmentNumber=1,
        SegmentLabel=liver_name(result),
        SegmentAlgorithmType="AUTOMATIC" if result.model else "MANUAL",
        SegmentedPropertyCategoryCodeSequence=code("123037004", "SCT", "Anatomical Structure"),
        SegmentedPropertyTypeCodeSequence=LIVER,
        RecommendedDisplayCIELabValue=_COLOUR_CIELAB,
    )
    if result.model:
        segment.SegmentAlgorithmName = algorithm_name(result)
    return segment


def _dimensions() -> Dataset:
    uid = generate_uid(prefix=None)
    return item(
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=uid)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=uid,
                DimensionIndexPointer=Tag(keyword),
                FunctionalGroupPointer=Tag(group),
                DimensionDescriptionLabel=keyword,
            )
            for keyword, group in (
                ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
                ("ImagePositionPatient", "PlanePositionSequence"),
            )
        ],
    )


def _shared_groups(affine: Array) -> Dataset:
    along_row, along_column, to_next_frame = affine[:3, :3].T
    column_step_mm, row_step_mm = np.linalg.norm([along_row, along_column], axis=1)
    orientation = np.array([along_row / column_step_mm, along_column / row_step_mm])
    frame_step_mm = decimals(abs(to_next_frame @ np.cross(*orientation)))
    return item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(orientation))],
        PixelMeasuresSequence=[
            item(
                PixelSpacing=decimals([row_step_mm, column_step_mm]),
                SliceThickness=frame_step_mm,
                SpacingBetweenSlices=frame_step_mm,
            )
        ],
    )


def _frame_groups(frame: DicomFrame, position_mm: Array, index: int) -> Dataset:
    source = image_reference(frame, PurposeOfReferenceCodeSequence=_PURPOSE, SpatialLocationsPreserved="YES")
    return item(
        DerivationImageSequence=[item(SourceImageSequence=[source], DerivationCodeSequence=_DERIVATION)],
        FrameContentSequence=[item(DimensionIndexValues=[1, index])],
        PlanePositionSequence=[item(ImagePositionPatient=decimals(position_mm))],
        SegmentIdentificationSequence=_FIRST_SEGMENT,
    )


def _packed_bits(mask: Mask) -> bytes:
    """Frames follow each other bit by bit, without padding; any eight of them fill whole bytes."""
    columns, rows, _ = bounding_box(mask)
    frames = np.zeros((8, *mask.shape[1::-1]), bool)
    parts = []
    for start in range(0, mask.shape[2], 8):
        slab = mask[columns, rows, start : start + 8].T
        frames[: len(slab), rows, columns] = slab
        parts.append(np.packbits(frames[: len(slab)], bitorder="little").tobytes())
    return b"".join(parts)
