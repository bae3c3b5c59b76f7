"""Fine detail that two images of one patient share, and that the warp was not fitted to.

A warp can lay the outline of almost any liver on any other. It cannot make their vessels meet, nor the spine
and the muscles of the back, which stay on the table while the liver moves.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from liverflow.alignment.warp import Warp
from liverflow.imaging.grid import corners_mm, values_in
from liverflow.imaging.volume import Array, Volume

_AROUND = np.exp(2j * np.pi * np.arange(6) / 6)
_STENCIL_MM = np.concatenate([1.8 * _AROUND, 5j * _AROUND])  # two rings in the axial plane
_DEEP, _OUTSIDE = 0.995, 0.05  # in the smoothed mask: about 6 mm inside, and 4 mm outside
_DRAWN_IN_LIVER, _DRAWN_IN_BACK, _BACK_POINTS, _LEAST_POINTS = 50_000, 12_000, 2500, 300
_ASIDE_MM = 10.0
# The warp was fitted to the body wall beside the liver, so what matches after it counts for less.
_FITTED_BY_CHANCE = 0.04


def vessel_match(scan: Volume, liver: Volume, image: Volume, warp: Warp) -> float | None:
    """From 0 to 1, whether vessels are dark or bright. None where the images share too little liver."""
    points_mm = _drawn(*_shared_box(corners_mm(liver)[:3], image, warp), _DRAWN_IN_LIVER)
    points_mm = points_mm[:, values_in(liver, points_mm) > _DEEP]
    match = _correlation(_spots(scan, points_mm), _spots(image, warp.forward(points_mm)), np.tanh)
    return None if match is None else abs(match)


def back_match(scan: Volume, liver: Volume, image: Volume, warp: Warp) -> float | None:
    """How much better the edges behind the liver match in place than a little to either side.

    They may have stayed where they were, or have moved with the liver. None where the image shows none.
    """
    liver_mm, field_mm = corners_mm(liver)[:3], corners_mm(scan)[:3]
    low_mm, high_mm = _shared_box(liver_mm, image, Warp.shift())
    low_mm[:2], high_mm[:2] = field_mm[:2].min(axis=1), (field_mm[0].max(), liver_mm[1].mean())
    points_mm = _drawn(low_mm, high_mm, _DRAWN_IN_BACK)
    points_mm = points_mm[:, ~(values_in(liver, points_mm) > _OUTSIDE)]
    edges = _edges(scan, points_mm)
    strongest = np.argsort(-np.abs(edges))[:_BACK_POINTS]
    points_mm, edges = points_mm[:, strongest], edges[strongest]
    matches = []
    for places_mm, by_chance in ((points_mm, 0), (warp.forward(points_mm), _FITTED_BY_CHANCE)):
        in_place, left, right = (
            _correlation(edges, _edges(image, places_mm + np.array([[aside_mm], [0], [0]])), _direction)
            for aside_mm in (0, -_ASIDE_MM, _ASIDE_MM)
        )
        if in_place is not None and left is not None and right is not None:
            matches.append(in_place - (left + right) / 2 - by_chance)
    return max(matches, default=None)


def _shared_box(points_mm: Array, image: Volume, warp: Warp) -> tuple[Array, Array]:
    """The lowest and highest corner of the box around the points, cut down to the image's field."""
    field_mm = corners_mm(image)[:3] - warp.weights_mm[:, :1]
    half_voxel_mm = np.abs(image.affine[:3, :3]).sum(axis=1) / 2
    low_mm = np.maximum(points_mm.min(axis=1), field_mm.min(axis=1) - half_voxel_mm)
    high_mm = np.minimum(points_mm.max(axis=1), field_mm.max(axis=1) + half_voxel_mm)
    return low_mm, np.maximum(low_mm, high_mm)


def _drawn(low_mm: Array, high_mm: Array, count: int) -> Array:
    return np.asarray(
        low_mm[:, None] + (high_mm - low_mm)[:, None] * np.random.default_rng(0).random((3, count))
    )


def _rings(image: Volume, points_mm: Array) -> Array:
    """A row for each place of the stencil."""
    offsets_mm = np.array([_STENCIL_MM.real, _STENCIL_MM.imag, np.zeros(_STENCIL_MM.size)])
    places_mm = offsets_mm[:, :, None] + points_mm[:, None]
    return values_in(image, places_mm.reshape(3, -1)).reshape(places_mm.shape[1:])


def _spots(image: Volume, points_mm: Array) -> Array:
    """How much brighter each point is than the ring around it."""
    inner, outer = np.split(_rings(image, points_mm), 2)
    return np.asarray((inner - outer).mean(axis=0))


def _edges(image: Volume, points_mm: Array) -> Array:
    """The slope in the axial plane, as a complex number."""
    rings = _rings(image, points_mm)
    return np.asarray((_STENCIL_MM / np.abs(_STENCIL_MM) ** 2) @ (rings - rings[0]))


def _direction(edges: Array) -> Array:
    """Doubling the angle makes an edge the same whichever side is brighter."""
    return np.asarray(edges**2 / (np.abs(edges) ** 2 + 0.1))


def _correlation(first: Array, second: Array, limited: Callable[[Array], Array]) -> float | None:
    """`limited` keeps a few strong points from deciding. It gets values in units of three typical ones."""
    known = np.isfinite(first) & np.isfinite(second)
    if np.count_nonzero(first[known] * second[known]) < max(_LEAST_POINTS, known.sum() / 2):
        return None  # an image that is flat there shows no detail
    centred = []
    for values in (first[known], second[known]):
        values = limited(values / (3 * np.median(np.abs(values[values != 0]))))
        centred.append(values - values.mean())
    return float(np.vdot(*centred).real / (np.linalg.norm(centred[0]) * np.linalg.norm(centred[1]) + 1e-9))
