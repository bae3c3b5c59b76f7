"""Laying the statistical liver map over a scan. The paper's slices needed none of this; other scans do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Array, Volume
from liverflow.methods.waterflow.atlas import (
    BINS,
    CELL_OF_POINT,
    LIVER_GREY,
    MAP_AFFINE,
    MAP_POINTS_MM,
    MAP_SHAPE,
    POINT_NUMBERS,
    Atlas,
    grey_bins,
    onto_map,
)
from liverflow.methods.waterflow.search import Start, resemblance, search
from liverflow.methods.waterflow.shading import (
    brightest,
    even_shading,
    evenness,
    level_at,
    refit_shading,
    to_grey,
)

TRIAL_ROUNDS = 3  # after which the best start is chosen
ROUNDS = 8
OVERSHOOT = 1.5  # the map holds each round back, so stepping further converges sooner
RETURN_TO_MEAN_SHAPE = 0.1
RIGHT_OF_MIDLINE_MM = (65, 35)  # where the liver's centroid lies, and how far off it costs one point
CORE, RIM = 0.6, (0.02, 0.3)  # the liver map's values well within its outline, and just beyond it


@dataclass(frozen=True, eq=False)
class Alignment:
    contrast: int  # the index of the atlas that fits best
    placement: Array  # from the map's millimetres to the patient's
    level: Array  # on the map: the signal that liver has there


def align(image: Volume, inside: Array, atlases: Sequence[Atlas]) -> Alignment:
    """Refine several starts, and go on with the one whose outline fits best.

    `inside` is 0 in the body wall and 1 within it.
    """
    fits = [_Fit(image, inside, atlases, start) for start in search(image, inside, atlases)]
    for fit in fits:
        fit.refine(TRIAL_ROUNDS)
    across = inside.sum(axis=(1, 2)) + 1e-6
    middle = [np.average(np.arange(len(across)), weights=across), image.shape[1] / 2, image.shape[2] / 2]
    best = max(fits, key=lambda fit: fit.score(midline_mm=image.position_mm(middle)[0]))
    best.refine(ROUNDS - TRIAL_ROUNDS)
    return Alignment(best.contrast, best.placement, level_at(best.shading, POINT_NUMBERS.ravel()))


@dataclass(frozen=True, eq=False)
class _View:
    """What an image shows at those points of a placed map that lie in its field of view."""

    seen: Array  # which points those are
    points: Array
    signal: Array
    inside: Array
    liver_map: Array

    def grey(self, shading: Array) -> Array:
        return to_grey(self.signal, level_at(shading, self.points))

    def chances(self, atlas: Atlas, bins: Array) -> tuple[Array, Array]:
        """For each point, the chance of its grey level with liver there, and with other tissue."""
        prior = self.liver_map * self.inside
        other_greys = atlas.local_other_greys.take(np.take(CELL_OF_POINT, self.points) * BINS + bins)
        return prior * atlas.liver_greys[bins], (1 - prior) * other_greys

    def log_likelihood(self, atlas: Atlas, bins: Array) -> float:
        return float(np.log(np.add(*self.chances(atlas, bins))).sum())


class _Fit:
    """Refines in turn the contrast, which points are liver, their signal, and the placement."""

    def __init__(self, image: Volume, inside: Array, atlases: Sequence[Atlas], start: Start) -> None:
        self.image, self.inside, self.atlases = image, inside, atlases
        self.points, self.points_mm = start.points, MAP_POINTS_MM[start.points]
        self.liver_map = 0.98 * np.mean([atlas.liver_map.take(self.points) for atlas in atlases], axis=0)
        self.shape = moments(self.liver_map, self.points_mm)
        self.contrast, self.placement, self.shading = 0, start.placement, even_shading(start.level)

    def refine(self, rounds: int) -> None:
        for turn in range(rounds):
            view = self._view()
            if turn % 2 == 0:  # the contrast seldom changes, and trying them all is slow
                bins = grey_bins(view.grey(self.shading))
                self.contrast = int(np.argmax([view.log_likelihood(atlas, bins) for atlas in self.atlases]))
            # Outside the field of view the map stands as it is, so a cut liver does not shrink it.
            liver = self.liver_map.copy()
            for _ in range(2):
                as_liver, as_other = view.chances(
                    self.atlases[self.contrast], grey_bins(view.grey(self.shading))
                )
                liver[view.seen] = as_liver / (as_liver + as_other)
                self.shading = refit_shading(view.signal, liver[view.seen], self.shading, view.points)
            step = matching_affine(self.shape, moments(liver + 1e-9, self.points_mm))
            self.placement = self.placement @ (np.eye(4) + OVERSHOOT * (step - np.eye(4)))
            self.placement[:3, :3] += RETURN_TO_MEAN_SHAPE * (np.eye(3) - self.placement[:3, :3])

    def score(self, midline_mm: float) -> float:
        """Mostly whether tissue of one grey level fills the map's outline and ends there.

        The other signs rule out a lung, the heart, or fat, which can do that too.
        """
        view = self._view()
        grey = view.grey(self.shading)
        bins = grey_bins(grey)
        is_even = view.inside * evenness(grey / LIVER_GREY)
        core, rim = view.liver_map > CORE, (view.liver_map > RIM[0]) & (view.liver_map < RIM[1])
        filled, spilled = (is_even[part].sum() / (part.sum() + 1) for part in (core, rim))
        by_histogram = np.log(np.bincount(bins)[bins] / len(bins)).sum()
        explained = (view.log_likelihood(self.atlases[self.contrast], bins) - by_histogram) / len(self.points)
        in_sight = (view.liver_map * view.inside).sum() / self.liver_map.sum()
        strain = np.sum((self.placement[:3, :3] - np.eye(3)) ** 2)
        right_mm = self.placement[0] @ [*self.shape[0], 1] - midline_mm
        astray = ((right_mm - RIGHT_OF_MIDLINE_MM[0]) / RIGHT_OF_MIDLINE_MM[1]) ** 2
        return float(15 * filled - 8 * spilled + 12 * explained + 6 * in_sight - 6 * strain - astray)

    def _view(self) -> _View:
        """From the nearest voxels. A single slice stands for every height."""
        to_image = np.linalg.solve(self.image.affine, self.placement)
        voxels = np.rint(to_image[:3, :3] @ self.points_mm.T + to_image[:3, 3:]).astype(np.intp)
        if self.image.shape[2] == 1:
            voxels[2] = 0
        seen = ((voxels >= 0) & (voxels < np.array(self.image.shape)[:, None])).all(axis=0)
        where = tuple(voxels[:, seen])
        return _View(
            seen, self.points[seen], self.image.array[where], self.inside[where], self.liver_map[seen]
        )


def fix_in_field(image: Volume, atlases: Sequence[Atlas] = ()) -> Alignment:
    """No alignment: the map lies right of the middle of every slice, and a percentile gives the level."""
    placement = np.diag([1, 1, image.shape[2] * image.spacing_mm[2] / (MAP_SHAPE[2] * MAP_AFFINE[2, 2]), 1])
    middle_mm = image.affine @ [*(np.array(image.shape) - 1) / 2, 1]
    placement[:3, 3] = middle_mm[:3] + np.array([50, 10, -placement[2, 2] * MAP_POINTS_MM[:, 2].mean()])
    level = np.full(len(MAP_POINTS_MM), 0.4 * brightest(image.array))
    grey = to_grey(onto_map(image, placement), level)
    appearances = np.array([atlas.appearance for atlas in atlases])
    contrast = resemblance(grey, appearances).argmax() if atlases else 0
    return Alignment(int(contrast), placement, level)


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
