"""MR grey levels have no fixed scale and drift across the body. This finds the liver's level everywhere."""

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.atlas import LIVER_GREY, MAP_POINTS_MM, WHITE

_X, _Y, _Z = (MAP_POINTS_MM / 80).T
_TERMS = np.stack([np.ones_like(_X), _X, _Y, _Z, _X**2, _Y**2, _Z**2, _X * _Y, _X * _Z, _Y * _Z], axis=1)
_STIFFNESS = np.diag([1e-9] + [0.005] * 3 + [0.05] * 6)
PARENCHYMA_SPREAD = 0.15  # in log grey level; vessels and neighbours lie further off
MAX_LOG_DRIFT = 1.0


def refit_level(samples: Array, liver: Array, level: Array, points: Array) -> Array:
    """One step of a robust quadratic fit to the log of the liver's signal, at these points of the map."""
    used = np.flatnonzero((liver > 0.02) & (samples > 0))
    log_ratio = np.log(samples[used] / level[used])
    weights = liver[used] * np.exp(-0.5 * (log_ratio / PARENCHYMA_SPREAD) ** 2)
    if weights.sum() < 1:
        return level
    terms = _TERMS[points[used]]
    weighted = terms.T * (weights / weights.sum())
    fit = np.linalg.solve(weighted @ terms + _STIFFNESS, weighted @ np.log(samples[used]))
    return np.asarray(np.exp(np.clip((_TERMS @ fit)[points], fit[0] - MAX_LOG_DRIFT, fit[0] + MAX_LOG_DRIFT)))


def to_grey(signal: Array, level: Array | float) -> Array:
    """Grey levels from 0 to 255, with the liver at `LIVER_GREY`."""
    return np.asarray(np.clip(signal / level * LIVER_GREY, 0, WHITE))


def brightest(signal: Array) -> float:
    return float(np.percentile(signal, 99.5)) or 1.0
