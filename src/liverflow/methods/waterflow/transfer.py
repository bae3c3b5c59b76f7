"""Equation 2: the transfer function that sinks the liver into a valley, and the Gaussian filter."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.atlas import BIN_WIDTH, BINS, CELL, MAP_AFFINE, WHITE, Atlas
from liverflow.methods.waterflow.settings import Settings, TransferRule

CORE = 0.85  # of the liver map's peak
LEAST_SPREAD = 3.0  # grey levels


def liver_likeness(grey: Array, atlas: Atlas) -> Array:
    """p(g) / max p, from 0 to 1."""
    centres = BIN_WIDTH * (np.arange(BINS) + 0.5)
    return np.asarray(np.interp(grey, centres, atlas.liver_greys / atlas.liver_greys.max()), np.float32)


def transfer(grey: Volume, atlas: Atlas, placement: Array, rule: TransferRule) -> Array:
    """The enhanced image, dark where the grey level is the liver's.

    "global" is 255 (1 - p / max p). "local" is 255 (1 - p / (p + q)), with the distributions p of the liver
    and q of all else at that part of the map: a dim dome is liver against lung, and not against muscle.
    "curves" gives the same here, as that is the first of the cues that it reads.
    """
    if rule == "none":
        return grey.array
    if rule == "global":
        return np.asarray(WHITE * (1 - liver_likeness(grey.array, atlas)))
    table = atlas.local_other_greys / (atlas.local_liver_greys + atlas.local_other_greys)
    to_map = np.linalg.solve(placement @ MAP_AFFINE, grey.affine)
    i, j, k = np.indices(grey.shape, np.float32, sparse=True)
    cells = [(a * i + b * j + c * k + d - (CELL - 1) / 2) / CELL for a, b, c, d in to_map[:3].tolist()]
    where = np.stack([*cells, grey.array / BIN_WIDTH - 0.5])
    return np.asarray(WHITE * ndimage.map_coordinates(table, where, order=1, mode="nearest"))


def own_greys(grey: Array, liver_map: Array) -> tuple[float, float]:
    """The middle and the standard deviation of this liver's grey levels, where the map is surest of it."""
    core = grey[liver_map >= CORE * liver_map.max()]
    middle = np.median(core)
    return float(middle), max(1.48 * float(np.median(np.abs(core - middle))), LEAST_SPREAD)


def narrowed(enhanced: Array, grey: Array, liver_map: Array, settings: Settings) -> Array:
    """One liver's grey levels spread less than all training livers' do. Raise what lies outside its own."""
    if not settings.own_spreads or settings.transfer == "none":
        return enhanced
    middle, spread = own_greys(grey, liver_map)
    bell = np.exp(-0.5 * ((grey - middle) / (settings.own_spreads * spread)) ** 2)
    return np.asarray(WHITE - (WHITE - enhanced) * bell, np.float32)


def smooth(enhanced: Array, settings: Settings) -> Array:
    """The terrain: each slice after the low-pass filter, in whole units of one drop."""
    blurred = ndimage.gaussian_filter(enhanced, settings.blur_mm / settings.pixel_mm, axes=(0, 1))
    return np.asarray(np.round(blurred), np.int32)
