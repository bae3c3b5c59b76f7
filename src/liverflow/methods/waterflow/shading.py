"""MR grey levels have no fixed scale and drift across the body. This finds the liver's level everywhere."""

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.atlas import LIVER_GREY, MAP_POINTS_MM, WHITE

_X, _Y, _Z = (MAP_POINTS_MM / 80).T
_TERMS = np.stack([np.ones_like(_X), _X, _Y, _Z, _X**2, _Y**2, _Z**2, _X * _Y, _X * _Z, _Y * _Z], axis=1)
_STIFFNESS = np.diag([1e-9] + [0.005] * 3 + [0.05] * 6)
PARENCHYMA_SPREAD = 0.15  # in log grey level; vessels and neighbours lie further off
MAX_LOG_DRIFT = 1.0


def even_shading(level: float) -> Array:
    """The shading of a liver that has one level everywhere. A shading is a quadratic's ten coefficients."""
    return np.pad([np.log(level)], (0, _TERMS.shape[1] - 1))


def level_at(shading: Array, points: Array) -> Array:
    """The liver's signal at these points of the map."""
    drift = np.take(_TERMS, points, axis=0) @ shading - shading[0]
    return np.asarray(np.exp(shading[0] + np.clip(drift, -MAX_LOG_DRIFT, MAX_LOG_DRIFT)))


def refit_shading(samples: Array, liver: Array, shading: Array, points: Array) -> Array:
    """One step of a robust fit to the log of the liver's signal, at these points of the map."""
    used = np.flatnonzero((liver > 0.02) & (samples > 0))
    terms, logs = _TERMS[points[used]], np.log(samples[used])
    weights = liver[used] * np.exp(-0.5 * ((logs - terms @ shading) / PARENCHYMA_SPREAD) ** 2)
    if weights.sum() < 1:
        return shading
    weighted = terms.T * (weights / weights.sum())
    return np.linalg.solve(weighted @ terms + _STIFFNESS, weighted @ logs)


def to_grey(signal: Array, level: Array | float) -> Array:
    """Grey levels from 0 to 255, with the liver at `LIVER_GREY`."""
    return np.asarray(np.clip(signal / level * LIVER_GREY, 0, WHITE))


def evenness(ratio: Array) -> Array:
    """From 1 where the ratio of a signal to the liver's level is 1, to 0 where it is another tissue's."""
    return np.asarray(np.exp(-0.5 * ((ratio - 1) / PARENCHYMA_SPREAD) ** 2))


def brightest(signal: Array) -> float:
    return float(np.percentile(signal, 99.5)) or 1.0
