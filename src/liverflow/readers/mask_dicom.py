"""DICOM Segmentation objects: binary, fractional and label map (PS3.3 C.8.20)."""

from __future__ import annotations

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.readers.dicom.survey import quietly
from liverflow.readers.mask_pieces import Piece, another_scan, split_labels
from liverflow.readers.refusals import check_affine, check_size, refusing
from liverflow.readers.space import LPS_TO_RAS, affine_of

# isort: split
from pydicom import Dataset, dcmread  # after `readers.dicom`, which makes this import safe


def dicom_pieces(path: Path, scan: Volume) -> list[Piece]:
    """One piece for each segment in each frame. Frames are placed by position, so any may be left out."""
    with quietly(), np.errstate(all="ignore"), refusing(path, "a NIfTI, NRRD, MetaImage or DICOM SEG mask"):
        seg = dcmread(BytesIO(path.read_bytes()))  # from a file, it allocates any length that is claimed
        if "SegmentSequence" not in seg:
            raise InputError(f"{path}: a DICOM file, but not a segmentation (SEG)")
        _check_references(seg, scan, path)
        check_size(path, (seg.Columns, seg.Rows, int(seg.NumberOfFrames)))
        names = {int(item.SegmentNumber): str(item.get("SegmentLabel") or "") for item in seg.SegmentSequence}
        pieces = []
        for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, _frames(seg), strict=True):
            affine = frame_affine(seg, groups)
            check_affine(path, affine)
            frame = Volume(_labels(seg, groups, pixels).T[:, :, None], affine)
            pieces += split_labels(frame, scan, path)
    return [replace(piece, name=names.get(piece.label) or None) for piece in pieces]


def _check_references(seg: Dataset, scan: Volume, path: Path) -> None:
    """Two phases of one study share a grid, but not a breath-hold; only the references tell them apart."""
    if not scan.source.dicom_frames:
        return
    headers = [frame.header for frame in scan.source.dicom_frames]
    spaces = {header.get("FrameOfReferenceUID") for header in headers} - {None, ""}
    series = {item.SeriesInstanceUID for item in seg.get("ReferencedSeriesSequence", ())}
    if (series and series.isdisjoint(header.get("SeriesInstanceUID") for header in headers)) or (
        spaces and "FrameOfReferenceUID" in seg and seg.FrameOfReferenceUID not in spaces
    ):
        raise InputError(f"{another_scan(path, scan)}: it refers to other images")


def _frames(seg: Dataset) -> Array:
    """Binary frames follow one another bit by bit (PS3.5 8.1.1), but some programs start each on a byte."""
    count, size = int(seg.NumberOfFrames), seg.Rows * seg.Columns
    if seg.BitsAllocated != 1 or seg.file_meta.TransferSyntaxUID.is_encapsulated:
        return np.reshape(seg.pixel_array, (count, seg.Rows, seg.Columns))
    bits = np.unpackbits(np.frombuffer(seg.PixelData, np.uint8), bitorder="little")
    packed_bits, padded_size = -(-count * size // 16) * 16, -(-size // 8) * 8  # a value has an even length
    stride = padded_size if packed_bits < bits.size == -(-count * padded_size // 16) * 16 else size
    return bits[: count * stride].reshape(count, stride)[:, :size].reshape(count, seg.Rows, seg.Columns)


def group_of(seg: Dataset, groups: Dataset, keyword: str) -> Dataset:
    item: Dataset = (groups if keyword in groups else seg.SharedFunctionalGroupsSequence[0])[keyword][0]
    return item


def _labels(seg: Dataset, groups: Dataset, pixels: Array) -> Array:
    if seg.SegmentationType == "LABELMAP":
        return np.where(pixels == seg.get("PixelPaddingValue", 0), 0, pixels)
    inside = pixels > seg.get("MaximumFractionalValue", 1) / 2
    return np.asarray(
        inside * np.uint16(group_of(seg, groups, "SegmentIdentificationSequence").ReferencedSegmentNumber)
    )


def frame_affine(seg: Dataset, groups: Dataset) -> Array:
    orientation = group_of(seg, groups, "PlaneOrientationSequence").ImageOrientationPatient
    along_row, along_column = np.array(orientation, float).reshape(2, 3)
    row_mm, column_mm = map(float, group_of(seg, groups, "PixelMeasuresSequence").PixelSpacing)
    position_mm = np.array(group_of(seg, groups, "PlanePositionSequence").ImagePositionPatient, float)
    axes = np.array([along_row * column_mm, along_column * row_mm, np.cross(along_row, along_column)])
    return np.asarray(LPS_TO_RAS @ affine_of(axes, position_mm))
