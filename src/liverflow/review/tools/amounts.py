"""How much water a click takes when it is not dragged.

Each amount of water makes a pool that holds the one before. A click takes the pool that looks most like one
whole error: it is large and of one tissue, it has nearly stopped growing, and it lies near the click.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Array, Mask
from liverflow.review.tools.terrain import SHORE

DEEP_POUR_MM, DEEP_DRAIN_MM = 30, 21  # from the click to the outline
# Added before a logarithm is taken, so that the ratios of tiny pools do not count.
_LEAST_MM3, _LEAST_MM2 = 500, 300
_GROWTH_STEPS = 2
_SPILL_REACH_DEPTHS = 2.5
_TRICKLE_SHARE = 0.03  # of a pool, which may lie beyond a click's reach


@dataclass(frozen=True)
class Weights:
    """What each measure of a pool counts. Volumes and areas count by their logarithms.

    They were fitted to simulated clicks in eight of the CHAOS patients, for the most that a click mends less
    what it spoils. What a drain spoils counted up to three times as much as what a pour does.
    """

    reach_depths: float  # how far the pool may go, in depths of the click in the error
    volume: float
    spread: float = 0  # the pool's root mean square distance from the click, in those depths
    fullness: float = 0  # from far below 0 for a puddle, to 0 for a pool that fills the click's depth
    height: float = 0  # its mean
    like_share: float = 0  # how much of it lies below the shore
    growth: float = 0  # over the last steps
    shore: float = 0  # the area where more water could go on
    open_shore: float = 0  # the part of that where no rise holds it back
    outline: float = 0  # the area where it meets the mask's outline
    false_outline: float = 0  # the part of that with the same tissue on the other side


# A missing part meets the mask where the image has no edge.
POUR = Weights(
    reach_depths=5,
    volume=1.0,
    spread=-2.6,
    fullness=6.6,
    height=-1.0,
    like_share=17.3,
    growth=-8.4,
    shore=-6.9,
    open_shore=-7.6,
    outline=4.1,
    false_outline=7.7,
)
# A lobe or a mass is large, and has a short shore.
DEEP_POUR = Weights(
    reach_depths=5,
    volume=17.0,
    spread=0.4,
    fullness=5.0,
    height=-7.9,
    like_share=7.1,
    growth=-11.4,
    shore=-12.6,
    open_shore=-10.1,
    outline=-5.3,
    false_outline=3.0,
)
# Near the outline there is liver close by. Without a clear edge, the smallest pool wins.
DRAIN = Weights(
    reach_depths=5,
    volume=4.4,
    spread=-14.6,
    fullness=4.5,
    height=5.0,
    like_share=8.7,
    growth=-19.2,
    open_shore=-7.5,
    outline=4.3,
    false_outline=-4.3,
)
# An included organ is round, and hangs on the liver by a short, open shore.
DEEP_DRAIN = Weights(
    reach_depths=3,
    volume=-0.2,
    spread=-15.2,
    fullness=14.3,
    height=-2.1,
    like_share=3.1,
    growth=-2.2,
    shore=-4.1,
    open_shore=-9.6,
    outline=3.2,
    false_outline=0.8,
)
# Where the network sees the error too, it also sees the thin rim by which any two outlines differ.
WITH_NETWORK = Weights(reach_depths=3.5, volume=8.2, height=-10.5)


def weights_for(depth_mm: float, *, adds: bool, network_agrees: bool, was_edited: bool) -> Weights:
    """`was_edited` says whether the reviewer has already changed the clicked place."""
    if network_agrees:
        return WITH_NETWORK
    if adds:
        return DEEP_POUR if depth_mm > DEEP_POUR_MM else POUR
    weights = DEEP_DRAIN if depth_mm > DEEP_DRAIN_MM else DRAIN
    # A pour that spilled saw no edge there. Nor would a drain, which would take back what was right too.
    return replace(weights, reach_depths=_SPILL_REACH_DEPTHS) if was_edited else weights


@dataclass(frozen=True, eq=False)
class Pools:
    """The arrays share one box of cells. Each method gives a figure for every amount."""

    arrival: Array  # the first amount that wets a cell; `count` if none does
    count: int
    heights: Array
    unlikeness: Array  # the heights by the signal alone
    free: Mask  # where the click could change the mask
    source: Array  # the clicked cell
    depth_mm: float  # from the click to the mask's outline
    spacing_mm: Array

    def best_amount(self, weights: Weights, most_mm3: float) -> int:
        scores = np.sum([getattr(weights, name) * values for name, values in self.measures().items()], axis=0)
        volume_mm3 = self._summed(1)
        far_mm3 = self._summed(self._distances_mm > weights.reach_depths * self.depth_mm)
        scores[(far_mm3 > _TRICKLE_SHARE * volume_mm3) | (volume_mm3 > most_mm3)] = -np.inf
        return int(scores.argmax())

    def measures(self) -> dict[str, Array]:
        """By their names in `Weights`."""
        volume_mm3 = self._summed(1)
        volume = np.log(volume_mm3 + _LEAST_MM3)
        earlier = np.maximum(np.arange(self.count) - _GROWTH_STEPS, 0)
        like_mm3 = self._summed(1 - self.heights / SHORE).clip(0)
        shore_mm2, open_shore_mm2 = self._shores_mm2()
        return {
            "volume": volume,
            "spread": np.sqrt(self._summed(self._distances_mm**2) / volume_mm3) / self.depth_mm,
            "fullness": np.log(volume_mm3 / (volume_mm3 + 4 * self.depth_mm**3)),
            "height": self._summed(self.heights) / volume_mm3,
            "like_share": np.log(like_mm3 + _LEAST_MM3) - volume,
            "growth": volume - volume[earlier],
            "shore": np.log(shore_mm2 + _LEAST_MM2),
            "open_shore": np.log(open_shore_mm2 + _LEAST_MM2),
            "outline": np.log(self._outline_mm2(1) + _LEAST_MM2),
            "false_outline": np.log(self._outline_mm2(_likeness(self.unlikeness)) + _LEAST_MM2),
        }

    def _summed(self, values: Array | int) -> Array:
        """The volume under water, with each cell weighted by its value."""
        each = np.broadcast_to(values, self.arrival.shape).ravel()
        sums = np.bincount(self.arrival.ravel(), each, self.count)[: self.count]
        return np.asarray(sums.cumsum() * self.spacing_mm.prod())

    @cached_property
    def _distances_mm(self) -> Array:
        cells = np.indices(self.arrival.shape, np.float32, sparse=True)
        offsets_mm = [(cells[axis] - self.source[axis]) * self.spacing_mm[axis] for axis in range(3)]
        return np.asarray(np.sqrt(sum(map(np.square, offsets_mm))))

    def _outline_mm2(self, values: Array | int) -> Array:
        """Each face counts by the value of the cell beyond it."""
        beyond = np.where(self.free, 0, values).astype(np.float32)
        faces_a_mm3 = sum(
            ndimage.correlate1d(beyond, np.array([1, 0, 1]) / step_mm, axis, mode="constant")
            for axis, step_mm in enumerate(self.spacing_mm)
        )
        return self._summed(faces_a_mm3)

    def _shores_mm2(self) -> tuple[Array, Array]:
        """The whole shore, and its open part."""
        whole, open_part = np.zeros(self.count), np.zeros(self.count)
        for axis, step_mm in enumerate(self.spacing_mm):
            arrival, free, heights = (
                np.moveaxis(a, axis, 0) for a in (self.arrival, self.free, self.heights)
            )
            faces = (arrival[1:] != arrival[:-1]) & free[1:] & free[:-1]
            # A face is shore from the amount that wets one of its sides until that which wets the other.
            begins, ends = np.sort([arrival[1:][faces], arrival[:-1][faces]], axis=0)
            openness = 0.1 + _likeness(np.maximum(heights[1:][faces], heights[:-1][faces]))
            for total, shares in ((whole, None), (open_part, openness)):
                changes = np.bincount(begins, shares, self.count + 1) - np.bincount(
                    ends, shares, self.count + 1
                )
                total += changes.cumsum()[:-1] * self.spacing_mm.prod() / step_mm
        return whole, open_part


def _likeness(heights: Array) -> Array:
    """From 1 for the clicked tissue to 0 for any other."""
    return np.asarray(np.exp(-(heights**2) / 4.5))
