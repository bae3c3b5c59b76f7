"""Where the liver may lie: an even, liver-shaped region in the right surroundings, at any grey level."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.atlas import MAP_AFFINE, POINT_NUMBERS, Atlas, muted
from liverflow.methods.waterflow.resampling import covering_grid, resample
from liverflow.methods.waterflow.shading import brightest, evenness, to_grey

STRIDE = 2  # map voxels
LEVELS = np.exp(-0.2 * np.arange(17))  # as shares of the scan's brightest tissue
LEAST_SECTION = 0.1  # of the largest; a slice is not tried against smaller sections of the map
STARTS = 5
STARTS_IN_SLICE = 12  # its height is unknown too, and its fits cost next to nothing


@dataclass(frozen=True, eq=False)
class Start:
    placement: Array
    level: float
    points: Array  # of the map: a coarse sample of all, or the one section that a single slice shows


def search(image: Volume, inside: Array, atlases: Sequence[Atlas]) -> list[Start]:
    """The likeliest starts. `inside` is 0 in the body wall and 1 within it."""
    every = (slice(None, None, STRIDE),) * 3
    liver_map = np.mean([atlas.liver_map[every] for atlas in atlases], axis=0)
    appearances = np.array([atlas.appearance[every] for atlas in atlases])
    shape, affine = covering_grid(image, STRIDE * MAP_AFFINE[:3, :3])
    coarse, within = (resample(each, shape, affine) for each in (image, image.with_array(inside)))
    parts = [(0, slice(None), POINT_NUMBERS[every])]
    if image.shape[2] == 1:
        areas = liver_map.sum(axis=(0, 1))
        large = np.flatnonzero(areas >= LEAST_SECTION * areas.max()).tolist()
        parts = [(STRIDE * k, slice(k, k + 1), POINT_NUMBERS[..., STRIDE * k]) for k in large]
    found, count = [], STARTS if image.shape[2] > 1 else STARTS_IN_SLICE
    for height, part, points in parts:
        for score, level, corner in _matches(coarse, within, liver_map[..., part], appearances[..., part]):
            placement = np.eye(4)
            placement[:3, 3] = (affine @ [*corner, 1] - MAP_AFFINE @ [0, 0, height, 1])[:3]
            found.append((score, Start(placement, level, points.ravel())))
    return [start for _, start in sorted(found, key=lambda each: -each[0])[:count]]


def _matches(
    coarse: Array, inside: Array, liver_map: Array, appearances: Array
) -> Iterator[tuple[float, float, Array]]:
    """For each grey level: the best score, the level, and the voxel at the map's first corner."""
    reach = np.array(liver_map.shape) - 1
    surrounded = np.pad(coarse, np.transpose([reach, reach]), constant_values=np.nan)
    size = [fft.next_fast_len(length, real=True) for length in coarse.shape + reach]
    template = fft.rfftn(np.flip(liver_map - 0.9 * ndimage.gaussian_filter(liver_map, 2.5)), size)
    for level in brightest(coarse) * LEVELS:
        even = inside * evenness(coarse / np.float32(level))
        scores = fft.irfftn(fft.rfftn(even, size) * template, size)[tuple(map(slice, coarse.shape + reach))]
        corner = np.array(np.unravel_index(scores.argmax(), scores.shape))
        grey = to_grey(surrounded[tuple(map(slice, corner, corner + reach + 1))], level)
        yield scores.max() * max(resemblance(grey, appearances).max(), 0.01), level, corner - reach


def resemblance(grey: Array, appearances: Array) -> Array:
    """The correlation of grey levels on the map with each contrast's mean, where they are not NaN."""
    seen = np.flatnonzero(~np.isnan(grey))
    if not seen.size:
        return np.zeros(len(appearances))
    ours, theirs = muted(grey.take(seen)), appearances.reshape(len(appearances), -1).take(seen, axis=1)
    ours, theirs = ours - ours.mean(), theirs - theirs.mean(axis=1, keepdims=True)
    return np.asarray(theirs @ ours / (np.linalg.norm(ours) * np.linalg.norm(theirs, axis=1) + 1e-6))
