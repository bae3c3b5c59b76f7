"""Random fields for warps, shading and texture."""

from functools import cache

import numpy as np

from liverflow.methods.network.resampling import resampling_matrix
from liverflow.volume import Array


@cache
def _enlargement(size: int, knots: int) -> Array:
    return resampling_matrix(np.linspace(0, knots - 1, size), knots, cubic=True)


def smooth_field(random: np.random.Generator, shape: tuple[int, ...], knots: int) -> Array:
    """Values of about unit spread that vary over `knots` points along the last two axes."""
    coarse = random.standard_normal((*shape[:-2], knots, knots), np.float32)
    return np.asarray(_enlargement(shape[-2], knots) @ coarse @ _enlargement(shape[-1], knots).T)


@cache
def _noise_bank() -> Array:
    return np.random.default_rng(0).standard_normal(1 << 21, np.float32)


def white_noise(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Unit Gaussian noise, cut from a bank because drawing it afresh would slow training."""
    size = int(np.prod(shape))
    start = random.integers(_noise_bank().size - size)
    return _noise_bank()[start : start + size].reshape(shape)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
