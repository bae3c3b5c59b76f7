"""Reading a mask that was drawn on a scan, back onto that scan's grid.

Nothing is resampled: a mask whose voxels are not the scan's own voxels belongs to another scan.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.grid import bounding_box, crop, to_ras
from liverflow.readers import is_image_file, read_image
from liverflow.readers.refusals import check_exists
from liverflow.volume import Array, Segment, Source, Volume

TOLERANCE_VOXELS = 0.15  # for positions that a program rounded
LARGEST_LABEL = 65_535
MOST_LABELS = 255


@dataclass(frozen=True)
class Piece:
    """All or part of one label, as a boolean volume."""

    label: int
    name: str | None
    voxels: Volume


def read_mask(path: str | PathLike[str], scan: Volume, *, only: Container[int] | None = None) -> Volume:
    """The labels of a NIfTI, NRRD, MetaImage, `.seg.nrrd` or DICOM SEG file, on the grid of `scan`.

    Where segments overlap, the smaller one's label shows. `source.segments` has their names and full sizes.
    `only` leaves out all other labels.
    """
    path = Path(path)
    check_exists(path)
    if not is_image_file(path):
        from liverflow.readers.mask_dicom import dicom_pieces

        pieces = dicom_pieces(path, scan)
    elif path.name.lower().endswith(".nrrd"):
        from liverflow.readers.mask_nrrd import nrrd_pieces

        pieces = nrrd_pieces(path, scan)
    else:
        pieces = split_labels(read_image(path), scan, path)
    return _painted(pieces, scan, path, only)


def mask_from_array(labels: Array, scan: Volume, *, only: Container[int] | None = None) -> Volume:
    """As `read_mask`, for labels that already have the scan's shape."""
    if labels.shape != scan.shape:
        raise InputError(f"the mask has the shape {labels.shape}, and the scan {scan.shape}")
    return _painted(split_labels(scan.with_array(labels), scan, "the array"), scan, None, only)


def split_labels(image: Volume, scan: Volume, path: Path | str) -> list[Piece]:
    """Each label of an image, in the scan's axis order and with an affine to the scan's indices."""
    placed = _in_scan_indices(image, scan, path)
    placed = crop(placed, bounding_box(placed.array != 0))
    values = np.unique_values(placed.array[placed.array != 0]).astype(float)
    if len(values) > MOST_LABELS or not np.all((values > 0) & (values <= LARGEST_LABEL) & (values % 1 == 0)):
        raise InputError(
            f"{path}: not a mask: it must hold at most {MOST_LABELS} whole numbers from 1 to {LARGEST_LABEL}"
        )
    pieces = []
    for value in values:
        voxels = placed.with_array(placed.array == value)
        voxels = crop(voxels, bounding_box(voxels.array))
        pieces.append(Piece(int(value), None, voxels.with_array(voxels.array.copy())))
    return pieces


def _in_scan_indices(image: Volume, scan: Volume, path: Path | str) -> Volume:
    to_scan = np.linalg.solve(scan.affine, image.affine)
    flat_axes = [axis for axis in range(3) if image.shape[axis] == 1]
    if len(flat_axes) == 1:  # a single slice's thickness says nothing of where it lies
        to_scan[:3, flat_axes[0]] = np.cross(*np.delete(to_scan[:3, :3], flat_axes, axis=1).T)
    placed = to_ras(Volume(image.array, to_scan))
    start = np.rint(placed.affine[:3, 3])
    corners = np.array(list(np.ndindex(2, 2, 2))) * np.subtract(placed.shape, 1)
    error = corners @ placed.affine[:3, :3].T + placed.affine[:3, 3] - (corners + start)
    if not np.abs(error).max() <= TOLERANCE_VOXELS:
        raise InputError(
            f"{path}: a mask of another scan: its voxels do not lie on the grid of {name_of(scan)}"
        )
    if (start < 0).any() or (start + placed.shape > scan.shape).any():
        raise InputError(f"{path}: a mask of another scan: it reaches outside {name_of(scan)}")
    return placed


def name_of(scan: Volume) -> str:
    stack_id = scan.source.stack_id
    return f"stack {stack_id} (--series chooses the stack)" if stack_id else "this scan"


def _painted(pieces: list[Piece], scan: Volume, path: Path | None, only: Container[int] | None) -> Volume:
    pieces = [piece for piece in pieces if only is None or piece.label in only]
    sizes: dict[int, int] = {}
    for piece in pieces:
        sizes[piece.label] = sizes.get(piece.label, 0) + int(np.count_nonzero(piece.voxels.array))
    if len(sizes) > MOST_LABELS:
        raise InputError(f"{path}: more than {MOST_LABELS} segments")
    labels = np.zeros(scan.shape, np.min_scalar_type(max(sizes, default=0)))
    for piece in sorted(pieces, key=lambda piece: -sizes[piece.label]):
        start = np.rint(piece.voxels.affine[:3, 3]).astype(int)
        labels[tuple(map(slice, start, start + piece.voxels.shape))][piece.voxels.array] = piece.label
    names = {piece.label: piece.name for piece in pieces}
    segments = tuple(Segment(label, names[label], sizes[label]) for label in sorted(sizes))
    return Volume(labels, scan.affine, Source(path=path, segments=segments))
