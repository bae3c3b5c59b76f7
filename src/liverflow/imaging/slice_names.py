"""What a slice is called, so that a reader finds it again in their own viewer."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from liverflow.imaging.grid import Orientation
from liverflow.imaging.volume import Volume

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
    frames = [(id(f.header), f.instance_number, f.frame_number or 1) for f in scan.source.dicom_frames]
    if axis == across and len(frames) == scan.shape[axis] and (names := names_in_a_pacs(frames)):
        return names
    in_plane = [other for other in range(3) if other != across]
    word = "slice" if axis == across else ("column", "row")[in_plane.index(axis)]
    return [SliceName(word, number) for number in range(1, scan.shape[axis] + 1)]


def slice_name_at(scan: Volume, position_mm: Sequence[float]) -> str:
    """Of the acquired slice that is nearest to a place in RAS."""
    names = slice_names(scan)
    index = np.linalg.solve(scan.affine, [*position_mm, 1])[slice_axis(scan)]
    return str(names[min(max(round(index), 0), len(names) - 1)])


def names_in_a_pacs(frames: Sequence[tuple[Hashable, int | None, int]]) -> list[SliceName] | None:
    """From each slice's file, that file's Instance Number, and its frame there, counted from 1.

    None where those numbers do not tell the slices apart.
    """
    file_count = len({file for file, _, _ in frames})
    names = []
    for _, instance_number, frame_number in frames:
        if file_count == 1 < len(frames):
            names.append(SliceName("frame", frame_number))
        elif instance_number is None:
            return None
        elif file_count == len(frames):
            names.append(SliceName("image", instance_number))
        else:
            names.append(SliceName(f"image {instance_number}, frame", frame_number))
    return names if len(set(names)) == len(names) else None
