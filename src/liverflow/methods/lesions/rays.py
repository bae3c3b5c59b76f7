"""Outlining the lesion around a point, with no model.

Rays leave the lesion's middle in all directions. Each ends where the signal turns from the lesion's to that
of the liver around it, and neighbouring rays must roughly agree, so the outline cannot leak along a vessel.
The middle and the two signals are then taken from that outline, and the rays are cast again. This starts
from balls of several sizes, and the outline with the clearest edge wins.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Array, Mask, Volume

_RAYS = 200
_RADII_MM = np.geomspace(1.5, 130, 90, dtype=np.float32)
_FIRST_RADII_MM = (4, 7, 12, 20, 35, 55)
_RECENTRINGS = 2
_LEAST_RADIUS_MM = 2.5
_CAPSULE_MM = 3.0
_EDGE_LIKENESS = 0.37  # the edge's signal, from 0 for the liver's to 1 for the lesion's
_STIFFNESS = 0.6
_STEP_WEIGHT = 0.6  # of a sharp edge, against the likeness of all that it encloses
_SLOPE_RESTRAINT = 0.04
_SIZE_PREFERENCE = 0.25  # a power of the radius; else a nodule within a mass would win
_MAP_CELLS = 48  # from pole to pole, in the map that gives any direction its radius


@cache
def _directions() -> Array:
    height = (2 * np.arange(_RAYS) + 1) / _RAYS - 1
    angle, width = np.arange(_RAYS) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - height**2)
    return np.stack([width * np.cos(angle), width * np.sin(angle), height], axis=1)


def _blend(directions: Array, radians: float) -> Array:
    """The matrix that gives each direction the mean of the rays near it."""
    weights = np.exp((directions @ _directions().T - 1) / radians**2, dtype=np.float32)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


@cache
def _step_kernel() -> Array:
    """The matrix that gives, at each radius, the signal just inside it less that just outside."""
    beyond_mm = _RADII_MM[:, None] - _RADII_MM
    weights = np.exp(-((beyond_mm / (2 + 0.05 * _RADII_MM)) ** 2)) * np.gradient(_RADII_MM)[:, None]
    inner, outer = weights * (beyond_mm <= 0), weights * (beyond_mm > 0)
    return np.asarray(inner / inner.sum(axis=0) - outer / (outer.sum(axis=0) + 1e-9))


@dataclass(frozen=True)
class _Rays:
    """The samples along every ray from one place, indexed [ray, radius]."""

    middle: Array  # the scan's indices
    grey: Array
    in_liver: Mask
    in_tissue: Mask  # clear of the capsule, where fat and lung darken the liver

    @classmethod
    def cast(cls, scan: Volume, liver: Mask, middle: Array) -> _Rays:
        offsets = _directions()[:, None] * _RADII_MM[:, None] / scan.spacing_mm
        indices = np.moveaxis(offsets + middle, 2, 0)
        grey = ndimage.map_coordinates(scan.array, indices, np.float32, order=1, mode="nearest")
        in_liver = ndimage.map_coordinates(liver.view(np.uint8), indices, order=0, mode="grid-constant") > 0
        further = np.searchsorted(_RADII_MM, _RADII_MM + _CAPSULE_MM).clip(max=len(_RADII_MM) - 1)
        return cls(middle, grey, in_liver, in_liver & in_liver[:, further])

    def against_liver(self, radii_mm: Array) -> Array:
        """The samples less the liver around this outline, whose signal may slope, as it does near a coil."""
        size_mm, beyond_mm = float(radii_mm.mean()), _RADII_MM - radii_mm[:, None]
        around = self.in_tissue & (beyond_mm > 2 + 0.1 * size_mm) & (beyond_mm < 8 + 0.5 * size_mm)
        if not around.any():
            return np.zeros_like(self.grey)
        reach = np.minimum(_RADII_MM / (1.5 * size_mm + 8), 1)
        places = _directions()[:, None] * reach[:, None]
        grey = self.grey - np.median(self.grey[around])
        terms, values = np.insert(places[around], 3, 1, axis=1), grey[around]
        plane = np.zeros(4)
        for _ in range(4):  # weights that leave out vessels and other lesions
            misfit = values - terms @ plane
            weighted = terms.T / (1 + (misfit / (2 * np.median(np.abs(misfit)) + 1e-30)) ** 2)
            restraint = _SLOPE_RESTRAINT * weighted[3].sum() * np.diag([1, 1, 1, 0])
            plane = np.linalg.solve(weighted @ terms + restraint, weighted @ values)
        return np.asarray(grey - places @ plane[:3] - plane[3], np.float32)

    def edges_mm(self, radii_mm: Array) -> Array:
        """Better radii than these."""
        size_mm, depth = float(radii_mm.mean()), _RADII_MM / radii_mm[:, None]
        grey = self.against_liver(radii_mm)
        inside = grey[self.in_liver & (depth > 0.3) & (depth < 0.8)]
        if not inside.size or not (contrast := np.median(inside)):
            return radii_mm
        votes = (grey / contrast - _EDGE_LIKENESS).clip(-1, 1)
        votes = np.where(self.in_tissue, votes, np.where(self.in_liver, np.minimum(votes, 0.15), -0.2))
        agreement = 0.25 * (10 / size_mm) ** 0.25
        scores = np.cumsum(votes * np.gradient(_RADII_MM), axis=1) / size_mm
        steps = (grey @ _step_kernel() / contrast).clip(-2, 2) * self.in_tissue
        scores = _blend(_directions(), agreement) @ (scores + _STEP_WEIGHT * steps)
        logs, chosen, broad = np.log(_RADII_MM), np.log(radii_mm), _blend(_directions(), 0.6)
        for _ in range(3):
            chosen = logs[(scores - _STIFFNESS * (logs - (broad @ chosen)[:, None]) ** 2).argmax(axis=1)]
        half_step = (logs[1] - logs[0]) / 2
        return np.asarray(
            np.exp(_blend(_directions(), 0.6 * agreement) @ chosen + half_step).clip(_LEAST_RADIUS_MM)
        )

    def clarity(self, radii_mm: Array) -> float:
        """How alike the step at the edge is all round, where there is liver beyond it."""
        beyond_mm, width_mm = _RADII_MM - radii_mm[:, None], 3 + 0.2 * radii_mm.mean()
        inner = self.in_liver & (beyond_mm < 0) & (beyond_mm > -width_mm)
        outer = self.in_tissue & (beyond_mm > 0) & (beyond_mm < width_mm)
        seen = inner.any(axis=1) & outer.any(axis=1)
        if not seen.any():
            return 0.0
        grey = self.against_liver(radii_mm)[seen]
        steps = grey.mean(axis=1, where=inner[seen]) - grey.mean(axis=1, where=outer[seen])
        step = abs(float(steps.mean()))
        return float(step / (steps.std() + 0.3 * step + 1e-30) * np.sqrt(seen.mean()))


def outline_by_rays(scan: Volume, liver: Mask, voxel: Array) -> tuple[Box, Mask]:
    """A box of the scan and the lesion in it. `liver` lies on the scan's grid, and bounds the outline."""
    from_click = _Rays.cast(scan, liver, np.asarray(voxel, float))

    def merit(outline: tuple[_Rays, Array]) -> tuple[bool, float]:
        """An outline that has wandered off the click comes last."""
        rays, radii_mm = outline
        click_mm = (voxel - rays.middle) * scan.spacing_mm
        holds_click = np.linalg.norm(click_mm) <= radii_mm[(_directions() @ click_mm).argmax()]
        return bool(holds_click), rays.clarity(radii_mm) * radii_mm.mean() ** _SIZE_PREFERENCE

    rays, radii_mm = max((_settled(scan, liver, from_click, each) for each in _FIRST_RADII_MM), key=merit)
    box, inside = _voxels(scan, rays.middle, radii_mm)
    return box, inside & liver[box]


def _settled(scan: Volume, liver: Mask, rays: _Rays, radius_mm: float) -> tuple[_Rays, Array]:
    radii_mm = rays.edges_mm(np.full(_RAYS, float(radius_mm)))
    for _ in range(_RECENTRINGS):
        ends_mm = _directions() * radii_mm[:, None]
        shift_mm = 0.75 * np.average(ends_mm, axis=0, weights=radii_mm**3)  # to the centre of mass
        rays = _Rays.cast(scan, liver, rays.middle + shift_mm / scan.spacing_mm)
        lengths_mm = np.linalg.norm(ends_mm - shift_mm, axis=1)
        nearest = (_directions() @ (ends_mm - shift_mm).T / lengths_mm).argmax(axis=1)
        radii_mm = rays.edges_mm(lengths_mm[nearest])
    return rays, radii_mm


def _voxels(scan: Volume, middle: Array, radii_mm: Array) -> tuple[Box, Mask]:
    polar, azimuth = np.pi * (np.indices((_MAP_CELLS, 2 * _MAP_CELLS)) + 0.5) / _MAP_CELLS
    cells = np.stack([-np.sin(polar) * np.cos(azimuth), -np.sin(polar) * np.sin(azimuth), np.cos(polar)], 2)
    map_mm = _blend(cells, 0.12) @ radii_mm

    ends = _directions() * 1.05 * radii_mm[:, None] / scan.spacing_mm + middle
    low, high = np.clip([ends.min(axis=0), ends.max(axis=0) + 2], 0, scan.shape).astype(int)
    box = tuple(map(slice, low.tolist(), high.tolist()))
    x, y, z = (
        ((indices - at) * step_mm).astype(np.float32)
        for indices, at, step_mm in zip(np.ogrid[box], middle, scan.spacing_mm, strict=True)
    )
    across, cells_a_radian = np.hypot(x, y), _MAP_CELLS / np.pi - 1e-4
    rows = (np.arctan2(across, z) * cells_a_radian).astype(np.int16)
    columns = ((np.arctan2(y, x) + np.pi) * cells_a_radian).astype(np.int16)
    return box, np.hypot(across, z) <= map_mm[rows, columns]
