"""What `viewer.js` draws from. In a report it must stay within a size limit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from PIL import Image

from liverflow.imaging.grid import corners_mm
from liverflow.imaging.volume import Array
from liverflow.system.cores import usable_cores
from liverflow.system.threads import in_parallel
from liverflow.writers.report.lesions import LesionMark
from liverflow.writers.report.meshes import surfaces
from liverflow.writers.report.outlines import whole_patches
from liverflow.writers.report.pictures import data_url, jpeg, scaled
from liverflow.writers.report.view import View

MOST_VOXELS = 18_000_000
QUALITIES = (86, 78, 70)  # of JPEG; even the last loses less than thinning the scan would
LEAST_ROOM = 900_000  # characters for the scan, however much else the page holds
PROBED_SLICES = 4
SHEET_PIXELS = 1_000_000  # well inside what a phone's canvas holds
SHEET_ROWS = 4096
UNSURE_SLICES = 3
UNSURE_APART_MM = 15


@dataclass(frozen=True)
class UnsureSlice:
    name: str
    area_cm2: float
    position_mm: list[float]


def scene(view: View) -> dict[str, Any]:
    """JSON values: the grid, the first view, and the regions with their labels."""
    low, high = view.signal_range
    return {
        "shape": view.image.shape,
        "spacingMm": view.image.spacing_mm.tolist(),
        "affine": view.image.affine.ravel("F").tolist(),
        "slices": [_slices(view, axis) for axis in range(3)],
        "mainAxis": view.main_axis,
        "focus": view.focus,
        "white": (view.white - low) / (high - low),
        "regions": [asdict(outline) for outline in view.outlines],
        "patches": whole_patches(view.layers),
        "lesions": lesion_scenes(view),
    }


def _slices(view: View, axis: int) -> dict[str, Any]:
    """Numbers that do not run from 1 to the count, as those of one echo among two, have no total."""
    names = view.names[axis]
    is_counted = sorted(name.number for name in names) == list(range(1, len(names) + 1))
    return {
        "names": [str(names[index]) for index in view.indices[axis]],
        "rising": names[0] <= names[-1],
        "total": len(names) if is_counted else None,
    }


def lesion_scenes(view: View) -> list[dict[str, Any]]:
    return [_lesion(view, lesion) for lesion in view.lesions]


def _lesion(view: View, lesion: LesionMark) -> dict[str, Any]:
    corners = np.array([view.place_of(corner[:3]) for corner in corners_mm(lesion.mask).T]).round(1)
    return {
        "text": lesion.label,
        "colour": lesion.outline.colour,
        "layer": lesion.outline.layer,
        "first": corners.min(axis=0).tolist(),
        "last": corners.max(axis=0).tolist(),
        "diameter": [np.round(view.place_of(end), 1).tolist() for end in lesion.figures.diameter_ends_mm],
    }


def greys(view: View, levels: slice) -> Array:
    """Axial slices in 8 bits, as the signal's square root, with the first axis fastest.

    The root keeps enough grey levels in a dark liver for the reader to narrow the window on it.
    """
    slices = view.image.array[:, :, levels].T
    dtype, shown = slices.dtype, np.empty(slices.shape, np.uint8)
    # Whole numbers of 16 bits, as most scans hold, are looked up in half the time.
    is_short = dtype.kind in "iu" and dtype.itemsize == 2
    table = _roots(np.arange(2**16, dtype=np.uint16).view(dtype), view) if is_short else None
    for grey, plane in zip(shown, slices, strict=True):  # one at a time, which stays in the cache
        grey[...] = _roots(plane, view) if table is None else table.take(plane.view(np.uint16), mode="wrap")
    return shown


def _roots(signal: Array, view: View) -> Array:
    return np.asarray(255 * np.sqrt(scaled(signal, *view.signal_range)) + 0.5, np.uint8)


def viewer_data(
    view: View, focus_mm: Sequence[float], most_characters: int
) -> tuple[dict[str, Any], list[str]]:
    """The scene with its surfaces, and its voxels. A scan that would pass the limit is shown coarser."""
    meshes = surfaces(view)
    room = max(most_characters - sum(len(mesh["vertices"] + mesh["faces"]) for mesh in meshes), LEAST_ROOM)
    most_voxels = MOST_VOXELS
    while True:
        shown = view.thinned(most_voxels)
        data = {**scene(shown), "focus": shown.voxel_at(focus_mm), "surfaces": meshes}
        labels_size = sum(len(patch["values"]) for patch in data["patches"])
        for quality in QUALITIES:
            size = labels_size + _foreseen_size(shown, quality)
            if size <= room:
                sheets = sheets_of(shown, quality)
                size = labels_size + sum(map(len, sheets))
                if size <= room:
                    return data, sheets
        most_voxels = int(0.9 * shown.image.array.size * room / size)


def unsure_slices(view: View, unsure_mm2: Array | None) -> list[UnsureSlice]:
    """The axial slices with the most doubt, worst first, and not next to each other."""
    if unsure_mm2 is None:
        return []
    areas_mm2 = np.asarray(unsure_mm2, float)[view.indices[2]]
    apart = int(UNSURE_APART_MM / view.image.spacing_mm[2])
    found: list[UnsureSlice] = []
    while len(found) < UNSURE_SLICES and areas_mm2.max() > 0:
        worst = int(areas_mm2.argmax())
        position_mm = view.image.position_mm([*view.focus[:2], worst])
        found.append(UnsureSlice(view.slice_name(2, worst), areas_mm2[worst] / 100, list(position_mm)))
        areas_mm2[max(worst - apart, 0) : worst + apart + 1] = 0
    return found


def _foreseen_size(view: View, quality: int) -> int:
    """From a few slices, so that the whole scan is seldom encoded twice."""
    depth = view.image.shape[2]
    step = max(depth // PROBED_SLICES, 1)
    probe = greys(view, slice(step // 2, None, step))
    return len(_sheet(probe, quality)) * depth // len(probe)


def _sheet(slices: Array, quality: int) -> str:
    return data_url(jpeg(Image.fromarray(slices.reshape(-1, slices.shape[2])), quality))


def sheets_of(view: View, quality: int) -> list[str]:
    """The axial slices one below the other, as JPEGs."""
    width, height, depth = view.image.shape
    slices = max(min(SHEET_PIXELS // (width * height), SHEET_ROWS // height), 1)
    levels = [slice(start, start + slices) for start in range(0, depth, slices)]
    return in_parallel(lambda each: _sheet(greys(view, each), quality), levels, usable_cores())
