"""Statistics of the voxels inside a mask."""

from dataclasses import dataclass

import numpy as np

from liverflow.volume import Array, Mask


@dataclass(frozen=True)
class Signal:
    """In the scan's own arbitrary units."""

    # Each is None if no voxel has a value.
    mean: float | None = None
    standard_deviation: float | None = None
    median: float | None = None
    percentile_5: float | None = None
    percentile_95: float | None = None
    missing_percent: float = 100.0  # NaN or infinite in the file, and left out


def signal_statistics(values: Array, missing: Mask | None = None) -> Signal:
    known = (values if missing is None else values[~missing]).astype(np.float64)
    if not known.size:
        return Signal()
    figures = (known.mean(), known.std(), *np.percentile(known, [50, 5, 95]))
    return Signal(*map(float, (*figures, 100 * (values.size - known.size) / values.size)))
