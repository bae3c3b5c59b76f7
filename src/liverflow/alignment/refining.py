"""From a first guess to the warp that balances the images' likeness, the outlines and its own bending."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.alignment.fields import Field
from liverflow.alignment.patches import Patches
from liverflow.alignment.warp import LINEAR_WEIGHTS, Warp
from liverflow.imaging.volume import Array

# The spread that each weight is expected to have. A turn of 8 mm is 4.6 degrees.
_TURN_MM, _STRETCH_MM, _BUMP_MM = 8.0, 3.0, 3.0
_SHIFT_STEP_MM = 10.0  # damps a step in a direction that the images leave open
_OUTLINE_WEIGHT = 150.0
_UNIT_STEP_MM = 5.0  # a patch of points this far apart has the weight 1


@dataclass(frozen=True)
class FittingLevel:
    """The scan at one resolution."""

    patches: Patches
    basis_at_points: Array
    basis_at_centres: Array

    @classmethod
    def of(cls, patches: Patches, warp: Warp) -> FittingLevel:
        return cls(patches, warp.basis(patches.points_mm), warp.basis(patches.centres_mm))

    def moved_mm(self, weights_mm: Array) -> Array:
        basis = self.basis_at_points[: weights_mm.shape[1]]
        return np.asarray(self.patches.points_mm + weights_mm.astype(np.float32) @ basis)

    def refined(self, weights_mm: Array, image: Field, liver: Field | None, steps: int) -> Array:
        """Gauss-Newton steps. Given only the first weights of a warp, it fits no bumps."""
        count = weights_mm.shape[1]
        basis, prior = self.basis_at_centres[:count], _prior(count)
        damping = np.diag(np.arange(3 * count) % count == 0) / _SHIFT_STEP_MM**2
        weight = (self.patches.step_mm / _UNIT_STEP_MM) ** 2
        for _ in range(steps):
            points_mm = self.moved_mm(weights_mm)
            gains = self.patches.gains_by_image(image, points_mm)
            if liver:
                gains = gains.plus(self.patches.gains_by_outline(liver, points_mm), _OUTLINE_WEIGHT)
            by_axes = (gains.stiffness.transpose(1, 2, 0)[:, :, None] * basis).astype(np.float32) @ basis.T
            stiffness = weight * by_axes.transpose(0, 2, 1, 3).reshape(3 * count, -1) + prior + damping
            force = weight * (basis @ gains.force).T.ravel() - prior @ weights_mm.ravel()
            weights_mm = weights_mm + np.linalg.solve(stiffness, force).reshape(3, count)
        return weights_mm


def _prior(count: int) -> Array:
    """The inverse covariance of the weights, in the order of `ravel`. The shift is free."""
    prior = np.diag(np.where(np.arange(3 * count) % count < LINEAR_WEIGHTS, 0, _BUMP_MM**-2))
    for row, column in np.ndindex(3, 3):  # of the linear part: what is symmetric stretches, the rest turns
        own, mirrored = row * count + 1 + column, column * count + 1 + row
        prior[own, own] += (_STRETCH_MM**-2 + _TURN_MM**-2) / 2
        prior[own, mirrored] += (_STRETCH_MM**-2 - _TURN_MM**-2) / 2
    return prior
