"""Learning the curves of the transfer function, by logistic regression on a sample of voxels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.cues import CUES, Region
from liverflow.methods.waterflow.curves import CURVES_SHAPE, KNOTS, MAP_EDGE, ROUNDS, liver_chance
from liverflow.methods.waterflow.spreading import blurred

VOXELS = 100_000  # from all scans together
MOST_VOXELS_A_SCAN = 5000
LEAST_OVERLAP = 0.8  # of the median scan's
# In log odds. The lakes' shores lie a little inside the valley, and a new liver is less like the map than
# those that made it.
LEANING = 0.5
STIFFNESS = 10.0  # against bends in a curve
DECAY = 0.3
LOYALTY = 30.0  # how strongly a contrast's curves are drawn to those of all contrasts
_BENDS = np.diff(np.eye(len(KNOTS)), 2, axis=0)
_PENALTY = np.kron(np.eye(len(CUES)), STIFFNESS * _BENDS.T @ _BENDS + DECAY * np.eye(len(KNOTS)))
_OWN_PENALTY = _PENALTY + LOYALTY * np.eye(len(_PENALTY))


@dataclass(frozen=True, eq=False)
class Example:
    contrast: int
    region: Region
    reference: Array  # the share of liver in each voxel of the region

    def overlap(self) -> float:
        """The Dice of the aligned map and the reference."""
        mapped, liver = self.region.liver_map > 0.45, self.reference > 0.5
        return float(2 * np.count_nonzero(mapped & liver) / max(mapped.sum() + liver.sum(), 1))


def learn_curves(examples: Sequence[Example], contrasts: int, *, seed: int) -> Array:
    """By contrast, round, cue and knot."""
    # A scan whose alignment missed the liver would teach the curves to trust nothing.
    least = LEAST_OVERLAP * np.median([example.overlap() for example in examples])
    examples = [example for example in examples if example.overlap() >= least]
    random, count = np.random.default_rng(seed), min(VOXELS // len(examples), MOST_VOXELS_A_SCAN)
    voxels, weights = np.array([_draw(example, count, random) for example in examples]).swapaxes(0, 1)
    voxels, weights = voxels.astype(int), weights.ravel().astype(np.float32)
    is_liver = np.concatenate([each.reference.ravel()[at] for each, at in zip(examples, voxels, strict=True)])
    owners = np.repeat([example.contrast for example in examples], count)
    curves = np.zeros((contrasts, *CURVES_SHAPE), np.float32)
    for turn in range(ROUNDS):
        cues = []
        for example, at in zip(examples, voxels, strict=True):
            estimate = liver_chance(example.region, curves[example.contrast, :turn])
            cues.append([cue.ravel()[at] for cue in example.region.cues(estimate)])
        shares = _knot_shares(np.hstack(cues))
        common = _regression(shares, is_liver, weights, np.zeros(len(_PENALTY)), _PENALTY, steps=8)
        for contrast in range(contrasts):
            own = owners == contrast
            fitted = _regression(shares[own], is_liver[own], weights[own], common, _OWN_PENALTY, steps=2)
            curves[contrast, turn] = fitted.reshape(len(CUES), -1)
    curves[:, -1, 0] += LEANING
    return curves


def _draw(example: Example, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Voxels, mostly from where mistakes are made, and the weights that undo that preference."""
    region = example.region
    near = blurred(example.reference, (5, 5, 6), region.spacing_mm)
    interest = 1.0 + 2 * (region.liver_map > 0.05) * (near < 0.5) + 5 * ((near > 0.03) & (near < 0.97))
    interest = np.ravel(interest * (region.liver_map > MAP_EDGE))
    voxels = random.choice(interest.size, count, p=interest / interest.sum())
    weights = 1 / interest[voxels]
    return voxels, (weights / weights.mean()).astype(np.float32)


def _knot_shares(cues: Array) -> Array:
    """By voxel, and cue and knot: how much each knot counts in the curve's value there."""
    places = [np.interp(cue, KNOTS, np.arange(len(KNOTS))).astype(np.float32) for cue in cues]
    knots = np.arange(len(KNOTS), dtype=np.float32)
    return np.hstack([np.maximum(1 - np.abs(place[:, None] - knots), 0) for place in places])


def _regression(
    shares: Array, is_liver: Array, weights: Array, prior: Array, penalty: Array, *, steps: int
) -> Array:
    """Newton's steps from `prior`, with a quadratic penalty on the distance from it."""
    fit = prior.copy()
    for _ in range(steps):
        chance = expit(np.clip(shares @ fit.astype(np.float32), -15, 15))
        scaled = shares * np.sqrt(weights * chance * (1 - chance))[:, None]
        slope = shares.T @ (weights * (is_liver - chance)) - penalty @ (fit - prior)
        fit += np.linalg.solve(scaled.T @ scaled + penalty, slope)
    return fit
