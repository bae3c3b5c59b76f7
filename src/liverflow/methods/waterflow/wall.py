"""The body wall, in which no liver lies, found along rays from the middle of the trunk.

The wall is made of layers that run along the skin. The fat ends at the first edge below the skin, and the
muscles and ribs at the last edge of the next few centimetres. That holds in any contrast, also where the fat
has the liver's own grey level.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Array, Volume

RAYS = 72
STEP_MM = 2.5
REACH_MM = 300
LEAST_RADIUS_MM = 70  # a lung within this is not taken for the air outside
PLAIN_TISSUE = 0.35  # of the typical signal; no ghost is this bright
SKIN_MM = 7.5  # the skin and its blurred edge
THICKEST_FAT_MM = 65
THICKEST_MUSCLE_MM = 30
EDGE_STEPS = 3  # an edge is a change of the log grey level over so many steps
FAT_EDGE = 0.2
FAINT_FAT_EDGE = 0.6  # this share of a ray's strongest edge counts too
MUSCLE_EDGE = 0.09  # less, as it must hold over more rays and slices
DOUBT_MM = 12  # how far a surface may lie too deep
CHANCE_IN_MUSCLE = 0.3  # a thin sheet of liver can pass for a layer


@dataclass(frozen=True, eq=False)
class Wall:
    """Depths along the rays, on the image's grid. They are negative on the side of the skin."""

    below_fat_mm: Array
    below_muscle_mm: Array

    @classmethod
    def absent(cls, shape: tuple[int, ...]) -> Wall:
        far_mm = np.full(shape, REACH_MM, np.float32)
        return cls(far_mm, far_mm)

    def within(self, box: Box) -> Wall:
        return Wall(self.below_fat_mm[box].copy(), self.below_muscle_mm[box].copy())

    @property
    def inside(self) -> Array:
        """How freely the liver may lie at each voxel: 0 in the fat, and 1 within the whole wall."""
        fat, muscle = (1 + depth_mm / DOUBT_MM for depth_mm in (self.below_fat_mm, self.below_muscle_mm))
        return np.asarray(np.clip(fat, 0, 1) * np.clip(muscle, CHANCE_IN_MUSCLE, 1))


def find_wall(image: Volume) -> Wall:
    """`image` is on the working grid."""
    pixel_mm, _, slice_mm = image.spacing_mm
    coarse = image.array[::2, ::2]
    tissue = coarse > coarse.mean()
    if not tissue.any():
        return Wall.absent(image.shape)
    centre = 2 * np.argwhere(tissue).mean(axis=0)[:2]
    typical = float(np.median(coarse[tissue]))
    air = _air_level(coarse, typical)
    profiles = _along_rays(image.array, centre, pixel_mm)
    skin = _among_neighbours(_skin(profiles, air, typical), 7, slice_mm)
    greys = np.log(profiles + np.float32(air))
    fat = skin - _among_neighbours(_fat_thickness(greys, skin), 9, slice_mm)
    muscle = fat - _among_neighbours(_muscle_thickness(greys, fat), 9, slice_mm)
    return Wall(*(_depth_below(surface, image, centre) for surface in (fat, muscle)))


def _air_level(coarse: Array, typical: float) -> float:
    """Above the background's noise, and below suppressed fat."""
    background = np.percentile(coarse[coarse > 0], 20)
    return float(np.clip(1.8 * background, 0.08 * typical, 0.25 * typical))


def _along_rays(array: Array, centre: Array, pixel_mm: float) -> Array:
    """The signal by ray, step and slice; zero beyond the field of view."""
    angles = 2 * np.pi * np.arange(RAYS) / RAYS
    radii = np.arange(0, REACH_MM, STEP_MM) / pixel_mm
    x = np.rint(centre[0] + np.outer(np.cos(angles), radii)).astype(int)
    y = np.rint(centre[1] + np.outer(np.sin(angles), radii)).astype(int)
    in_field = (x >= 0) & (x < array.shape[0]) & (y >= 0) & (y < array.shape[1])
    smooth = ndimage.uniform_filter(array, 3, axes=(0, 1))
    return np.asarray(smooth[x * in_field, y * in_field] * in_field[..., None])


def _skin(profiles: Array, air: float, typical: float) -> Array:
    """By ray and slice: the last step within the body.

    Plain tissue is followed outwards across any gap, as a lung is one. Faint tissue beyond that counts only
    if it is near and mostly unbroken, as it may be a ghost or a patch of noise.
    """
    steps = np.arange(profiles.shape[1])[:, None]
    votes = np.select([profiles > PLAIN_TISSUE * typical, profiles > air], [1, 0], -0.15)
    votes[:, : int(LEAST_RADIUS_MM / STEP_MM)] = 1
    plain = np.cumsum(votes, axis=1).argmax(axis=1)[:, None]
    is_faint = (profiles > air) & (steps <= plain + THICKEST_FAT_MM / STEP_MM)
    return np.asarray(np.cumsum(np.where(is_faint | (steps <= plain), 1, -0.7), axis=1).argmax(axis=1))


def _fat_thickness(greys: Array, skin: Array) -> Array:
    """In steps, by ray and slice."""
    first = int(SKIN_MM / STEP_MM)
    edges = _edges_below(greys, skin - first, rays=3)
    is_edge = edges >= np.minimum(FAT_EDGE, FAINT_FAT_EDGE * edges.max(axis=1, keepdims=True))
    return np.asarray(first + is_edge.argmax(axis=1) + EDGE_STEPS - 1)


def _muscle_thickness(greys: Array, fat: Array) -> Array:
    """In steps, by ray and slice."""
    is_edge = _edges_below(greys, fat, rays=7)[:, : int(THICKEST_MUSCLE_MM / STEP_MM)] > MUSCLE_EDGE
    return np.asarray((is_edge * np.arange(is_edge.shape[1])[:, None]).max(axis=1))


def _edges_below(greys: Array, surface: Array, *, rays: int) -> Array:
    """The strength of the edges that run along a surface, by ray, steps below it, and slice."""
    depths = np.arange(int(THICKEST_FAT_MM / STEP_MM) + EDGE_STEPS)
    inwards = np.take_along_axis(greys, np.maximum(surface[:, None] - depths[:, None], 0), axis=1)
    along = ndimage.uniform_filter(inwards, (rays, 1, 3), mode=("wrap", "nearest", "nearest"))
    slopes = along[:, EDGE_STEPS:] - along[:, :-EDGE_STEPS]
    return np.asarray(np.abs(slopes - np.median(slopes, axis=1, keepdims=True)))  # less a coil's fall-off


def _among_neighbours(steps: Array, rays: int, slice_mm: float) -> Array:
    """The median over 40 mm of slices and then over rays, which outvotes ghosts, vessels and gaps."""
    slices = min(int(40 / slice_mm), steps.shape[1]) | 1
    over_slices = ndimage.median_filter(steps, (1, slices), mode="reflect")
    return np.asarray(ndimage.median_filter(over_slices, (rays, 1), mode="wrap"))


def _depth_below(surface: Array, image: Volume, centre: Array) -> Array:
    x, y = (np.indices(image.shape[:2]) - centre[:, None, None]) * image.spacing_mm[0]
    turn = np.arctan2(y, x) / (2 * np.pi) * RAYS
    ray = np.floor(turn).astype(int)
    radius_mm, beyond = (each.astype(np.float32)[..., None] for each in (np.hypot(x, y), turn - ray))
    surface_mm = (STEP_MM * surface).astype(np.float32)
    return np.asarray(surface_mm[ray] * (1 - beyond) + surface_mm[ray + 1] * beyond - radius_mm)
