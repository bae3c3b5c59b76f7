"""Statistics of the voxels inside a mask."""

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.volume import Array, Mask


@dataclass(frozen=True)
class Signal:
    """In the scan's own arbitrary units, or on CT in Hounsfield units."""

    # Each is None if no voxel has a value.
    mean: float | None = None
    standard_deviation: float | None = None
    median: float | None = None
    percentile_5: float | None = None
    percentile_95: float | None = None
    missing_percent: float = 100.0  # NaN or infinite in the file, and left out


def signal_statistics(values: Array, missing: Mask | None = None) -> Signal:
    known = np.sort(values if missing is None else values[~missing], axis=None)
    if not known.size:
        return Signal()
    # As np.percentile gives them, which takes five times as long as the sort.
    share, rank = np.modf((known.size - 1) * np.array([0.5, 0.05, 0.95]))
    below, above = (known.take(rank.astype(int) + step, mode="clip").astype(float) for step in (0, 1))
    figures = (known.mean(dtype=float), known.std(dtype=float), *(below + share * (above - below)))
    return Signal(*map(float, (*figures, 100 * (values.size - known.size) / values.size)))
