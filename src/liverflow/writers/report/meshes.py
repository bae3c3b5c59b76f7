"""The surfaces that `surface.js` draws."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.grid import crop
from liverflow.imaging.volume import Array, Mask
from liverflow.measurements.surface import surface_mesh
from liverflow.writers.report.outlines import REMOVED, packed
from liverflow.writers.report.view import View

STEP_MM = 3.0
VOXEL_MM = 2.0  # of finer ones, every second or third says as much at that step
MOST_STEPS = 100  # along the longest side
MOST_VERTICES = 2**16
LIVER_COLOUR = "#c9765f"
COVERING_SHARE = 0.8  # parts that fill this much of the liver are drawn in its place
SET_OFF_MM = 28


@dataclass(frozen=True)
class _Piece:
    layer: str
    colour: str
    voxels: Mask
    inside: bool = False  # seen through the others
    removed: bool = False


def surfaces(view: View) -> list[dict[str, Any]]:
    """In tenths of a millimetre around their middle. The part that an operation removes is set off."""
    steps = np.maximum(VOXEL_MM // view.image.spacing_mm, 1).astype(int)
    view = view.sliced(tuple(slice(None, None, step) for step in steps))
    box = view.organs_box
    image, layers = crop(view.image, box), {name: layer.within(box) for name, layer in view.layers.items()}
    if not image.array.size:
        return []
    pieces = [piece for piece in _pieces(view, layers) if piece.voxels.any()]
    step_mm = max(STEP_MM, float((image.spacing_mm * image.shape).max()) / MOST_STEPS)
    while True:
        meshes = [surface_mesh(piece.voxels, image.affine, step_mm=step_mm) for piece in pieces]
        if sum(len(vertices) for vertices, _ in meshes) <= MOST_VERTICES:
            break
        step_mm *= 1.5
    middle_mm = image.position_mm(np.subtract(image.shape, 1) / 2)
    away_mm = _away_mm(layers, image.affine)
    covering = sorted(
        {p.layer for p in pieces if not p.inside} - {o.layer for o in view.outlines if o.style == "line"}
    )
    return [
        {
            "layer": piece.layer,
            "colour": piece.colour,
            "inside": piece.inside,
            "removed": piece.removed,
            "hiddenBy": covering if piece.layer == "liver" else [],
            "vertices": packed(np.rint(10 * (vertices - middle_mm + piece.removed * away_mm)).astype("<i2")),
            "faces": packed(faces.astype("<u2")),
        }
        for piece, (vertices, faces) in zip(pieces, meshes, strict=True)
        if len(faces)
    ]


def _pieces(view: View, layers: dict[str, Array]) -> Iterator[_Piece]:
    liver = layers["liver"] != 0
    is_cut = REMOVED.name in layers
    removed = layers[REMOVED.name] != 0 if is_cut else np.zeros_like(liver)
    least = COVERING_SHARE * np.count_nonzero(liver)
    filled = (outline.layer for outline in view.outlines if outline.style == "filled")
    cover = next((name for name in filled if np.count_nonzero(layers[name]) >= least), None)
    for outline in view.outlines:
        voxels = layers[outline.layer] == outline.values[0]
        if outline.style == "line":
            yield _Piece(outline.layer, LIVER_COLOUR if outline.layer == "liver" else outline.colour, voxels)
        elif outline.style == "filled":
            parts = {False: voxels & ~removed, True: voxels & removed} if is_cut else {False: voxels}
            for goes, part in parts.items():
                yield _Piece(outline.layer, outline.colour, part, outline.layer != cover, goes)
        elif cover is None:
            yield _Piece(outline.layer, STRUCTURES["remnant"].colour, liver & ~removed)
            yield _Piece(outline.layer, REMOVED.colour, removed, removed=True)


def _away_mm(layers: dict[str, Array], affine: Array) -> Array:
    """From the liver's centre towards the removed part's."""
    if REMOVED.name not in layers or not layers[REMOVED.name].any():
        return np.zeros(3)
    liver, removed = (np.mean(np.nonzero(layers[name]), axis=1) for name in ("liver", REMOVED.name))
    direction = affine[:3, :3] @ (removed - liver)
    return np.asarray(SET_OFF_MM * direction / (np.linalg.norm(direction) or 1))
