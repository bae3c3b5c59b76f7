"""The water flow, and Equation 5: the water amount.

A drop moves to the lowest point of its 3 x 3 window until that is the centre, and raises the terrain there.
Among equally low points the centre comes first, then the order of `WINDOW`. No water leaves a slice.
Showers sweep the pixels backwards and forwards in turn, so that the water leans to neither side.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

import numba
import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.settings import FlowRule
from liverflow.system.cores import usable_cores
from liverflow.system.threads import in_parallel

WINDOW = ((0, 0), (-1, 0), (0, -1), (0, 1), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
LARGE_DROPS = (16, 6, 2)
SHOWER_PERCENT = 60  # of the rain that a pixel is still owed
WALL = 1 << 26  # above any water, and still within 31 bits after a shift by 4
Kernel = TypeVar("Kernel", bound=Callable[..., None])


def water_amount(terrain: Array, rain: Array, rule: FlowRule, *, threads: int | None = None) -> Array:
    """The depth of water on each pixel. Slices are independent, so threads do not change the result."""
    water = np.zeros(terrain.shape, np.int32)

    def flood(index: int) -> None:
        height = np.pad(np.ascontiguousarray(terrain[..., index], np.int32), 1, constant_values=WALL)
        steps, path = np.array(WINDOW) @ (height.shape[1], 1), np.empty(height.size, np.intp)
        owed = np.pad(rain[..., index], 1).astype(np.int32).ravel()
        for turn, (drops, size) in enumerate(showers(owed, rule)):
            pour(height.ravel(), drops, size, turn % 2 == 0, steps, path)
        water[..., index] = height[1:-1, 1:-1] - terrain[..., index]

    in_parallel(flood, np.flatnonzero(rain.any(axis=(0, 1))).tolist(), threads or usable_cores())
    return water


def showers(rain: Array, rule: FlowRule) -> Iterator[tuple[Array, int]]:
    """The rain in turns: how many drops each pixel receives, and how far one raises the terrain.

    "drops" is the paper's rain, one unit drop a round. "graded" pours the same water with far fewer drops:
    large ones fill the depths, and ever smaller ones level the surface.
    """
    if rule == "drops":
        for fallen in range(rain.max()):
            yield (rain > fallen).astype(rain.dtype), 1
        return
    for size in LARGE_DROPS:
        drops = rain * SHOWER_PERCENT // (100 * size)
        yield drops, size
        rain = rain - drops * size
    yield rain, 1


def compiled(kernel: Kernel) -> Kernel:
    """By numba, on first use."""
    try:
        return cast("Kernel", numba.njit(nogil=True, cache=True)(kernel))
    except RuntimeError:  # no folder can hold numba's cache
        return cast("Kernel", numba.njit(nogil=True)(kernel))


@compiled
def pour(height: Array, drops: Array, size: int, backwards: bool, steps: Array, path: Array) -> None:
    """Raise the flattened `height` in place by one shower. Unsigned indices spare numba a test of the sign.

    A drop changes the choice only of the last pixel that it left: an earlier one that saw its resting place
    as lowest would have sent it straight there. So a pixel's next drop starts from that last one, and lands
    exactly where it would have after the whole walk.
    """
    for count in range(len(drops)):
        source = len(drops) - 1 - count if backwards else count
        path[0], last = source, 0
        for _ in range(drops[source]):
            here = path[np.uintp(last)]
            while True:
                # The step's number rides in the low bits, so the minimum needs no branch.
                lowest = height[np.uintp(here)] << 4
                for step in range(1, 9):
                    lowest = min(lowest, height[np.uintp(here + steps[step])] << 4 | step)
                if not lowest & 15:
                    break
                here += steps[np.uintp(lowest & 15)]
                last += 1
                path[np.uintp(last)] = here
            height[np.uintp(here)] += size
            last = max(last - 1, 0)
