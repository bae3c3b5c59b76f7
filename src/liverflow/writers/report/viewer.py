"""What the page's script draws from: the voxels, the labels and the surface, within a size limit."""

from __future__ import annotations

import zlib
from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from liverflow.grid import bounding_box, crop
from liverflow.measurements.surface import surface_mesh
from liverflow.volume import Array
from liverflow.writers.report.pictures import data_url, jpeg, scaled
from liverflow.writers.report.view import View

MOST_VOXELS = 18_000_000
SHEET_PIXELS = 1_000_000  # well inside what a phone's canvas holds
SHEET_ROWS = 4096
SURFACE_STEP_MM = 3.0
SURFACE_MOST_STEPS = 100  # along the mask's longest side
SURFACE_MOST_VERTICES = 2**16
UNSURE_SLICES = 3
UNSURE_APART_MM = 15


@dataclass(frozen=True)
class UnsureSlice:
    number: int  # in the scan's own order
    area_cm2: float


def viewer_data(view: View, most_characters: int) -> dict[str, Any]:
    """JSON values for `viewer.js`. A scan too large or too noisy for the limit is shown coarser."""
    surfaces = _surfaces(view.thinned(MOST_VOXELS))
    room = most_characters - sum(len(surface["vertices"] + surface["faces"]) for surface in surfaces)
    most_voxels = MOST_VOXELS
    while True:
        shown = view.thinned(most_voxels)
        sheets, labels = _sheets(shown), _packed(shown.labels.T)
        size = sum(map(len, sheets)) + len(labels)
        if size <= room:
            break
        most_voxels = int(0.9 * shown.labels.size * room / size)
    low, high = view.signal_range
    return {
        "shape": shown.image.shape,
        "spacingMm": shown.image.spacing_mm.tolist(),
        "firstNumbers": [numbers.start for numbers in shown.numbers],
        "numberSteps": [numbers.step for numbers in shown.numbers],
        "sliceCounts": shown.slice_counts,
        "focus": shown.focus(),
        "white": (view.white - low) / (high - low),
        "colours": view.colours,
        "sheets": sheets,
        "labels": labels,
        "surfaces": surfaces,
    }


def unsure_slices(view: View, unsure_mm2: Array | None) -> list[UnsureSlice]:
    """The axial slices with the most doubt, worst first, and not next to each other."""
    if unsure_mm2 is None:
        return []
    areas_mm2 = np.asarray(unsure_mm2, float)[view.indices[2]]
    apart = int(UNSURE_APART_MM / view.image.spacing_mm[2])
    found: list[UnsureSlice] = []
    while len(found) < UNSURE_SLICES and areas_mm2.max() > 0:
        worst = int(areas_mm2.argmax())
        found.append(UnsureSlice(view.numbers[2][worst], areas_mm2[worst] / 100))
        areas_mm2[max(worst - apart, 0) : worst + apart + 1] = 0
    return found


def _sheets(view: View) -> list[str]:
    """The axial slices one below the other, as JPEGs of the signal's square root.

    The root keeps enough grey levels in a dark liver for the reader to narrow the window on it.
    """
    width, height, depth = view.image.shape
    slices = max(min(SHEET_PIXELS // (width * height), SHEET_ROWS // height), 1)
    sheets = []
    for start in range(0, depth, slices):
        roots = np.sqrt(scaled(view.image.array[:, :, start : start + slices], *view.signal_range))
        rows = (255 * roots + 0.5).astype(np.uint8).T.reshape(-1, width)
        sheets.append(data_url(jpeg(Image.fromarray(rows), 86)))
    return sheets


def _surfaces(view: View) -> list[dict[str, Any]]:
    """One mesh a label, in tenths of a millimetre around the liver's middle."""
    box = bounding_box(view.labels != 0)
    labels = crop(view.image.with_array(view.labels), box)
    if not labels.array.size:
        return []
    middle_mm = labels.affine[:3] @ [*np.subtract(labels.shape, 1) / 2, 1]
    step_mm = max(SURFACE_STEP_MM, float((labels.spacing_mm * labels.shape).max()) / SURFACE_MOST_STEPS)
    while True:
        meshes = {
            number: surface_mesh(labels.array == number, labels.affine, step_mm=step_mm)
            for number in range(1, view.label_count + 1)
        }
        if sum(len(vertices) for vertices, _ in meshes.values()) <= SURFACE_MOST_VERTICES:
            break
        step_mm *= 1.5
    return [
        {
            "colour": view.colours[number - 1] if view.label_count > 1 else "#c9765f",
            "vertices": _packed(np.rint(10 * (vertices - middle_mm)).astype("<i2")),
            "faces": _packed(faces.astype("<u2")),
        }
        for number, (vertices, faces) in meshes.items()
        if len(faces)
    ]


def _packed(array: Array) -> str:
    return b64encode(zlib.compress(array.tobytes(), 1)).decode()
