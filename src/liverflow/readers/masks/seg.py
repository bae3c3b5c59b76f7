"""DICOM Segmentation objects: binary, fractional and label map (PS3.3 C.8.20)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.encaps import generate_fragments

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.masks.dicom import legend_of
from liverflow.readers.masks.pieces import MOST_NAMED_LABELS, LabelPiece, Legend, split_labels
from liverflow.readers.refusals import check_affine, check_size
from liverflow.readers.space import LPS_TO_RAS, affine_of

_ITEM_TAG = b"\xfe\xff\x00\xe0"
_BACKGROUND = ("125040", "DCM")


def seg_pieces(seg: Dataset, path: Path, scan: Volume) -> list[LabelPiece]:
    """One piece for each segment in each frame. Frames are placed by position, so any may be left out."""
    legends = {int(item.SegmentNumber): _legend(item) for item in seg.SegmentSequence}
    background = [number for number, legend in legends.items() if (legend.code or ())[:2] == _BACKGROUND]
    pieces = []
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, _frames(seg, path), strict=True):
        if pixels.any():
            affine = frame_affine(seg, groups)
            check_affine(path, affine)
            frame = Volume(_labels(seg, groups, pixels).T[:, :, None], affine)
            pieces += split_labels(frame, scan, path, most=MOST_NAMED_LABELS)
    drawn = (piece for piece in pieces if piece.label not in background)
    return [replace(piece, legend=legends.get(piece.label, Legend())) for piece in drawn]


def _legend(segment: Dataset) -> Legend:
    """dcmqi fills the label with the type, and keeps the user's name as the description."""
    name = str(segment.get("SegmentLabel") or "")
    if name in ("", "Tissue"):
        name = str(segment.get("SegmentDescription") or name)
    return legend_of(segment, name, Attributes.of(segment).item("SegmentedPropertyTypeCodeSequence"))


def _frames(seg: Dataset, path: Path) -> Iterator[Array]:
    """Label maps as stored, and the others as whether each pixel is inside."""
    count = int(seg.get("NumberOfFrames") or 1)
    check_size(path, (seg.Columns, seg.Rows))
    if not seg.file_meta.TransferSyntaxUID.is_encapsulated:
        _join_fragments(seg)
        _check_length(seg, count, path)
        if seg.BitsAllocated == 1:
            return _binary_frames(seg, count)
    check_size(path, (seg.Columns, seg.Rows, count))
    frames = np.reshape(seg.pixel_array, (count, seg.Rows, seg.Columns))
    if seg.SegmentationType == "LABELMAP":
        return iter(frames)
    # Some programs declare a maximum of 255, and then store a plain mask of 0 and 1.
    full, highest = seg.get("MaximumFractionalValue") or 1, int(frames.max())
    if 1 < highest <= full / 2:
        raise InputError(f"{path}: its Maximum Fractional Value is {full}, but no pixel is over {highest}")
    return (frame > (full / 2 if highest > 1 else 0) for frame in frames)


def _join_fragments(seg: Dataset) -> None:
    """Some programs wrap uncompressed pixels in items, as if they were compressed. The first is a table."""
    if seg["PixelData"].is_undefined_length and seg.PixelData.startswith(_ITEM_TAG):
        _, *fragments = generate_fragments(seg.PixelData)
        seg.add_new("PixelData", "OB", b"".join(fragments))


def _check_length(seg: Dataset, count: int, path: Path) -> None:
    """Bytes too many or too few would shift every later frame. Each frame may be padded to two bytes."""
    needed = math.ceil(count * seg.Rows * seg.Columns * seg.BitsAllocated / 8)
    if not needed <= len(seg.PixelData) <= needed + 2 * count:
        raise InputError(
            f"{path}: its Pixel Data has {len(seg.PixelData)} bytes, but its frames need {needed}"
        )


def _binary_frames(seg: Dataset, count: int) -> Iterator[Array]:
    """Frames follow one another bit by bit (PS3.5 8.1.1), but some programs pad each."""
    stored, size = np.frombuffer(seg.PixelData, np.uint8), seg.Rows * seg.Columns
    strides = (size, math.ceil(size / 8) * 8, math.ceil(size / 16) * 16)
    stride = next((bits for bits in strides if math.ceil(count * bits / 16) * 2 == stored.size), size)
    for start in range(0, count * stride, stride):
        bits = np.unpackbits(stored[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:size].reshape(seg.Rows, seg.Columns)


def group_of(seg: Dataset, groups: Dataset, keyword: str) -> Dataset:
    item: Dataset = (groups if keyword in groups else seg.SharedFunctionalGroupsSequence[0])[keyword][0]
    return item


def _labels(seg: Dataset, groups: Dataset, pixels: Array) -> Array:
    if seg.SegmentationType == "LABELMAP":
        return np.where(pixels == seg.get("PixelPaddingValue", 0), 0, pixels)
    number = group_of(seg, groups, "SegmentIdentificationSequence").ReferencedSegmentNumber
    return np.asarray(pixels * np.uint16(number))


def frame_affine(seg: Dataset, groups: Dataset) -> Array:
    orientation = group_of(seg, groups, "PlaneOrientationSequence").ImageOrientationPatient
    along_row, along_column = np.array(orientation, float).reshape(2, 3)
    row_mm, column_mm = map(float, group_of(seg, groups, "PixelMeasuresSequence").PixelSpacing)
    position_mm = np.array(group_of(seg, groups, "PlanePositionSequence").ImagePositionPatient, float)
    axes = np.array([along_row * column_mm, along_column * row_mm, np.cross(along_row, along_column)])
    return np.asarray(LPS_TO_RAS @ affine_of(axes, position_mm))
