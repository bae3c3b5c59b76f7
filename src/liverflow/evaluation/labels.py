"""Which labels of a mask's file are the liver, when there is no scan to check them against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.measurements.contact import contact_areas, union
from liverflow.pipeline.roles import is_liver, labels_text
from liverflow.readers import is_image_file
from liverflow.readers.images.formats import open_image
from liverflow.readers.masks import DrawnLabel, read_mask
from liverflow.readers.masks.meanings import meanings_of
from liverflow.readers.masks.pieces import MOST_LABELS
from liverflow.readers.refusals import check_exists

# A tumour or a segment faces the rest of the liver with this share of its surface; a kidney with less.
_LEAST_EMBEDDED = 0.22


@dataclass(frozen=True)
class Liver:
    mask: Volume | None
    notes: tuple[str, ...] = ()


def liver_in(path: Path, chosen: Sequence[int] | None, other: Volume | None, *, is_reference: bool) -> Liver:
    """`chosen` are the user's labels. `other` is the mask to compare with, if it has been read."""
    grid = _grid_of(path, other)
    drawn = read_mask(path, grid)
    taken = _taken(drawn, chosen, grid, is_reference)
    if drawn and not taken and is_reference and not (grid.is_slice and chosen and min(chosen) > 1):
        found = labels_text(drawn, named=True).partition(" ")[2]
        wanted = " or ".join(map(str, chosen or (1,)))
        raise InputError(f"{path}: no voxel has label {wanted} (found {found}); choose one with --label")
    whole = union(part.voxels for part in taken) if taken else None
    mask = grid.with_array(whole.on_grid(whole.cropped) if whole else np.zeros(grid.shape, bool))
    if len(drawn) < 2:
        return Liver(mask)
    side = "reference" if is_reference else "prediction"
    note = f"The {side}'s liver is {labels_text(taken) if taken else 'empty'}"
    left_out = [part for part in drawn if part not in taken]
    return Liver(mask, (f"{note}, without {labels_text(left_out)}." if left_out else f"{note}.",))


def _grid_of(path: Path, other: Volume | None) -> Volume:
    check_exists(path)
    if is_image_file(path):
        image = open_image(path)
        return Volume(np.broadcast_to(False, image.shape[:3]), image.affine, image.source)
    if other is None:
        raise InputError(f"{path}: a DICOM mask can only be compared with an image file or a result's mask")
    return other


def _taken(
    drawn: Sequence[DrawnLabel], chosen: Sequence[int] | None, grid: Volume, is_reference: bool
) -> list[DrawnLabel]:
    # A prediction with one label is a plain mask, whatever its value; and in a picture that is usually white.
    if len(drawn) == 1 and (not is_reference or (grid.source.is_picture and chosen in (None, (1,)))):
        return list(drawn)
    if chosen:
        return [part for part in drawn if part.label in chosen]
    meanings = meanings_of(drawn)
    named = [p for p in drawn if is_liver(meanings[p.label].structure) or meanings[p.label].sense == "part"]
    unclear = [part for part in drawn if meanings[part.label].sense in ("unnamed", "unknown")]
    if all(meanings[part.label].is_lesion for part in named):
        if not (first := [part for part in unclear if part.label == 1]):
            return []
        named += first
    others = [part for part in unclear if part not in named]
    return sorted(named + _embedded(others, named, grid), key=lambda part: part.label)


def _embedded(others: Sequence[DrawnLabel], liver: Sequence[DrawnLabel], grid: Volume) -> list[DrawnLabel]:
    """Those that lie in the liver, as a tumour does; or that make it up together, as segments do."""
    if not 0 < len(others) < MOST_LABELS:
        return []
    parts = [union(part.voxels for part in liver), *(part.voxels for part in others)]
    contact, surface = contact_areas(parts, grid.spacing_mm)
    kept = np.ones(len(parts), bool)
    while (loose := kept[1:] & (contact[1:] @ kept < _LEAST_EMBEDDED * surface[1:])).any():
        kept[1:] &= ~loose
    _, component = connected_components((contact > 0) & np.outer(kept, kept), directed=False)
    return [part for part, its in zip(others, component[1:], strict=True) if its == component[0]]
