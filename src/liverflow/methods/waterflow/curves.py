"""The shipped transfer function: a learnt curve for each cue, whose sum is the log odds of liver.

It is applied in rounds, as some cues are read from the estimate of the round before.
"""

from __future__ import annotations

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.cues import CUES, Region

# A curve is straight between these values of its cue. They crowd at the ends, where odds change fastest.
KNOTS = np.array([0, 0.012, 0.045, 0.12, 0.24, 0.37, 0.5, 0.63, 0.76, 0.88, 0.955, 0.988, 1])
ROUNDS = 2
CURVES_SHAPE = (ROUNDS, len(CUES), len(KNOTS))
MAP_EDGE = 0.002  # no liver is looked for where the map is lower
_STEPS = 255


def liver_chance(region: Region, curves: Array) -> Array:
    """From 0 to 1 for each voxel, after all rounds."""
    estimate = region.first_estimate()
    for of_round in curves:
        estimate = _next_estimate(region, estimate, of_round)
    return estimate


def _next_estimate(region: Region, estimate: Array, curves: Array) -> Array:
    """One round. `curves` are by cue and knot."""
    log_odds = np.zeros_like(region.grey)
    for cue, curve in zip(region.cues(estimate), curves, strict=True):
        table = np.interp(np.linspace(0, 1, _STEPS + 1), KNOTS, curve).astype(np.float32)
        log_odds += table.take((cue * _STEPS + 0.5).astype(np.intp), mode="clip")
    # As a logistic function, but it never gives the denormal numbers that slow a matrix product.
    return np.asarray((0.5 + 0.5 * np.tanh(log_odds / 2)) * (region.liver_map > MAP_EDGE))
