"""Reading a mask that was drawn on a scan, back onto that scan's grid.

Nothing is resampled: a mask whose voxels are not the scan's own voxels belongs to another scan.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from liverflow.anatomy.label_names import meaning_of
from liverflow.anatomy.structures import LIVER, STRUCTURES
from liverflow.errors import InputError
from liverflow.imaging.grid import enclosing, inside
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.readers.images.formats import image_stem, is_image_file, is_picture
from liverflow.readers.images.memory import adopt_image
from liverflow.readers.masks.nifti import nifti_pieces
from liverflow.readers.masks.pieces import MOST_NAMED_LABELS, LabelPiece, Legend, split_labels
from liverflow.readers.refusals import check_affine, check_exists, refusing
from liverflow.readers.scans import read_image
from liverflow.readers.stack import Stack
from liverflow.segmentation.regions import LabelMap

_NUMBERED = {"segments": "Couinaud", "lesions": "Lesion"}  # files whose values are numbers


@dataclass(frozen=True, eq=False)
class DrawnLabel:
    """One label of a mask, on the scan's grid. Labels may overlap."""

    label: int
    legend: Legend
    voxels: LabelMap

    @property
    def name(self) -> str | None:
        return self.legend.name

    @property
    def title(self) -> str | None:
        """Its name, less the status that liverflow's own files put after it."""
        return re.sub(r" \((doubtful|partial)\)$", "", self.name) if self.name else None

    @property
    def first_label(self) -> int:
        """The label that it had in the user's own mask, before liverflow wrote it to another format."""
        number = self.legend.marks[0].name.rpartition("_")[2] if self.legend.marks else ""
        return int(number) if number.isdecimal() and int(number) else self.label

    @property
    def voxel_count(self) -> int:
        return self.voxels.count(1)

    def share_in(self, mask: Mask) -> float:
        """How much of it lies in a mask on the scan's grid."""
        return int(np.count_nonzero(mask[self.voxels.box] & self.voxels.cropped)) / self.voxel_count


def read_mask(mask: object, scan: Volume) -> list[DrawnLabel]:
    """The labels of a mask, in order.

    The mask is a NIfTI, NRRD, MetaImage, `.seg.nrrd`, DICOM SEG or RTSTRUCT file, a folder with a file for
    each structure, an array of the scan's shape, a `Volume`, or a nibabel or SimpleITK image.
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


def series_drawn_on(mask: object, stacks: Sequence[Stack]) -> str | None:
    """The ID of the stack that a DICOM mask refers to. None for any other mask, or if it is none of these."""
    if len(stacks) < 2 or not isinstance(mask, str | PathLike) or is_image_file(mask):
        return None
    check_exists(path := Path(mask))
    if path.is_dir():
        return None
    from liverflow.readers.dicom.survey import without_warnings
    from liverflow.readers.masks.dicom import KINDS, read_dataset
    from liverflow.readers.masks.references import stack_referred_to

    with without_warnings(), refusing(mask, KINDS):
        stack = stack_referred_to(read_dataset(path), stacks)
    return stack.source.stack_id if stack else None


def _file_pieces(path: Path, scan: Volume) -> list[LabelPiece]:
    """Each format's module is imported when it is needed."""
    check_exists(path)
    if path.is_dir():
        return _folder_pieces(path, scan)
    if not is_image_file(path):
        return _dicom_pieces(path, scan)
    if is_picture(path):
        return split_labels(_laid_on(scan, read_image(path).array[..., 0], path), scan, path)
    if path.name.lower().endswith((".nrrd", ".nhdr")):
        from liverflow.readers.masks.nrrd import nrrd_pieces

        return nrrd_pieces(path, scan)
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return nifti_pieces(path, scan)
    return split_labels(read_image(path), scan, path)


def _dicom_pieces(path: Path, scan: Volume) -> list[LabelPiece]:
    from liverflow.readers.dicom.survey import without_warnings
    from liverflow.readers.masks.dicom import KINDS, read_dataset
    from liverflow.readers.masks.references import check_references
    from liverflow.readers.masks.rtstruct import rtstruct_pieces
    from liverflow.readers.masks.seg import seg_pieces

    with without_warnings(), np.errstate(all="ignore"), refusing(path, KINDS):
        dataset = read_dataset(path)
        if "SegmentSequence" not in dataset and "StructureSetROISequence" not in dataset:
            raise InputError(
                f"{path}: a DICOM file, but not a segmentation (SEG) or structure set (RTSTRUCT)"
            )
        check_references(dataset, scan, path)
        return (seg_pieces if "SegmentSequence" in dataset else rtstruct_pieces)(dataset, path, scan)


def _folder_pieces(folder: Path, scan: Volume) -> list[LabelPiece]:
    """The NIfTI files that are named for a structure, with their labels numbered on from file to file."""
    with refusing(folder, "a folder"):
        paths = sorted(path for path in folder.iterdir() if path.name.lower().endswith((".nii", ".nii.gz")))
    groups = {row.group for row in STRUCTURES.values()}
    meanings = {path: meaning_of(image_stem(path)).structure for path in paths}
    if len(livers := [path.name for path in paths if meanings[path] is LIVER]) > 1:
        raise InputError(f"{folder}: {livers[0]} and {livers[1]} are both the liver; give one file")
    pieces: list[LabelPiece] = []
    for path in paths:
        if (stem := image_stem(path)) in groups or meanings[path]:
            for piece in nifti_pieces(path, scan):
                name = f"{_NUMBERED[stem]} {piece.label}" if stem in _NUMBERED else stem
                legend = piece.legend if piece.legend != Legend() else Legend(name)
                pieces.append(LabelPiece(len(pieces) + 1, legend, piece.voxels))
    if not pieces:
        raise InputError(f"{folder}: holds no mask named for a structure, such as liver.nii.gz")
    return pieces


def _laid_on(scan: Volume, pixels: Array, name: object) -> Volume:
    """A picture has no place of its own: it fits a single slice pixel for pixel."""
    array = np.zeros(scan.shape, pixels.dtype)
    if not scan.is_slice or scan.rows_and_columns(array).shape != pixels.shape:
        size = f"{pixels.shape[1]} x {pixels.shape[0]}"
        raise InputError(f"{name}: is a picture of {size} pixels, but the scan is not one slice of that size")
    scan.rows_and_columns(array)[:] = pixels
    return Volume(array, scan.affine)


def _joined(pieces: list[LabelPiece], scan: Volume, path: object) -> list[DrawnLabel]:
    by_label = defaultdict(list)
    for piece in pieces:
        by_label[piece.label].append(piece)
    if len(by_label) > MOST_NAMED_LABELS:
        raise InputError(f"{path}: more than {MOST_NAMED_LABELS} segments")
    return [DrawnLabel(label, own[0].legend, _together(own, scan)) for label, own in sorted(by_label.items())]


def _together(pieces: list[LabelPiece], scan: Volume) -> LabelMap:
    boxes = []
    for piece in pieces:
        start = np.rint(piece.voxels.affine[:3, 3]).astype(int)
        boxes.append(tuple(map(slice, start.tolist(), (start + piece.voxels.shape).tolist())))
    box = enclosing(boxes)
    voxels = np.zeros_like(scan.array, bool, shape=[side.stop - side.start for side in box])
    for piece, own in zip(pieces, boxes, strict=True):
        voxels[inside(box, own)] |= piece.voxels.array
    return LabelMap.of_box(voxels, box, scan.shape, scan.affine)
