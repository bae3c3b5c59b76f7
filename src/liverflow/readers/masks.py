"""Reading a mask that was drawn on a scan, back onto that scan's grid.

Nothing is resampled: a mask whose voxels are not the scan's own voxels belongs to another scan.
"""

from __future__ import annotations

from collections.abc import Container
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.readers.images.formats import is_image_file
from liverflow.readers.images.memory import adopt_image
from liverflow.readers.mask_pieces import MOST_LABELS, Piece, split_labels
from liverflow.readers.refusals import check_affine, check_exists
from liverflow.readers.scans import read_image
from liverflow.volume import Segment, Source, Volume


def read_mask(mask: object, scan: Volume, *, only: Container[int] | None = None) -> Volume:
    """The labels of a mask, on the grid of `scan`. `only` leaves out all other labels.

    The mask is a NIfTI, NRRD, MetaImage, `.seg.nrrd` or DICOM SEG file, an array of the scan's shape, a
    `Volume`, or a nibabel or SimpleITK image. Where segments overlap, the smaller one's label shows.
    `source.segments` has their names and full sizes.
    """
    if isinstance(mask, str | PathLike):
        return _painted(_file_pieces(Path(mask), scan), scan, Path(mask), only)
    if isinstance(mask, np.ndarray):
        if mask.shape != scan.shape:
            raise InputError(f"the mask has the shape {mask.shape}, and the scan {scan.shape}")
        mask = Volume(mask, scan.affine)
    image = mask if isinstance(mask, Volume) else adopt_image(mask).only_volume()
    if image.array.ndim != 3:
        raise InputError(f"the mask has {image.array.ndim} dimensions, but 3 are needed")
    check_affine("the mask", image.affine)
    return _painted(split_labels(image, scan, "the mask"), scan, None, only)


def _file_pieces(path: Path, scan: Volume) -> list[Piece]:
    check_exists(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the mask's file")
    if not is_image_file(path):
        from liverflow.readers.mask_dicom import dicom_pieces

        return dicom_pieces(path, scan)
    if path.name.lower().endswith(".nrrd"):
        from liverflow.readers.mask_nrrd import nrrd_pieces

        return nrrd_pieces(path, scan)
    return split_labels(read_image(path), scan, path)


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
