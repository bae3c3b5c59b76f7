"""A mask's labels, each cut out and placed on the scan's grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.grid import bounding_box, crop, placed_in
from liverflow.imaging.volume import Array, Volume

LARGEST_LABEL = 65_535
MOST_LABELS = 255
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Piece:
    """All or part of one label, as a boolean volume."""

    label: int
    name: str | None
    voxels: Volume


def split_labels(image: Volume, scan: Volume, path: Path | str) -> list[Piece]:
    """Each label of an image, in the scan's axis order and with an affine to the scan's indices."""
    if image.array.dtype.kind == "f":
        image = image.with_array(_whole_numbers(image.array))
    placed = placed_in(scan, image, refusal=another_scan(path, scan))
    placed = crop(placed, bounding_box(placed.array != 0))
    flat = placed.array.ravel("K")
    run_ends = np.append(flat[:-1][flat[1:] != flat[:-1]], flat[-1:])  # far fewer to sort
    values = np.unique(run_ends[run_ends != 0], return_counts=True)[0].astype(float)
    if len(values) > MOST_LABELS or not np.all((values > 0) & (values <= LARGEST_LABEL) & (values % 1 == 0)):
        raise InputError(
            f"{path}: not a mask: it must hold at most {MOST_LABELS} whole numbers from 1 to {LARGEST_LABEL}"
        )
    pieces = []
    for value in values:
        voxels = placed.with_array(placed.array == placed.array.dtype.type(value))
        voxels = crop(voxels, bounding_box(voxels.array))
        pieces.append(Piece(int(value), None, voxels.with_array(voxels.array.copy(order="K"))))
    return pieces


@np.errstate(all="ignore")
def _whole_numbers(array: Array) -> Array:
    """Labels that were stored with a slope come back a trifle off, and some programs write NaN for 0."""
    if array.all():
        array = np.where(np.isnan(array), 0, array)
    nearest = np.rint(array)
    return np.where(np.isclose(array, nearest, rtol=0, atol=_ROUNDING), nearest, array)


def another_scan(path: Path | str, scan: Volume) -> str:
    """How the refusal of a mask that does not fit begins."""
    than = f" than stack {scan.source.stack_id} (--series chooses the stack)" if scan.source.stack_id else ""
    return f"{path}: a mask of another scan{than}"
