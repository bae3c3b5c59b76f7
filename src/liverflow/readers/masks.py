"""Reading a mask that was drawn on a scan, back onto that scan's grid.

Nothing is resampled: a mask whose voxels are not the scan's own voxels belongs to another scan.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.readers.images.formats import is_image_file, is_picture
from liverflow.readers.images.memory import adopt_image
from liverflow.readers.mask_pieces import MOST_LABELS, Piece, split_labels
from liverflow.readers.refusals import check_affine, check_exists
from liverflow.readers.scans import read_image
from liverflow.segmentation.regions import LabelMap


@dataclass(frozen=True, eq=False)
class Drawn:
    """One label of a mask, on the scan's grid. Labels may overlap."""

    label: int
    name: str | None
    voxels: LabelMap

    @cached_property
    def voxel_count(self) -> int:
        return int(np.count_nonzero(self.voxels.cropped))


def read_mask(mask: object, scan: Volume) -> list[Drawn]:
    """The labels of a mask, in order.

    The mask is a NIfTI, NRRD, MetaImage, `.seg.nrrd` or DICOM SEG file, an array of the scan's shape, a
    `Volume`, or a nibabel or SimpleITK image.
    """
    if isinstance(mask, str | PathLike):
        return _joined(_file_pieces(Path(mask), scan), scan, mask)
    if isinstance(mask, np.ndarray):
        if scan.is_slice and mask.ndim == 2:
            mask = _laid_on(scan, mask, "the mask").array
        if mask.shape != scan.shape:
            raise InputError(f"the mask has the shape {mask.shape}, and the scan {scan.shape}")
        mask = Volume(mask, scan.affine)
    image = mask if isinstance(mask, Volume) else adopt_image(mask).only_volume()
    if image.array.ndim != 3:
        raise InputError(f"the mask has {image.array.ndim} dimensions, but 3 are needed")
    check_affine("the mask", image.affine)
    return _joined(split_labels(image, scan, "the mask"), scan, "the mask")


def _file_pieces(path: Path, scan: Volume) -> list[Piece]:
    check_exists(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the mask's file")
    if not is_image_file(path):
        from liverflow.readers.mask_dicom import dicom_pieces

        return dicom_pieces(path, scan)
    if is_picture(path):
        return split_labels(_laid_on(scan, read_image(path).array[..., 0], path), scan, path)
    if path.name.lower().endswith(".nrrd"):
        from liverflow.readers.mask_nrrd import nrrd_pieces

        return nrrd_pieces(path, scan)
    return split_labels(read_image(path), scan, path)


def _laid_on(scan: Volume, pixels: Array, name: object) -> Volume:
    """A picture has no place of its own: it fits a single slice pixel for pixel."""
    array = np.zeros(scan.shape, pixels.dtype)
    if not scan.is_slice or scan.rows_and_columns(array).shape != pixels.shape:
        size = f"{pixels.shape[1]} x {pixels.shape[0]}"
        raise InputError(f"{name}: is a picture of {size} pixels, but the scan is not one slice of that size")
    scan.rows_and_columns(array)[:] = pixels
    return Volume(array, scan.affine)


def _joined(pieces: list[Piece], scan: Volume, path: object) -> list[Drawn]:
    names = {piece.label: piece.name for piece in pieces}
    if len(names) > MOST_LABELS:
        raise InputError(f"{path}: more than {MOST_LABELS} segments")
    drawn = []
    order: Literal["C", "F"] = "F" if abs(scan.array.strides[0]) < abs(scan.array.strides[2]) else "C"
    for label in sorted(names):
        own = [piece.voxels for piece in pieces if piece.label == label]
        starts = np.rint([part.affine[:3, 3] for part in own]).astype(int)
        stops = starts + [part.shape for part in own]
        voxels = np.zeros(scan.shape, bool, order)  # only the pages that are written cost anything
        for part, start, stop in zip(own, starts, stops, strict=True):
            voxels[tuple(map(slice, start, stop))] |= part.array
        box = tuple(map(slice, starts.min(axis=0).tolist(), stops.max(axis=0).tolist()))
        drawn.append(Drawn(label, names[label], LabelMap(voxels, scan.affine, box)))
    return drawn
