"""An image on coarser voxels, each the mean of a block of its own."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from liverflow.imaging.grid import memory_order
from liverflow.imaging.volume import Array, Volume

_LEAST_KNOWN_SHARE = 0.3  # of the voxels that are averaged into one


def block_means(image: Volume, step_mm: float) -> Volume:
    factors = np.clip(step_mm / image.spacing_mm + 0.2, 1, image.shape).astype(int)
    affine = image.affine * [*factors, 1]
    affine[:3, 3] = image.position_mm((factors - 1) / 2)
    return Volume(average_of_known(partial(_means, factors=factors), image.array), affine)


def average_of_known(average: Callable[[Array], Array], array: Array) -> Array:
    """An average that leaves NaN out, and so fills scattered gaps."""
    if array.dtype.kind != "f" or (known := np.isfinite(array)).all():
        return average(array)
    total, share = average(np.where(known, array, 0)), average(known.astype(np.float32))
    return np.asarray(total / np.where(share > _LEAST_KNOWN_SHARE, share, np.float32("nan")))


def _means(array: Array, factors: Array) -> Array:
    """A plane at a time, which stays in the cache, and needs no second copy of a large scan."""
    order = memory_order(array)
    stored, (deep, down, across) = array.transpose(order), factors[order]
    means = np.empty(stored.shape // factors[order], np.float32)
    _, height, width = means.shape * factors[order]
    for place, plane in enumerate(means):
        slab = stored[place * deep : (place + 1) * deep, :height, :width].sum(axis=0, dtype=np.float32)
        rows = reduce(np.add, (slab[start::down] for start in range(down)))
        np.divide(
            reduce(np.add, (rows[:, start::across] for start in range(across))),
            float(factors.prod()),
            out=plane,
        )
    return means.transpose(np.argsort(order))
