"""Every region as a segment of one binary DICOM Segmentation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from liverflow.imaging.volume import Mask, Volume
from liverflow.segmentation.regions import Region
from liverflow.version import __version__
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
    placeholder_image,
    plane_of,
    source_instances,
)
from liverflow.writers.formats import Request
from liverflow.writers.references import text_of

if TYPE_CHECKING:
    from liverflow.results.result import Result

_ARTIFICIAL_INTELLIGENCE = ("123110", "DCM", "Artificial Intelligence")


def write_seg(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    """The liver has a frame for every slice, so that any reader rebuilds the scan's whole grid."""
    scan, regions, frames = result.scan, result.found, result.scan.source.dicom_frames
    # highdicom would hold several copies of every region's whole grid, so it lays out frames of one pixel.
    has_frame = np.zeros((scan.shape[2], 1, 1, len(regions)), np.uint8)
    for index, region in enumerate(regions):
        has_frame[region.box[2], 0, 0, index] = region.cropped.any(axis=(0, 1))
    has_frame[..., 0] = 1
    seg = highdicom.seg.Segmentation(
        _slices(scan),
        has_frame,
        "BINARY",
        [_segment(number, region) for number, region in enumerate(regions, 1)],
        **new_series(9001),
        content_label="LIVER",
        omit_empty_frames=True,
    )
    groups = seg.PerFrameFunctionalGroupsSequence
    sources = [group.DerivationImageSequence[0].SourceImageSequence[0] for group in groups]
    slices = [int(source.ReferencedSOPInstanceUID.removeprefix("1.")) for source in sources]
    references = [image_reference(frame) for frame in frames]
    for source, k in zip(sources, slices, strict=True):
        source.update(references[k])
    shared = seg.SharedFunctionalGroupsSequence[0].get("SegmentIdentificationSequence")  # of a lone segment
    indices = (
        (shared or group.SegmentIdentificationSequence)[0].ReferencedSegmentNumber - 1 for group in groups
    )
    planes = (plane_of(regions[index], k) for index, k in zip(indices, slices, strict=True))
    seg.Columns, seg.Rows, seg.PixelData = *scan.shape[:2], _packed(planes)
    lossy = any(text_of(frame.header, "LossyImageCompression") == "01" for frame in frames)
    instances = source_instances(scan)
    series = item(SeriesInstanceUID=frames[0].header.SeriesInstanceUID, ReferencedInstanceSequence=instances)
    seg.update(
        item(
            FrameOfReferenceUID=frames[0].header.FrameOfReferenceUID,
            SourceImageSequence=instances,
            ReferencedSeriesSequence=[series],
            LossyImageCompression="01" if lossy else "00",
            BodyPartExamined="LIVER",
            ContentDescription=result.liver.caption,
        )
    )
    yield request.output.file, encode(seg, result)


def _packed(planes: Iterator[Mask]) -> bytes:
    """Frames follow one another bit by bit (PS3.5 8.1.1), so any eight end on a whole byte."""
    eights = iter(lambda: list(islice(planes, 8)), [])
    packed = b"".join(np.packbits(eight, bitorder="little").tobytes() for eight in eights)
    return packed + bytes(len(packed) % 2)


def _segment(number: int, region: Region) -> highdicom.seg.SegmentDescription:
    structure, automatic = region.structure, region.origin.kind == "model"
    family = concept(_ARTIFICIAL_INTELLIGENCE)
    segment = highdicom.seg.SegmentDescription(
        number,
        long_string(region.caption),
        concept(structure.category),
        concept(structure.code),
        "AUTOMATIC" if automatic else "MANUAL",
        highdicom.AlgorithmIdentificationSequence(algorithm_name(region), family, __version__)
        if automatic
        else None,
        tracking_uid=region.tracking_uid,
        tracking_id=long_string(region.title) if region.tracking_uid else None,
        display_color=highdicom.color.CIELabColor.from_rgb(*region.appearance.rgb),
    )
    if region.origin.note:
        segment.SegmentDescription = region.origin.note
    add_mark(segment, region)
    return segment


def _slices(scan: Volume) -> list[Dataset]:
    """A clean image of one pixel for each slice, whose UID is its index.

    highdicom takes neither some frames of an enhanced file nor a header that an anonymiser has spoiled.
    """
    affine = lps_affine(scan)
    orientation = (affine[:3, :2] / scan.spacing_mm[:2]).T
    step_mm = _decimals(abs(affine[:3, 2] @ np.cross(*orientation)))
    shared = placeholder_image(
        FrameOfReferenceUID=generate_uid(),
        Columns=1,
        Rows=1,
        ImageOrientationPatient=_decimals(orientation),
        PixelSpacing=_decimals(scan.spacing_mm[1::-1]),
        SliceThickness=step_mm,
        SpacingBetweenSlices=step_mm,
    )
    positions = (_decimals(affine[:3] @ (0, 0, k, 1)) for k in range(scan.shape[2]))
    own = (item(SOPInstanceUID=f"1.{k}", ImagePositionPatient=at) for k, at in enumerate(positions))
    return [Dataset(dict(chain(shared.items(), each.items()))) for each in own]


def _decimals(values: object) -> list[str]:
    """Decimal strings within DICOM's 16 characters."""
    return [f"{value + 0.0:.9g}" for value in np.asarray(values).ravel().tolist()]
