"""Laying the statistical liver map over a scan. The paper's slices needed none of this; whole scans do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from liverflow.methods.waterflow.atlas import (
    BINS,
    CELL_OF_POINT,
    MAP_AFFINE,
    MAP_POINTS_MM,
    MAP_SHAPE,
    Atlas,
    grey_bins,
    muted,
    onto_map,
)
from liverflow.methods.waterflow.resampling import covering_grid, resample
from liverflow.methods.waterflow.shading import PARENCHYMA_SPREAD, refit_level, to_grey
from liverflow.volume import Array, Volume

SEARCH_STRIDE = 2  # map voxels
SEARCH_LEVELS = np.exp(-0.12 * np.arange(22))  # as shares of the scan's brightest tissue
ROUNDS = 6
OVERSHOOT = 1.5  # the map holds each round back, so stepping further converges sooner
RETURN_TO_MEAN_SHAPE = 0.1


@dataclass(frozen=True, eq=False)
class Alignment:
    placement: Array  # from the map's millimetres to the patient's
    level: Array  # on the map: the signal that liver has there


def align(image: Volume, atlas: Atlas) -> Alignment:
    """Search for the liver, then refine in turn which points are liver, their signal, and the placement."""
    start = _search(image, atlas)
    placement, level = start.placement, start.level
    prior = 0.98 * atlas.liver_map.ravel()
    centre, spread = moments(prior, MAP_POINTS_MM)
    other_greys = atlas.local_other_greys.reshape(-1, BINS)
    for _ in range(ROUNDS):
        samples = onto_map(image, placement)
        for _ in range(2):
            bins = grey_bins(to_grey(np.nan_to_num(samples), level))
            # Outside the field of view the map stands as it is, so a cut liver does not shrink it.
            ratio = np.where(np.isnan(samples), 1, atlas.liver_greys[bins] / other_greys[CELL_OF_POINT, bins])
            liver = prior * ratio / (prior * ratio + 1 - prior)
            level = refit_level(samples, liver, level)
        step = matching_affine((centre, spread), moments(liver, MAP_POINTS_MM))
        placement = placement @ (np.eye(4) + OVERSHOOT * (step - np.eye(4)))
        placement[:3, :3] += RETURN_TO_MEAN_SHAPE * (np.eye(3) - placement[:3, :3])
    return Alignment(placement, level)


def fix_in_field(image: Volume) -> Alignment:
    """No alignment: the map lies right of the middle of every slice, and a percentile gives the level."""
    placement = np.diag([1, 1, image.shape[2] * image.spacing_mm[2] / (MAP_SHAPE[2] * MAP_AFFINE[2, 2]), 1])
    middle_mm = image.affine @ [*(np.array(image.shape) - 1) / 2, 1]
    placement[:3, 3] = middle_mm[:3] + np.array([50, 10, -placement[2, 2] * MAP_POINTS_MM[:, 2].mean()])
    return Alignment(placement, np.full(len(MAP_POINTS_MM), 0.4 * _brightest(image.array)))


def moments(weights: Array, points_mm: Array) -> tuple[Array, Array]:
    """The centroid and covariance of weighted points."""
    weights = weights / weights.sum(dtype=float)
    centre = weights @ points_mm
    offsets = points_mm - centre
    # The square millimetre keeps a flat shape invertible.
    return centre, (offsets.T * weights) @ offsets + np.eye(3)


def matching_affine(source: tuple[Array, Array], target: tuple[Array, Array]) -> Array:
    """The affine without rotation that gives a shape with the `source` moments the `target` ones."""
    root, inverse_root = _power(source[1], 0.5), _power(source[1], -0.5)
    affine = np.eye(4)
    affine[:3, :3] = inverse_root @ _power(root @ target[1] @ root, 0.5) @ inverse_root
    affine[:3, 3] = target[0] - affine[:3, :3] @ source[0]
    return affine


def resemblance(grey: Array, appearance: Array) -> float:
    """The correlation of grey levels on the map with the training scans' mean, where they are not NaN."""
    seen = ~np.isnan(grey)
    if not seen.any():
        return 0.0
    ours, theirs = (values - values.mean() for values in (muted(grey[seen]), appearance[seen]))
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6))


def _search(image: Volume, atlas: Atlas) -> Alignment:
    """Try every position and grey level for an even, liver-shaped region in the right surroundings."""
    every = (slice(None, None, SEARCH_STRIDE),) * 3
    liver_map, appearance = atlas.liver_map[every], atlas.appearance[every]
    shape, affine = covering_grid(image, SEARCH_STRIDE * MAP_AFFINE[:3, :3])
    coarse = resample(image, shape, affine)
    reach = np.array(liver_map.shape) - 1
    surrounded = np.pad(coarse, np.transpose([reach, reach]), constant_values=np.nan)
    size = [fft.next_fast_len(length, real=True) for length in shape + reach]
    template = fft.rfftn(np.flip(liver_map - 0.9 * ndimage.gaussian_filter(liver_map, 2.5)), size)

    def best_at(level: float) -> tuple[float, float, Array]:
        even = np.exp(-0.5 * ((coarse / np.float32(level) - 1) / PARENCHYMA_SPREAD) ** 2)
        scores = fft.irfftn(fft.rfftn(even, size) * template, size)[tuple(map(slice, shape + reach))]
        corner = np.array(np.unravel_index(scores.argmax(), scores.shape))
        window = surrounded[tuple(map(slice, corner, corner + reach + 1))]
        return scores.max() * max(resemblance(to_grey(window, level), appearance), 0.01), level, corner

    _, level, corner = max(map(best_at, _brightest(coarse) * SEARCH_LEVELS), key=lambda found: found[0])
    placement = np.eye(4)
    placement[:3, 3] = (affine @ [*(corner - reach), 1] - MAP_AFFINE[:, 3])[:3]
    return Alignment(placement, np.full(len(MAP_POINTS_MM), level))


def _brightest(signal: Array) -> float:
    return float(np.percentile(signal, 99.5)) or 1.0


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values**exponent) @ vectors.T)
