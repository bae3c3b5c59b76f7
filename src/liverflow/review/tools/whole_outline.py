"""Pouring into the mask itself raises its whole shore, and draining outside it lowers that.

It mends an outline that is a little tight or loose all round.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array, Mask
from liverflow.review.tools.terrain import PLATEAU, CoarseScan

STEP_SHARE = 0.005  # of the mask's volume, for each amount
# How far the network's log odds and an unlike signal shift the shore, against the blurred mask's 0 to 1.
NETWORK_WEIGHT, SIGNAL_WEIGHT = 0.02, 0.04
SIGNAL_SPREAD = 0.15  # as a share of the signal


class OutlineShift:
    """As a `Flood`, but a click alone changes nothing."""

    natural_amount, most_amount = 0, 40

    def __init__(self, coarse_scan: CoarseScan, mask: Mask, *, adds: bool) -> None:
        grid = coarse_scan.grid
        shares = grid.shares(mask)
        box = bounding_box(shares > 0, margin=4)
        shares, signal = shares[box], coarse_scan.signal[box]

        def blurred(cells: Array, steps: float) -> Array:
            sigmas = steps * coarse_scan.scale.step_mm / grid.spacing_mm
            return np.asarray(ndimage.gaussian_filter(cells, sigmas, mode="nearest", truncate=3))

        inside = blurred(signal * shares**3, 3.4) / blurred(shares**3, 3.4).clip(1e-4)
        unlikeness = np.abs(signal - inside) / (SIGNAL_SPREAD * coarse_scan.level or 1)
        depth = blurred(shares, 1.7) - SIGNAL_WEIGHT * unlikeness.clip(max=PLATEAU)
        if coarse_scan.logits is not None:
            depth += NETWORK_WEIGHT * coarse_scan.logits[box]
        self._box, self._heights = grid.up(-depth if adds else depth, box)
        np.copyto(self._heights, np.inf, where=mask[self._box] == adds)
        every = 1 + self._heights.size // 200_000 * 2  # odd, so that it does not keep to a few columns
        sample = np.sort(self._heights.ravel("K")[::every])
        counts = np.arange(1, self.most_amount + 1) * STEP_SHARE * np.count_nonzero(mask) / every
        self._levels = [-np.inf, *sample.take(counts.astype(int), mode="clip")]

    def wet(self, amount: int) -> tuple[Box, Mask]:
        return self._box, self._heights < self._levels[min(max(amount, 0), self.most_amount)]
