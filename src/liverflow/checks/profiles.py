"""The signal along lines out of an organ: the body wall has layers, and a field that ends has none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liverflow.imaging.volume import Array, Mask

DEPTH_MM = 18.0  # into the mask, where a profile starts
_PAUSE_MM = 10.0
_SHELF_MM = 4.0


@dataclass(frozen=True)
class Profiles:
    """Each method answers for every line."""

    signal: Array  # a row for each distance, a column for each line
    beyond_mm: Array  # of each row, from the mask's last voxel
    step_mm: float
    gap_mm: Array  # of each line, from the mask to the end of the image
    noise: float
    least: float  # the signal below which nothing shows

    def rise(self) -> Mask:
        """Whether the signal rises again, or above the organ's."""
        outside = np.where(self.beyond_mm[:, None] >= 0, np.minimum(self.signal, 1.1 * self._own), np.inf)
        return self._anywhere(self.signal > 1.15 * np.minimum.accumulate(outside) + self._scatter)

    def steady(self, blur_mm: Array) -> Mask:
        """Whether the organ's signal goes on to an end that is blurred over `blur_mm`."""
        reach_mm = self._reach_mm(0.8 * self._own - self._scatter)
        return np.asarray(self.gap_mm - reach_mm <= blur_mm + self.step_mm / 2)

    def fade(self) -> Mask:
        """Whether the signal dies away slowly, either without a halt or from well inside the mask."""
        reach_mm = self._reach_mm(np.maximum(self.least, 0.2 * self._own))
        slow = reach_mm + self.step_mm / 2 > 0.3 * self.gap_mm - 2
        deep = self.signal[self.beyond_mm <= self.beyond_mm[0] / 2].mean(axis=0)

        earlier, later = self._apart(_PAUSE_MM)
        pauses = (later > np.maximum(0.9 * earlier, 1.3 * self.least)) & (earlier < 0.75 * self._own)
        earlier, later = self._apart(_SHELF_MM)
        falls = (earlier - later) * (self.beyond_mm[:, None] > 0)
        steepest = np.maximum.accumulate(falls)
        shelves = (steepest > 0.1 * deep + self._scatter) & (falls < 0.35 * steepest)
        shelves &= later > 0.3 * self._own + self.least
        return np.asarray(slow & ((self._own < 0.8 * deep) | ~self._anywhere(pauses | shelves)))

    @cached_property
    def _own(self) -> Array:
        """The signal just inside the mask."""
        return np.asarray(self.signal[(self.beyond_mm <= 0) & (self.beyond_mm > -DEPTH_MM / 2)].mean(axis=0))

    @cached_property
    def _scatter(self) -> Array:
        return 2.5 * self.noise + 0.03 * self._own

    @cached_property
    def _imaged(self) -> Mask:
        return np.asarray(self.beyond_mm[:, None] < self.gap_mm + 0.01)

    def _anywhere(self, holds: Mask) -> Mask:
        return np.asarray((holds & self._imaged & (self.beyond_mm[:, None] > 0)).any(axis=0))

    def _reach_mm(self, level: Array) -> Array:
        return np.asarray(((self._imaged & (self.signal > level)) * self.beyond_mm[:, None]).max(axis=0))

    def _apart(self, distance_mm: float) -> tuple[Array, Array]:
        """The signal `distance_mm` earlier, and the signal."""
        rows = np.arange(len(self.signal)) - max(round(distance_mm / self.step_mm), 1)
        return self.signal[np.maximum(rows, 0)], self.signal
