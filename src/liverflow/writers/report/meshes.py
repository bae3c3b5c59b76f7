"""The surfaces that `surface.js` draws."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from liverflow.imaging.grid import crop
from liverflow.imaging.volume import Array, Volume
from liverflow.measurements.surface import surface_mesh
from liverflow.writers.report.outlines import REMOVED, Outline, packed
from liverflow.writers.report.view import View

STEP_MM = 3.0
VOXEL_MM = 2.0  # of finer ones, every second or third says as much at that step
MOST_STEPS = 100  # along the longest side
LESION_STEPS = 6  # across a small lesion, which a coarser step would lose
MOST_VERTICES = 2**16
LIVER_COLOUR = "#c9765f"
# A layer that fills this much of the liver divides its surface. A smaller one lies inside it.
DIVIDING_SHARE = 0.15
LEAST_REST_SHARE = 0.02


@dataclass(frozen=True)
class _Piece:
    kind: Literal["organ", "part", "inside"]  # as `scripts/types.d.ts` explains them
    layer: str
    colour: str
    mask: Volume
    value: int = 1  # in its layer
    label: str | None = None
    removed: bool = False  # by the planned operation
    fineness: float = 1.0  # its share of the usual step


def surfaces(view: View) -> list[dict[str, Any]]:
    """In tenths of a millimetre around their middle."""
    steps = np.maximum(VOXEL_MM // view.image.spacing_mm, 1).astype(int)
    view = view.sliced(tuple(slice(None, None, step) for step in steps))
    box = view.organs_box
    image, layers = crop(view.image, box), {name: layer.within(box) for name, layer in view.layers.items()}
    if not image.array.size:
        return []
    pieces = [piece for piece in (*_pieces(view, image, layers), *_lesions(view)) if piece.mask.array.any()]
    step_mm = max(STEP_MM, float((image.spacing_mm * image.shape).max()) / MOST_STEPS)
    while True:
        meshes = [surface_mesh(p.mask.array, p.mask.affine, step_mm=step_mm * p.fineness) for p in pieces]
        if sum(len(vertices) for vertices, _ in meshes) <= MOST_VERTICES:
            break
        step_mm *= 1.5
    middle_mm = image.position_mm(np.subtract(image.shape, 1) / 2)
    return [
        {
            **{
                name: getattr(piece, name)
                for name in ("kind", "layer", "colour", "value", "label", "removed")
            },
            "vertices": packed(np.rint(10 * (vertices - middle_mm)).astype("<i2")),
            "faces": packed(faces.astype("<u2")),
        }
        for piece, (vertices, faces) in zip(pieces, meshes, strict=True)
        if len(faces)
    ]


def _pieces(view: View, image: Volume, layers: dict[str, Array]) -> Iterator[_Piece]:
    liver = layers["liver"] != 0
    removed = layers[REMOVED.name] != 0 if REMOVED.name in layers else None
    filled = list(dict.fromkeys(outline.layer for outline in view.outlines if outline.style == "filled"))
    filled.sort(key=lambda name: name != "segments")
    liver_count = np.count_nonzero(liver)
    large = [name for name in filled if np.count_nonzero(layers[name]) >= DIVIDING_SHARE * liver_count]
    cover = large[0] if large else None

    def parts(outline: Outline, voxels: Array) -> Iterator[_Piece]:
        value, label = outline.values[0], outline.label
        sides = {False: voxels} if removed is None else {False: voxels & ~removed, True: voxels & removed}
        for goes, side in sides.items():
            yield _Piece("part", outline.layer, outline.colour, image.with_array(side), value, label, goes)

    for outline in view.outlines:
        voxels = layers[outline.layer] == outline.values[0]
        if outline.style == "line":
            colour = LIVER_COLOUR if outline.layer == "liver" else outline.colour
            yield _Piece("organ", outline.layer, colour, image.with_array(voxels))
        elif outline.style == "removed":
            yield from parts(outline, liver) if cover is None else ()
        elif outline.layer == cover:
            yield from parts(outline, voxels)
        elif outline.layer not in large and (outline.style == "filled" or not view.lesions):
            yield _Piece(
                "inside", outline.layer, outline.colour, image.with_array(voxels), label=outline.label
            )
    if cover and np.count_nonzero(rest := liver & (layers[cover] == 0)) >= LEAST_REST_SHARE * liver_count:
        yield from parts(Outline("rest", "Liver", LIVER_COLOUR, cover, (0,), "filled"), rest)


def _lesions(view: View) -> Iterator[_Piece]:
    for lesion in view.lesions:
        width_mm = (1000 * lesion.region.voxel_count * lesion.mask.voxel_ml) ** (1 / 3)
        fineness = min(width_mm / LESION_STEPS / STEP_MM, 1)
        outline = lesion.outline
        yield _Piece(
            "inside", outline.layer, outline.colour, lesion.mask, label=lesion.label, fineness=fineness
        )
