"""The water flow as the paper tells it, with no shortcut: the tests' oracle and the speed baseline."""

import numba
import numpy as np

from liverflow.methods.waterflow.flow import WINDOW

STEPS = np.array(WINDOW)


@numba.njit
def let_fall(height, x, y, size):
    """One drop walks to the lowest point of its window until that is the centre."""
    while True:
        low_x, low_y = x, y
        for step in range(len(STEPS)):
            near_x, near_y = x + STEPS[step, 0], y + STEPS[step, 1]
            inside = 0 <= near_x < height.shape[0] and 0 <= near_y < height.shape[1]
            if inside and height[near_x, near_y] < height[low_x, low_y]:
                low_x, low_y = near_x, near_y
        if (low_x, low_y) == (x, y):
            height[x, y] += size
            return
        x, y = low_x, low_y


@numba.njit
def shower(height, drops, size, turn):
    xs, ys = np.nonzero(drops)
    for n in range(len(xs)):
        pixel = n if turn % 2 else len(xs) - 1 - n
        for _ in range(drops[xs[pixel], ys[pixel]]):
            let_fall(height, xs[pixel], ys[pixel], size)


def drop_by_drop(terrain, rain):
    """The water on each slice when, round by round, each pixel still under its `rain` receives a drop."""
    water = np.zeros_like(terrain)
    for k in range(terrain.shape[2]):
        height, limit = terrain[..., k].copy(), rain[..., k].copy()
        for turn in range(limit.max()):
            shower(height, (limit > turn).view(np.uint8), 1, turn)
        water[..., k] = height - terrain[..., k]
    return water
