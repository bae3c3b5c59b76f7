"""Pour and drain: the paper's water flow, in three dimensions and from one point.

The terrain is low where tissue belongs with the clicked voxel. If the network already knows that it does, its
probability is the terrain. Otherwise the network is wrong there, and likeness of signal leads. Drops fall on
the click in ever larger amounts. They run only downhill, so the water slopes away from the click, and fills
the near basin before a far one. To drain is to pour inside the mask and take away what gets wet.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.review.tools.amounts import DRAIN, PLATEAU, POUR, SHORE, WITH_NETWORK, Pools
from liverflow.review.tools.coarse import CoarseGrid, around, corner, within

REACH_CELLS = 50
DROPS_BY_AMOUNT = np.geomspace(7, 2.5e6, 54).astype(int)  # all that have fallen by then
DROPS_A_HEIGHT = 30
LEAST_SPREAD = 0.1  # as a share of the signal
SURE = 0.997
EDITED_LOGIT = 3.0  # what the user has added or removed overrules the network
DEEPEST_CELLS = 10  # from further off, a click says nothing of the error's size
POURED_SHARE = 0.44  # of a voxel, which adds it: water stops short of an edge that the scan has blurred
DEPTH_MARGIN_MM = 4  # a click is no more exact than this
# The ground of a drain rises by this for each depth of the click that it lies deeper in the mask.
INWARD_RISE = 1.5


@dataclass(frozen=True)
class Scale:
    step_mm: float  # of the terrain's cells
    sample_mm: float  # the tissue this near a click says what to look for
    most_drained: float  # the share of the mask that a drain may take unasked, against the network


ORGAN, LESION = Scale(3.5, 12, 0.5), Scale(2, 3, np.inf)


class CoarseScan:
    """What every flood on one scan shares. `probability` is of `mask`'s structure, where a model knows it."""

    def __init__(self, scan: Volume, mask: Mask, probability: Array | None, scale: Scale = ORGAN) -> None:
        self.grid = CoarseGrid(scan.shape, scan.spacing_mm, scale.step_mm)
        self.scale = scale
        signal = self.grid.down(in_soft_tissue_window(scan).array)
        window = np.full(3, 3)
        window[np.argsort(self.grid.spacing_mm)[-1]] = 1  # within the acquired slice
        self.signal = ndimage.median_filter(signal - np.percentile(signal, 1), window)
        self.first_shares = self.grid.shares(mask)
        self.logits = None
        inside = self.first_shares > 0.5
        if probability is not None:
            chance = self.grid.down(probability).clip(1 - SURE, SURE)
            self.logits = np.log(chance / (1 - chance))
            inside |= chance > 0.5
        self.level = float(np.median(self.signal[inside]) if inside.any() else self.signal.mean())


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

        sample_mm = coarse_scan.scale.sample_mm
        if adds:  # all that lies this near a deep click is missing too
            sample_mm = float(np.clip(depth_mm, sample_mm, 2 * sample_mm))
        heights = unlikeness = _unlikeness(coarse_scan.signal[window], free, source, sample_mm, coarse_scan)
        network_agrees = False
        if coarse_scan.logits is not None:
            change = shares - coarse_scan.first_shares[window]
            is_edited = np.abs(change) > 0.5
            logits = np.where(is_edited, np.sign(change) * EDITED_LOGIT, coarse_scan.logits[window])
            heights, network_agrees = _with_network(heights, logits if adds else -logits, source, adds=adds)
        if not adds and not network_agrees:
            heights = _rising_inwards(heights, shares >= 0.5, depth_mm, grid.spacing_mm)
        terrain = heights if network_agrees else self._smoothed(heights, free)
        arrival, self.most_amount = _arrival(terrain, free, source)

        box = bounding_box(arrival <= self.most_amount, margin=4)
        self._box, self._done = within(window, box), done[box]
        self._pools = Pools(
            arrival=arrival[box],
            count=self.most_amount + 1,
            heights=heights[box],
            unlikeness=unlikeness[box],
            free=free[box],
            source=source - corner(box),
            depth_mm=depth_mm,
            spacing_mm=grid.spacing_mm,
        )
        weights, most_mm3 = POUR, np.inf
        if network_agrees:
            weights = WITH_NETWORK
        elif not adds:
            weights, most_mm3 = DRAIN, coarse_scan.scale.most_drained * shares.sum() * grid.spacing_mm.prod()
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
        under_water = depth > (POURED_SHARE if self._adds else 0.5)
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


def _unlikeness(signal: Array, free: Mask, source: Array, sample_mm: float, coarse_scan: CoarseScan) -> Array:
    """How far each cell's signal is from that of the tissue around the click."""
    spacing_mm = coarse_scan.grid.spacing_mm
    patch = around(source, np.rint(sample_mm / spacing_mm), signal.shape)
    sample = signal[patch][free[patch]]
    distances = np.abs(sample - signal[tuple(source)])
    centre = np.median(sample[distances <= np.quantile(distances, 0.75)])
    spread = np.hypot(
        1.48 * np.median(np.abs(sample - centre)), LEAST_SPREAD * (centre + coarse_scan.level) / 2
    )
    return np.asarray(np.minimum(np.abs(signal - centre) / (spread or 1), PLATEAU), np.float32)


def _with_network(unlikeness: Array, support: Array, source: Array, *, adds: bool) -> tuple[Array, bool]:
    """`support` is the network's log odds that a cell is what the click would make it."""
    at_click = float(support[tuple(source)])
    by_network = np.clip(SHORE - 0.7 * support, 0, PLATEAU)
    if at_click > 0:
        return by_network, True
    heights = np.minimum(unlikeness + 0.6 * np.clip(at_click - support, 0, 4), PLATEAU)
    return (np.minimum(heights, by_network) if adds else heights), False


def _rising_inwards(heights: Array, inside: Mask, depth_mm: float, spacing_mm: Array) -> Array:
    """What lies between the click and the outline is surely wrong. What lies deeper may well be liver."""
    box = bounding_box(inside, margin=1)
    depths = ndimage.distance_transform_edt(inside[box], spacing_mm) / depth_mm
    risen = heights.copy()
    risen[box] += INWARD_RISE * np.clip(depths - 1, 0, None)
    return np.asarray(np.minimum(risen, PLATEAU))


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
