"""Whether a user's mask is the whole liver and no more, judged against the network's.

A user corrects what the network got wrong, so a difference is no fault. Only those count that no correction
gives: a lobe left out, an organ joined on, or another outline altogether.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from liverflow.checks.plausibility import implausibilities
from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region, paint

if TYPE_CHECKING:
    from liverflow.results.result import Result

_STEP_MM = 4.5  # the masks are compared on voxels of about this size
_CUBE = np.ones((3, 3, 3), bool)  # a difference that holds it is a piece, and not a shifted border
_LESION = 2
_LEAST_EXTENT_MM = 75
_LEAST_CORRECTION = 0.01
# Shares of the network's mask: where it passed its own checks, and where it did not.
_MOST_PIECES_LEFT_OUT = (0.10, 0.20)
_MOST_BORDER = (0.30, 0.45)
_MOST_ADDED = (1.0, 3.0)
# A tumour grows out of the liver on a broad base, of 0.3 of its surface or more. A kidney touches it with
# under 0.2, and so may a small or a named tumour, or a left lobe that the network lost.
_LEAST_BASE, _LEAST_NARROW_BASE = 0.2, 0.05
_LEAST_ORGAN_ML, _LEAST_KIDNEY_ML = 40, 90


def outline_doubts(result: Result, network: Region) -> Iterator[Finding]:
    """`network` is the judged liver that the network found in the same scan."""
    scan, liver = result.scan, result.liver
    whole = "cut_off" not in _codes(liver)
    yield from implausibilities(scan, result.mask, whole=whole)
    if whole and (scan.spacing_mm * liver.cropped.shape).min() < _LEAST_EXTENT_MM:
        yield Finding(
            "too_thin", f"The mask is under {_LEAST_EXTENT_MM} mm thick: it may be a slab of the liver."
        )
    if network.status == "partial" and whole and not _reaches_cut(liver, network):
        yield Finding(
            "stops_short", "The liver seems to go on beyond the field of view, and the mask does not."
        )
    if not network.voxel_count:
        yield Finding(
            "unconfirmed", "The network finds no liver in this scan, so it cannot confirm the mask."
        )
        return
    yield from (finding for finding in network.findings if finding.code == "header_contradicts_anatomy")
    numbered = [
        (1, liver),
        *((_LESION, region) for region in result.found if region.structure.role == "lesion"),
    ]
    yield from _differences(
        *_coarse(paint(numbered, scan.shape), network), doubted=network.status == "doubtful"
    )


def _codes(region: Region) -> set[str]:
    return {finding.code for finding in region.findings}


def _reaches_cut(liver: Region, network: Region) -> bool:
    """Whether the mask runs as far as the place where the scan cuts the network's liver."""
    places = [each.position_mm for each in network.findings if each.code == "cut_off" and each.position_mm]
    voxels = [np.rint(np.linalg.solve(liver.labels.affine, [*place, 1])[:3]) for place in places]
    sides = [pair for voxel in voxels for pair in zip(liver.box, voxel, strict=True)]
    return "touches_edge" in _codes(liver) and all(side.start <= index < side.stop for side, index in sides)


def _differences(labels: Array, theirs: Mask, grid: Volume, *, doubted: bool) -> Iterator[Finding]:
    def share(part: Mask) -> float:
        return float(part.sum() / max(theirs.sum(), 1))

    ours, lesion = labels > 0, labels == _LESION
    common, left_out, added = ours & theirs, theirs & ~ours, ours & ~theirs
    if common.sum() <= 0.1 * min(ours.sum(), theirs.sum()):
        yield Finding("misplaced", "The mask does not lie on the liver, so it may be of another organ.")
        return
    if doubted and share(left_out | added) < _LEAST_CORRECTION:
        yield Finding("uncorrected", "The mask is the network's own, unchanged, and that failed its checks.")
    if share(left_out) > _MOST_BORDER[doubted] or share(_pieces(left_out)) > _MOST_PIECES_LEFT_OUT[doubted]:
        message = f"The mask leaves out {100 * share(left_out):.0f} % of the liver that the network sees."
        yield Finding("part_left_out", message, _deepest_mm(left_out, grid))
    pieces = _pieces(added)
    if share(added & ~lesion) > _MOST_ADDED[doubted] or share(added & ~pieces) > _MOST_BORDER[doubted]:
        yield Finding(
            "too_large", f"The mask adds {100 * share(added):.0f} % to the liver that the network sees."
        )
    numbered, _ = ndimage.label(pieces)
    volumes_ml = np.bincount(numbered.ravel())[1:] * grid.voxel_ml
    for index in np.flatnonzero(volumes_ml >= _LEAST_ORGAN_ML):
        piece = numbered == index + 1
        in_front = _centre_mm(piece, grid)[1] > _centre_mm(common, grid)[1]
        narrow = volumes_ml[index] < _LEAST_KIDNEY_ML or (doubted and in_front) or lesion[piece].mean() > 0.5
        if _base_share(piece, common, grid) < (_LEAST_NARROW_BASE if narrow else _LEAST_BASE):
            message = (
                f"About {round(volumes_ml[index], -1):.0f} mL of the mask hardly touch the liver: "
                "it may hold a kidney, the spleen or another organ."
            )
            yield Finding("other_organ", message, _deepest_mm(piece, grid))


def _base_share(piece: Mask, liver: Mask, grid: Volume) -> float:
    """How much of the piece's surface faces the liver."""
    base = surface = 0.0
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        for step in (-1, 1):
            beside = np.roll(piece, step, axis) & ~piece
            surface += np.count_nonzero(beside) / spacing_mm
            base += np.count_nonzero(beside & liver) / spacing_mm
    return base / surface


def _coarse(labels: Array, network: Region) -> tuple[Array, Mask, Volume]:
    """Both masks on every few voxels of the box around them, with an empty rim; and that grid."""
    other, affine = network.mask, network.labels.affine
    steps = np.maximum(np.rint(_STEP_MM / np.linalg.norm(affine[:3, :3], axis=0)), 1).astype(int)
    box = tuple(
        slice(side.start, side.stop, step)
        for side, step in zip(bounding_box((labels > 0) | other), steps, strict=True)
    )
    to_scan = np.diag([*steps, 1.0])
    to_scan[:3, 3] = [side.start - side.step for side in box]
    ours = np.pad(labels[box], 1)
    return ours, np.pad(other[box], 1), Volume(ours, affine @ to_scan)


def _pieces(difference: Mask) -> Mask:
    cores = ndimage.binary_erosion(difference, _CUBE)
    return np.asarray(ndimage.binary_dilation(cores, _CUBE, iterations=2, mask=difference))


def _centre_mm(part: Mask, grid: Volume) -> tuple[float, float, float]:
    return grid.position_mm(ndimage.center_of_mass(part))


def _deepest_mm(part: Mask, grid: Volume) -> tuple[float, float, float]:
    depth_mm = ndimage.distance_transform_edt(part, grid.spacing_mm)
    return grid.position_mm(np.unravel_index(depth_mm.argmax(), part.shape))
