"""What a slice is called, so that a reader finds it again in their own viewer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liverflow.imaging.grid import Orientation
from liverflow.imaging.volume import DicomFrame, Volume

_AXIAL_PREFERENCE = 1.1  # of voxels that are nearly cubes, the axial planes count as the slices


class SliceName(NamedTuple):
    word: str
    number: int

    def __str__(self) -> str:
        return f"{self.word} {self.number}"


def slice_axis(scan: Volume) -> int:
    """The array's axis across the planes that were acquired."""
    if scan.source.dicom_frames:
        return 2
    if scan.is_slice:
        return int(np.argmin(scan.shape))
    # A file may store its axes in any order, so the thickest voxels have to tell.
    thickness_mm = scan.spacing_mm
    thickness_mm[Orientation.of(scan.affine).axes[2]] *= _AXIAL_PREFERENCE
    return int(thickness_mm.argmax())


def slice_names(scan: Volume, axis: int | None = None) -> list[SliceName]:
    """One for each index along an axis of the array; by default, for each acquired slice.

    DICOM slices are named as a PACS names them. All others are counted from 1 in the file's order.
    """
    across = slice_axis(scan)
    axis = across if axis is None else axis
    if axis != across:
        in_plane = [other for other in range(3) if other != across]
        word = ("column", "row")[in_plane.index(axis)]
    elif len(scan.source.dicom_frames) == scan.shape[axis] and (
        names := _as_in_a_pacs(scan.source.dicom_frames)
    ):
        return names
    else:
        word = "slice"
    return [SliceName(word, number) for number in range(1, scan.shape[axis] + 1)]


def slice_name_at(scan: Volume, position_mm: Sequence[float]) -> str:
    """Of the acquired slice that is nearest to a place in RAS."""
    names = slice_names(scan)
    index = np.linalg.solve(scan.affine, [*position_mm, 1])[slice_axis(scan)]
    return str(names[min(max(round(index), 0), len(names) - 1)])


def _as_in_a_pacs(frames: Sequence[DicomFrame]) -> list[SliceName] | None:
    """None where the headers do not tell the slices apart."""
    names = []
    is_one_file = len(frames) > 1 and all(frame.header is frames[0].header for frame in frames)
    is_a_file_each = len({id(frame.header) for frame in frames}) == len(frames)
    for frame in frames:
        if is_one_file and frame.frame_number:
            names.append(SliceName("frame", frame.frame_number))
        elif frame.instance_number is None:
            return None
        elif is_a_file_each or not frame.frame_number:
            names.append(SliceName("image", frame.instance_number))
        else:
            names.append(SliceName(f"image {frame.instance_number}, frame", frame.frame_number))
    return names if len(set(names)) == len(names) else None
