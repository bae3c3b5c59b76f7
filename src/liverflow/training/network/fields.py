"""Random fields for warps, shading and texture."""

from functools import lru_cache

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.network.resampling import resampling_matrix


@lru_cache(4096)
def _enlargement(size: int, knots: int) -> Array:
    return resampling_matrix(np.linspace(0, knots - 1, size), knots, cubic=True)


def smooth_field(random: np.random.Generator, shape: tuple[int, ...], knots: tuple[int, ...]) -> Array:
    """Values of about unit spread on three axes, which vary over so many `knots` along each."""
    planes, rows, columns = (_enlargement(size, count) for size, count in zip(shape, knots, strict=True))
    return np.asarray(rows @ np.tensordot(planes, random.standard_normal(knots, np.float32), 1) @ columns.T)


@lru_cache(1)
def _noise_bank() -> Array:
    return np.random.default_rng(0).standard_normal(1 << 22, np.float32)


def white_noise(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Unit Gaussian noise, cut from a bank because drawing it afresh would slow training."""
    size = int(np.prod(shape))
    start = random.integers(_noise_bank().size - size)
    return _noise_bank()[start : start + size].reshape(shape)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def direction(random: np.random.Generator, bias: tuple[float, float, float] = (0, 0, 0)) -> Array:
    vector = random.normal(bias, 0.7)
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def ramp(values: Array, width: float | Array) -> Array:
    """From 0 to 1 as `values` pass 0."""
    return np.asarray(np.clip(values / width + 0.5, 0, 1))
