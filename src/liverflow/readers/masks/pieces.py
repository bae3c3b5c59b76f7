"""A mask's labels, each cut out and placed on the scan's grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liverflow.anatomy.structures import Code
from liverflow.errors import InputError
from liverflow.imaging.grid import bounding_box, crop, placed_in
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.marks import Mark

LARGEST_LABEL = 65_535
MOST_LABELS = 255  # an image with more values is no mask, unless its header names them
MOST_NAMED_LABELS = 2000
_FEW_LABELS = 12
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Legend:
    """What a file says of one of its labels."""

    name: str | None = None
    code: Code | None = None  # its type
    tracking_uid: str | None = None
    marks: tuple[Mark, ...] = ()  # where liverflow wrote it; the label's own comes first


@dataclass(frozen=True)
class LabelPiece:
    """All or part of one label, as a boolean volume."""

    label: int
    legend: Legend
    voxels: Volume


def split_labels(
    image: Volume, scan: Volume, path: Path | str, *, most: int = MOST_LABELS
) -> list[LabelPiece]:
    """Each label of an image, in the scan's axis order and with an affine to the scan's indices."""
    if image.array.dtype.kind == "f":
        image = image.with_array(_whole_numbers(image.array))
    placed = placed_in(scan, image, refusal=another_scan(path, scan))
    placed = crop(placed, bounding_box(placed.array != 0))
    flat = placed.array.ravel("K")
    run_ends = np.append(flat[:-1][flat[1:] != flat[:-1]], flat[-1:])  # far fewer to sort
    values = np.unique(run_ends[run_ends != 0], return_counts=True)[0].astype(float)
    if len(values) > most or not np.all((values > 0) & (values <= LARGEST_LABEL) & (values % 1 == 0)):
        raise InputError(
            f"{path}: not a mask: it must hold at most {most} whole numbers from 1 to {LARGEST_LABEL}"
        )
    pieces = []
    for value, part in zip(values, _parts_around(placed, values), strict=True):
        voxels = part.with_array(part.array == part.array.dtype.type(value))
        voxels = crop(voxels, bounding_box(voxels.array))
        pieces.append(LabelPiece(int(value), Legend(), voxels.with_array(voxels.array.copy(order="K"))))
    return pieces


def _parts_around(labels: Volume, values: Array) -> list[Volume]:
    """For each value, a part that holds all of it. Many small lesions then cost one pass in all."""
    if len(values) <= _FEW_LABELS:
        return [labels] * len(values)
    from scipy.ndimage import find_objects

    boxes = find_objects(labels.array.astype(np.uint16, copy=False))
    return [crop(labels, boxes[int(value) - 1]) for value in values]


@np.errstate(all="ignore")
def _whole_numbers(array: Array) -> Array:
    """Labels that were stored with a slope come back a trifle off, and some programs write NaN for 0."""
    if array.all():
        array = np.where(np.isnan(array), 0, array)
    nearest = np.rint(array)
    return np.where(np.isclose(array, nearest, rtol=0, atol=_ROUNDING), nearest, array)


def another_scan(path: Path | str, scan: Volume) -> str:
    """How the refusal of a mask that does not fit begins."""
    than = f" than series {scan.source.stack_id} (--series chooses another)" if scan.source.stack_id else ""
    return f"{path}: a mask of another scan{than}"
