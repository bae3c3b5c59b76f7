"""Pour and drain: the paper's water flow, in three dimensions and from one point.

Drops fall on the click in ever larger amounts. They run only downhill, so the water slopes away from the
click, and fills the near basin before a far one. To drain is to pour inside the mask, and to take away what
gets wet.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Mask
from liverflow.review.tools.amounts import DEEP_POUR_MM, Pools, weights_for
from liverflow.review.tools.coarse import around, corner, within
from liverflow.review.tools.terrain import (
    PLATEAU,
    SHORE,
    CoarseScan,
    rising_inwards,
    unlikeness,
    with_network,
)

REACH_CELLS = 50
DROPS_BY_AMOUNT = np.geomspace(7, 2.5e6, 54).astype(int)  # all that have fallen by then
DROPS_A_HEIGHT = 30
EDITED_LOGIT = 3.0  # what the user has added or removed overrules the network
DEEPEST_CELLS = 10  # from further off, a click says nothing of the error's size
POURED_SHARE = 0.44  # of a voxel adds it to a thin part, whose edge the scan has blurred
DEPTH_MARGIN_MM = 4  # a click is no more exact than this


class Flood:
    """One click. `wet(amount)` is what that amount of water adds to `mask`, or takes from it.

    Water stays inside `bounds`, if given. `natural_amount` is the amount that fills the clicked basin.
    """

    def __init__(
        self, coarse_scan: CoarseScan, mask: Mask, voxel: Array, *, adds: bool, bounds: Mask | None = None
    ) -> None:
        grid = self._grid = coarse_scan.grid
        self._step_mm, self._adds, self._bounds = coarse_scan.scale.step_mm, adds, bounds
        window = around(grid.cell_of(voxel), REACH_CELLS, grid.shape)
        source = grid.cell_of(voxel) - corner(window)
        shares = grid.shares(mask)[window]
        done = shares if adds else 1 - shares  # how far each cell already is what the click would make it
        free = done < 0.7
        if bounds is not None:
            free &= grid.shares(bounds)[window] > 0.3
        free[tuple(source)] = True
        deepest_mm = DEEPEST_CELLS * self._step_mm
        depth_mm = _distance_mm(done > 0.5, source, grid.spacing_mm, deepest_mm) + DEPTH_MARGIN_MM
        self._least_share = POURED_SHARE if adds and depth_mm <= DEEP_POUR_MM else 0.5

        sample_mm, organ = coarse_scan.scale.sample_mm, None
        if adds:  # all that lies this near a deep click is missing too
            sample_mm, organ = float(np.clip(depth_mm, sample_mm, 2 * sample_mm)), shares >= 0.7
        heights = by_signal = unlikeness(
            coarse_scan.signal[window], free, source, sample_mm, coarse_scan, organ
        )
        change = shares - coarse_scan.first_shares[window]
        is_edited, network_agrees = np.abs(change) > 0.5, False
        if coarse_scan.logits is not None:
            logits = np.where(is_edited, np.sign(change) * EDITED_LOGIT, coarse_scan.logits[window])
            heights, network_agrees = with_network(heights, logits if adds else -logits, source, adds=adds)
        terrain = heights
        if not network_agrees:
            if not adds:
                heights = rising_inwards(heights, shares >= 0.5, depth_mm, grid.spacing_mm)
            terrain = self._smoothed(np.minimum(heights + coarse_scan.ridges[window], PLATEAU), free)
        arrival, self.most_amount = _arrival(terrain, free, source)

        box = bounding_box(arrival <= self.most_amount, margin=4)
        self._box, self._done = within(window, box), done[box]
        self._pools = Pools(
            arrival=arrival[box],
            count=self.most_amount + 1,
            heights=heights[box],
            unlikeness=by_signal[box],
            free=free[box],
            source=source - corner(box),
            depth_mm=depth_mm,
            spacing_mm=grid.spacing_mm,
        )
        most_mm3 = np.inf
        if not adds and not network_agrees:  # the whole mask would win, as it has no shore at all
            most_mm3 = coarse_scan.scale.most_drained * shares.sum() * grid.spacing_mm.prod()
        weights = weights_for(
            depth_mm, adds=adds, network_agrees=network_agrees, was_edited=is_edited[tuple(source)]
        )
        self.natural_amount = self._pools.best_amount(weights, most_mm3)

    def wet(self, amount: int) -> tuple[Box, Mask]:
        """A box on the scan's grid, and the voxels in it that are under water."""
        pools, spacing_mm = self._pools, self._grid.spacing_mm
        pool = pools.arrival <= np.clip(amount, 0, self.most_amount)
        box = bounding_box(pool, margin=4)
        wet, done, free = pool[box], self._done[box], pools.free[box]
        fine = spacing_mm < 1.5 * self._step_mm  # a thick slice takes nothing from its neighbours
        wet |= ndimage.maximum_filter(wet, np.where(fine, 3, 1)) & (pools.heights[box] < SHORE) & free
        wet |= _pockets(free & ~wet, most_cells=int(wet.sum()) // 4)
        # Surface tension: it closes over vessels and rounds the shore, less so on a small pool.
        most_tension_mm = (2 if self._adds else 1.3) * self._step_mm
        tension_mm = min(most_tension_mm, 0.15 * np.cbrt(np.count_nonzero(wet) * spacing_mm.prod()))
        near = ndimage.maximum_filter(wet, np.where(fine, 5, 1))
        closed = np.maximum(wet, done) if self._adds else wet
        wet |= near & (self._blurred(closed, 1.3 * tension_mm) > 0.65)
        depth = self._blurred(np.maximum(wet, done), tension_mm) * near
        voxels, depth = self._grid.up(depth, within(self._box, box))
        under_water = depth > self._least_share
        return voxels, under_water if self._bounds is None else under_water & self._bounds[voxels]

    def _blurred(self, cells: Array, sigma_mm: float) -> Array:
        sigmas = sigma_mm / self._grid.spacing_mm
        return np.asarray(
            ndimage.gaussian_filter(cells, sigmas, output=np.float32, mode="nearest", truncate=3)
        )

    def _smoothed(self, heights: Array, free: Mask) -> Array:
        """Narrow channels silt up, so that water does not leak through them."""
        sigma_mm = 1.15 * self._step_mm
        return np.asarray(self._blurred(heights * free, sigma_mm) / self._blurred(free, sigma_mm).clip(1e-3))


def _arrival(terrain: Array, free: Mask, source: Array) -> tuple[Array, int]:
    """For each cell, the first amount that wets it; and the largest amount."""
    from liverflow.methods.waterflow.flow import WALL, pour  # numba takes 70 MB, and most reviews need none

    # Nothing lies below the click, or the water would run off before it wets it.
    heights = (np.maximum(terrain, terrain[tuple(source)]) * DROPS_A_HEIGHT).astype(np.int32)
    ground = np.pad(np.ascontiguousarray(np.where(free, heights, WALL)), 1, constant_values=WALL)
    surface, dry = ground.copy(), np.zeros(ground.shape, np.uint8)
    strides = np.array(ground.strides) // ground.itemsize
    steps = np.array([0, *strides, *-strides, 0, 0])  # the kernel's nine ways: here, only across faces
    drops = np.zeros((source + 1) @ strides + 1, np.int32)  # for each cell up to the click's
    path = np.empty(ground.size, np.intp)
    amounts = 0
    for more_drops in np.diff(DROPS_BY_AMOUNT, prepend=0):
        if surface[tuple(source + 1)] > (PLATEAU + 1.3) * DROPS_A_HEIGHT:  # it would run over everything
            break
        drops[-1] = more_drops
        pour(surface.ravel(), drops, 1, False, steps, path)
        dry += surface == ground
        amounts += 1
    return dry[1:-1, 1:-1, 1:-1], amounts - 1


def _distance_mm(targets: Mask, source: Array, spacing_mm: Array, most_mm: float) -> float:
    """To the nearest target."""
    near = around(source, most_mm / spacing_mm, targets.shape)
    offsets_mm = (np.argwhere(targets[near]) + corner(near) - source) * spacing_mm
    return float(np.linalg.norm(offsets_mm, axis=1).min(initial=most_mm))


def _pockets(dry: Mask, most_cells: int) -> Mask:
    """The small pieces that the water has cut off: holes in what is poured, crumbs of what is drained."""
    pieces, _ = ndimage.label(np.pad(dry, 1, constant_values=True))
    small = np.bincount(pieces.ravel()) <= most_cells
    small[[0, pieces[0, 0, 0]]] = False
    return np.asarray(small[pieces[1:-1, 1:-1, 1:-1]])
