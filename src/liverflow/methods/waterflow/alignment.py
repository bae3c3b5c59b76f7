"""Laying the statistical liver map over a scan. The paper's slices needed none of this; other scans do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.atlas import (
    BINS,
    CELL_OF_POINT,
    MAP_AFFINE,
    MAP_POINTS_MM,
    MAP_SHAPE,
    Atlas,
    grey_bins,
    onto_map,
    points_at,
)
from liverflow.methods.waterflow.search import Start, resemblance, search
from liverflow.methods.waterflow.shading import brightest, refit_level, to_grey

TRIAL_ROUNDS = 2  # after which the best start is chosen
ROUNDS = 6
OVERSHOOT = 1.5  # the map holds each round back, so stepping further converges sooner
RETURN_TO_MEAN_SHAPE = 0.1


@dataclass(frozen=True, eq=False)
class Alignment:
    contrast: int  # the index of the atlas that fits best
    placement: Array  # from the map's millimetres to the patient's
    level: Array  # on the map: the signal that liver has there


def align(image: Volume, atlases: Sequence[Atlas]) -> Alignment:
    """Search for the liver with each atlas, and go on with the one that explains the scan best."""
    fits = [_Fit(image, atlases[start.contrast], start) for start in search(image, atlases)]
    trial_rounds = TRIAL_ROUNDS if image.shape[2] > 1 else ROUNDS  # a slice's rounds cost next to nothing
    best = max(fits, key=lambda fit: fit.refine(trial_rounds))
    best.refine(ROUNDS - trial_rounds)
    level = np.broadcast_to(best.level.reshape(*MAP_SHAPE[:2], -1), MAP_SHAPE).ravel()
    return Alignment(best.start.contrast, best.placement, level)


class _Fit:
    """Refines in turn which points are liver, their signal, and the placement."""

    def __init__(self, image: Volume, atlas: Atlas, start: Start) -> None:
        self.image, self.atlas, self.start = image, atlas, start
        self.points = points_at(start.heights)
        self.placement, self.level = start.placement, np.full(len(self.points), start.level)

    def refine(self, rounds: int) -> float:
        """Returns how much better the atlas predicts the grey levels than their own histogram does."""
        prior, points_mm = 0.98 * self.atlas.liver_map.ravel()[self.points], MAP_POINTS_MM[self.points]
        shape, cells = moments(prior, points_mm), np.take(CELL_OF_POINT, self.points)
        gain = 0.0
        for _ in range(rounds):
            samples = onto_map(self.image, self.placement, self.start.heights)
            seen = ~np.isnan(samples)
            for _ in range(2):
                bins = grey_bins(to_grey(np.nan_to_num(samples), self.level))
                as_liver = prior * self.atlas.liver_greys[bins]
                as_either = (
                    as_liver + (1 - prior) * self.atlas.local_other_greys.reshape(-1, BINS)[cells, bins]
                )
                # Outside the field of view the map stands as it is, so a cut liver does not shrink it.
                liver = np.where(seen, as_liver / as_either, prior)
                self.level = refit_level(samples, liver, self.level, self.points)
            histogram = np.bincount(bins[seen], minlength=BINS) / max(seen.sum(), 1)
            gain = float(np.log(as_either[seen] / histogram[bins[seen]]).sum())
            step = matching_affine(shape, moments(liver, points_mm))
            self.placement = self.placement @ (np.eye(4) + OVERSHOOT * (step - np.eye(4)))
            self.placement[:3, :3] += RETURN_TO_MEAN_SHAPE * (np.eye(3) - self.placement[:3, :3])
        return gain


def fix_in_field(image: Volume, atlases: Sequence[Atlas] = ()) -> Alignment:
    """No alignment: the map lies right of the middle of every slice, and a percentile gives the level."""
    placement = np.diag([1, 1, image.shape[2] * image.spacing_mm[2] / (MAP_SHAPE[2] * MAP_AFFINE[2, 2]), 1])
    middle_mm = image.affine @ [*(np.array(image.shape) - 1) / 2, 1]
    placement[:3, 3] = middle_mm[:3] + np.array([50, 10, -placement[2, 2] * MAP_POINTS_MM[:, 2].mean()])
    level = np.full(len(MAP_POINTS_MM), 0.4 * brightest(image.array))
    grey = to_grey(onto_map(image, placement), level)
    scores = [resemblance(grey, atlas.appearance.ravel()) for atlas in atlases]
    return Alignment(int(np.argmax(scores or 0)), placement, level)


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


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values**exponent) @ vectors.T)
