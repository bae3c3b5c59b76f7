"""Where the liver may lie: an even, liver-shaped region in the right surroundings, at any grey level."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.atlas import ALL_HEIGHTS, MAP_AFFINE, Atlas, muted
from liverflow.methods.waterflow.resampling import covering_grid, resample
from liverflow.methods.waterflow.shading import PARENCHYMA_SPREAD, brightest, to_grey

STRIDE = 2  # map voxels
LEVELS = np.exp(-0.12 * np.arange(22))  # as shares of the scan's brightest tissue
LEAST_SECTION = 0.1  # of the largest; a slice is not tried against smaller sections of the map
SECTIONS_TRIED = 3


@dataclass(frozen=True, eq=False)
class Start:
    contrast: int  # the index of the atlas
    placement: Array
    level: float
    heights: slice  # of the map: all, or the one section that a single slice shows


def search(image: Volume, atlases: Sequence[Atlas]) -> list[Start]:
    """The best starts for each atlas."""
    every = (slice(None, None, STRIDE),) * 3
    liver_map = np.mean([atlas.liver_map[every] for atlas in atlases], axis=0)
    shape, affine = covering_grid(image, STRIDE * MAP_AFFINE[:3, :3])
    coarse = resample(image, shape, affine)
    parts = [(ALL_HEIGHTS, ALL_HEIGHTS)]  # of the map, and of the coarser one
    if image.shape[2] == 1:
        areas = liver_map.sum(axis=(0, 1))
        large = np.flatnonzero(areas >= LEAST_SECTION * areas.max())
        parts = [(slice(STRIDE * k, STRIDE * k + 1), slice(k, k + 1)) for k in large.tolist()]
    found: list[list[tuple[float, Start]]] = [[] for _ in atlases]
    for heights, part in parts:
        appearances = [atlas.appearance[every][..., part] for atlas in atlases]
        for contrast, (score, level, corner) in enumerate(
            _matches(coarse, liver_map[..., part], appearances)
        ):
            placement = np.eye(4)
            placement[:3, 3] = (affine @ [*corner, 1] - MAP_AFFINE @ [0, 0, heights.start, 1])[:3]
            found[contrast].append((score, Start(contrast, placement, level, heights)))
    return [start for each in found for _, start in sorted(each, key=lambda s: -s[0])[:SECTIONS_TRIED]]


def _matches(coarse: Array, liver_map: Array, appearances: list[Array]) -> list[tuple[float, float, Array]]:
    """For each appearance, the best score, with its grey level and the voxel at the map's first corner."""
    reach = np.array(liver_map.shape) - 1
    surrounded = np.pad(coarse, np.transpose([reach, reach]), constant_values=np.nan)
    size = [fft.next_fast_len(length, real=True) for length in coarse.shape + reach]
    template = fft.rfftn(np.flip(liver_map - 0.9 * ndimage.gaussian_filter(liver_map, 2.5)), size)
    tried = []
    for level in brightest(coarse) * LEVELS:
        even = np.exp(-0.5 * ((coarse / np.float32(level) - 1) / PARENCHYMA_SPREAD) ** 2)
        scores = fft.irfftn(fft.rfftn(even, size) * template, size)[tuple(map(slice, coarse.shape + reach))]
        corner = np.array(np.unravel_index(scores.argmax(), scores.shape))
        grey = to_grey(surrounded[tuple(map(slice, corner, corner + reach + 1))], level)
        tried.append(
            [(scores.max() * max(resemblance(grey, a), 0.01), level, corner - reach) for a in appearances]
        )
    return [max(each, key=lambda match: match[0]) for each in zip(*tried, strict=True)]


def resemblance(grey: Array, appearance: Array) -> float:
    """The correlation of grey levels on the map with the training scans' mean, where they are not NaN."""
    seen = ~np.isnan(grey)
    if not seen.any():
        return 0.0
    ours, theirs = (values - values.mean() for values in (muted(grey[seen]), appearance[seen]))
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6))
