"""Learning the statistical liver map and the grey-level distributions from labelled scans."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.alignment import fix_in_field, matching_affine, moments
from liverflow.methods.waterflow.atlas import (
    BINS,
    CELL_OF_POINT,
    CELLS_SHAPE,
    MAP_SHAPE,
    POINT_NUMBERS,
    Atlas,
    grey_bins,
    muted,
    onto_map,
)
from liverflow.methods.waterflow.resampling import resample, to_working_grid
from liverflow.methods.waterflow.settings import Settings
from liverflow.methods.waterflow.shading import even_shading, level_at, refit_shading, to_grey
from liverflow.methods.waterflow.standardising import working_images
from liverflow.training.pairs import Pair

MAP_BLUR_VOXELS = 0.7
CELL_BLUR = 0.6
BIN_BLUR = 1.5
# Each cell's counts start from this many points of the overall distribution, for cells that see few.
BORROWED_POINTS = 10
LEAST_SHARE = 1e-6  # a model file's half precision would round much less to zero


def reference_on(grid: Volume, pair: Pair, settings: Settings) -> Array:
    """The share of each voxel of a working grid that the reference calls liver."""
    share = to_working_grid(to_ras(pair.scan.with_array(pair.mask)), settings.pixel_mm)
    return resample(share, grid.shape, grid.affine)


def learn_atlas(pairs: Sequence[Pair], settings: Settings) -> Atlas:
    """Bring each liver to the mean position and spread, and count."""
    spread = np.mean([_liver_moments(pair)[1] for pair in pairs], axis=0)
    masks, greys = map(np.array, zip(*(_on_map(pair, spread, settings) for pair in pairs), strict=True))
    seen = ~np.isnan(greys)
    liver_map = masks.mean(axis=0).reshape(MAP_SHAPE)
    if not settings.adapt_to_scan:
        slices = masks.reshape(-1, *MAP_SHAPE)
        liver_map[:] = slices.sum(axis=(0, 3))[..., None] / np.count_nonzero(slices.any(axis=(1, 2)))
    appearance = np.nansum(muted(greys), axis=0) / np.maximum(seen.sum(axis=0), 1)
    keys = (CELL_OF_POINT * BINS + grey_bins(np.nan_to_num(greys)))[seen]
    liver, other = (
        np.bincount(keys, weights[seen], np.prod(CELLS_SHAPE) * BINS).reshape(*CELLS_SHAPE, BINS)
        for weights in (masks, 1 - masks)
    )
    return Atlas(
        liver_map=ndimage.gaussian_filter(liver_map, MAP_BLUR_VOXELS),
        appearance=appearance.reshape(MAP_SHAPE).astype(np.float32),
        liver_greys=_overall(liver),
        local_liver_greys=_local(liver),
        local_other_greys=_local(other),
    )


def _liver_moments(pair: Pair) -> tuple[Array, Array]:
    # Any regular sample of the voxels gives the same moments.
    indices = np.argwhere(pair.mask)
    points_mm = indices[:: len(indices) // 20_000 + 1] @ pair.scan.affine[:3, :3].T + pair.scan.affine[:3, 3]
    return moments(np.ones(len(points_mm)), points_mm)


def _on_map(pair: Pair, mean_spread: Array, settings: Settings) -> tuple[Array, Array]:
    """A pair's mask and grey levels at the map's points; the grey levels are NaN outside the scan."""
    image = working_images(pair.scan, settings)[1]
    fixed = None if settings.adapt_to_scan else fix_in_field(image)
    placement = (
        fixed.placement if fixed else matching_affine((np.zeros(3), mean_spread), _liver_moments(pair))
    )
    mask = np.nan_to_num(onto_map(image.with_array(reference_on(image, pair, settings)), placement))
    samples = onto_map(image, placement)
    if fixed:
        return mask, to_grey(samples, fixed.level)
    shading = even_shading(float(np.median(samples[(mask >= mask.max() / 2) & (samples > 0)])))
    for _ in range(4):
        shading = refit_shading(samples, mask, shading, POINT_NUMBERS.ravel())
    return mask, to_grey(samples, level_at(shading, POINT_NUMBERS.ravel())).astype(np.float32)


def _overall(counts: Array) -> Array:
    total = ndimage.gaussian_filter1d(counts.sum(axis=(0, 1, 2)), 0.7)
    return np.asarray(total / total.sum() + 1e-5, np.float32)


def _local(counts: Array) -> Array:
    blurred = ndimage.gaussian_filter(counts, (CELL_BLUR,) * 3 + (BIN_BLUR,))
    blurred += BORROWED_POINTS * _overall(counts)
    return np.asarray(np.maximum(blurred / blurred.sum(axis=-1, keepdims=True), LEAST_SHARE), np.float32)
