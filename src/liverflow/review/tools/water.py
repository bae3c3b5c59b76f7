"""Pour and drain: the paper's water flow, in three dimensions and from one point.

The terrain is low where tissue belongs with the clicked voxel. If the network already knows that it does, its
probability is the terrain. Otherwise the network is wrong there, and likeness of signal leads. Drops fall on
the click in ever larger showers. They run only downhill, so the water slopes away from the click, and fills
the near basin before a far one. To drain is to pour inside the mask and take away what gets wet.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.waterflow.flow import WALL, pour
from liverflow.review.tools.coarse import CoarseGrid, around, corner, within

REACH_CELLS = 50
SHOWERS = np.diff(np.geomspace(30, 2.5e6, 48).astype(int), prepend=0)  # drops in each
# Heights are in spreads of the clicked tissue's signal.
SHORE, PLATEAU = 2.0, 4.0
DROPS_A_HEIGHT = 30
LEAST_SPREAD = 0.1  # as a share of the signal
SURE = 0.997
EDITED_LOGIT = 3.0  # what the user has added or removed overrules the network
DEEPEST_CELLS = 10  # from further off, a click says nothing of the error's size
# Unless it is dragged, water stays within this many times the click's depth in the error, but for a trickle.
NEAR_DEPTHS, TRICKLE_SHARE = 3.5, 0.03


@dataclass(frozen=True)
class Scale:
    step_mm: float  # of the terrain's cells
    sample_mm: float  # the tissue this near a click says what to look for
    most_drained: float  # the share of the mask that a drain may take unasked, against the network


ORGAN, LESION = Scale(3.5, 12, 0.5), Scale(2, 3, np.inf)


class Landscape:
    """What every flood on one scan shares. `probability` is of `mask`'s structure, where a model knows it."""

    def __init__(self, scan: Volume, mask: Mask, probability: Array | None, scale: Scale = ORGAN) -> None:
        self.grid = CoarseGrid(scan.shape, scan.spacing_mm, scale.step_mm)
        self.scale = scale
        signal = self.grid.down(in_soft_tissue_window(scan).array)
        window = np.where(self.grid.spacing_mm.argsort().argsort() < 2, 3, 1)  # within the acquired slice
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
    """One click. `wet(amount)` is what that many showers add to `mask`, or take from it.

    Water stays inside `bounds`, if given. `natural_amount` is the amount that fills the clicked basin.
    """

    def __init__(
        self, landscape: Landscape, mask: Mask, voxel: Array, *, adds: bool, bounds: Mask | None = None
    ) -> None:
        grid = self._grid = landscape.grid
        self._step_mm = landscape.scale.step_mm
        window = around(grid.cell_of(voxel), REACH_CELLS, grid.shape)
        source = grid.cell_of(voxel) - corner(window)
        shares = grid.shares(mask)[window]
        done = shares if adds else 1 - shares  # how far each cell already is what the click would make it
        free = done < 0.7
        if bounds is not None:
            free &= grid.shares(bounds)[window] > 0.3
        free[tuple(source)] = True

        heights = _unlikeness(landscape.signal[window], free, source, landscape)
        network_agrees = False
        if landscape.logits is not None:
            change = shares - landscape.first_shares[window]
            logits = np.where(np.abs(change) > 0.5, np.sign(change) * EDITED_LOGIT, landscape.logits[window])
            heights, network_agrees = _with_network(heights, logits if adds else -logits, source, adds=adds)
        terrain = heights if network_agrees else self._smoothed(heights, free)
        arrival, self.most_amount = _arrival(terrain, free, source)

        box = bounding_box(arrival <= self.most_amount, margin=4)
        self._box = within(window, box)
        self._arrival, self._heights, self._done, self._free = (
            a[box] for a in (arrival, heights, done, free)
        )
        self._adds, self._bounds = adds, bounds
        wet_mm3, fitting_mm3 = self._summed(1), self._summed(1 - self._heights / SHORE)
        depth_mm = _distance_mm(done > 0.5, source, grid.spacing_mm, DEEPEST_CELLS * self._step_mm) + 4
        if network_agrees:
            scores = fitting_mm3
        else:
            # Much fitting tissue behind a short open shore; and a click deep in an error means a large one.
            scores = fitting_mm3.clip(1) ** 0.75 / (self._open_shore_mm2() + 300)
            scores /= (1 + wet_mm3 / (50 * depth_mm**3)) ** 2
            if not adds:  # the whole mask has no open shore at all
                scores[wet_mm3 > landscape.scale.most_drained * shares.sum() * grid.spacing_mm.prod()] = 0
        # Or it would run on along the thin rim by which any two outlines differ.
        far_mm3 = self._summed(self._distances_mm(source - corner(box)) > NEAR_DEPTHS * depth_mm)
        scores[far_mm3 > TRICKLE_SHARE * wet_mm3] = -np.inf
        self.natural_amount = int(scores.argmax())

    def wet(self, amount: int) -> tuple[Box, Mask]:
        """A box on the scan's grid, and the voxels in it that are under water."""
        box = bounding_box(self._arrival <= np.clip(amount, 0, self.most_amount), margin=4)
        wet = self._arrival[box] <= np.clip(amount, 0, self.most_amount)
        done, free, spacing_mm = self._done[box], self._free[box], self._grid.spacing_mm
        fine = spacing_mm < 1.5 * self._step_mm  # a thick slice takes nothing from its neighbours
        wet |= ndimage.maximum_filter(wet, np.where(fine, 3, 1)) & (self._heights[box] < SHORE) & free
        wet |= _pockets(free & ~wet, most_cells=int(wet.sum()) // 4)
        # Surface tension: it closes over vessels and rounds the shore, less so on a small pool.
        tension_mm = min(1.3 * self._step_mm, 0.15 * np.cbrt(np.count_nonzero(wet) * spacing_mm.prod()))
        near = ndimage.maximum_filter(wet, np.where(fine, 5, 1))
        closed = np.maximum(wet, done * self._adds)
        wet |= near & (self._blurred(closed, 1.3 * tension_mm) > 0.65)
        depth = self._blurred(np.maximum(wet, done), tension_mm) * near
        voxels, depth = self._grid.up(depth, within(self._box, box))
        return voxels, (depth > 0.5) & (True if self._bounds is None else self._bounds[voxels])

    def _distances_mm(self, source: Array) -> Array:
        cells = np.indices(self._arrival.shape, sparse=True)
        offsets_mm = [(cells[axis] - source[axis]) * self._grid.spacing_mm[axis] for axis in range(3)]
        return np.asarray(np.sqrt(sum(map(np.square, offsets_mm))))

    def _blurred(self, cells: Array, sigma_mm: float) -> Array:
        sigmas = sigma_mm / self._grid.spacing_mm
        return np.asarray(
            ndimage.gaussian_filter(cells, sigmas, output=np.float32, mode="nearest", truncate=3)
        )

    def _smoothed(self, heights: Array, free: Mask) -> Array:
        """Narrow channels silt up, so that water does not leak through them."""
        sigma_mm = 1.15 * self._step_mm
        return np.asarray(self._blurred(heights * free, sigma_mm) / self._blurred(free, sigma_mm).clip(1e-3))

    def _summed(self, weights: Array | int) -> Array:
        """For each amount, the weighted volume under water."""
        spread = np.broadcast_to(weights, self._arrival.shape).ravel()
        sums = np.bincount(self._arrival.ravel(), spread, self.most_amount + 1)[: self.most_amount + 1]
        return np.asarray(sums.cumsum() * self._grid.spacing_mm.prod())

    def _open_shore_mm2(self) -> Array:
        """For each amount, the water's edge where no rise of the terrain holds it."""
        changes = np.zeros(self.most_amount + 2)
        for axis, step_mm in enumerate(self._grid.spacing_mm):
            arrival, free, heights = (
                np.moveaxis(a, axis, 0) for a in (self._arrival, self._free, self._heights)
            )
            faces = (arrival[1:] != arrival[:-1]) & free[1:] & free[:-1]
            ends = np.sort([arrival[1:][faces], arrival[:-1][faces]], axis=0)
            openness = 0.1 + np.exp(-(np.maximum(heights[1:][faces], heights[:-1][faces]) ** 2) / 4.5)
            area_mm2 = openness * self._grid.spacing_mm.prod() / step_mm
            changes += np.bincount(ends[0], area_mm2, len(changes)) - np.bincount(
                ends[1], area_mm2, len(changes)
            )
        return changes.cumsum()[:-1]


def _unlikeness(signal: Array, free: Mask, source: Array, landscape: Landscape) -> Array:
    """How far each cell's signal is from that of the tissue around the click."""
    spacing_mm = landscape.grid.spacing_mm
    patch = around(source, np.rint(landscape.scale.sample_mm / spacing_mm), signal.shape)
    sample = signal[patch][free[patch]]
    distances = np.abs(sample - signal[tuple(source)])
    centre = np.median(sample[distances <= np.quantile(distances, 0.75)])
    spread = np.hypot(
        1.48 * np.median(np.abs(sample - centre)), LEAST_SPREAD * (centre + landscape.level) / 2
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


def _arrival(terrain: Array, free: Mask, source: Array) -> tuple[Array, int]:
    """For each cell, how many showers it stayed dry; and the last shower's number."""
    # Nothing lies below the click, or the water would run off before it wets it.
    heights = (np.maximum(terrain, terrain[tuple(source)]) * DROPS_A_HEIGHT).astype(np.int32)
    ground = np.pad(np.ascontiguousarray(np.where(free, heights, WALL)), 1, constant_values=WALL)
    surface, dry = ground.copy(), np.zeros(ground.shape, np.uint8)
    strides = np.array(ground.strides) // ground.itemsize
    steps = np.array([0, *strides, *-strides, 0, 0])  # the kernel's nine ways: here, only across faces
    drops, path = np.zeros((source + 1) @ strides + 1, np.int32), np.empty(ground.size, np.intp)
    fallen = 0
    while fallen < len(SHOWERS) and surface.flat[len(drops) - 1] <= (PLATEAU + 1.3) * DROPS_A_HEIGHT:
        drops[-1] = SHOWERS[fallen]
        pour(surface.ravel(), drops, 1, False, steps, path)
        dry += surface == ground
        fallen += 1
    return dry[1:-1, 1:-1, 1:-1], fallen - 1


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
