"""Statistics of the voxels inside a mask."""

from dataclasses import dataclass

import numpy as np

from liverflow.volume import Array


@dataclass(frozen=True)
class Signal:
    """In the scan's own arbitrary units."""

    mean: float
    standard_deviation: float
    median: float
    percentile_5: float
    percentile_95: float


def percentiles(values: Array, *percents: float) -> list[float]:
    """As `numpy.percentile`, whose first call costs more in imports than all measurements together."""
    ordered = np.sort(values, axis=None)
    found = []
    for percent in percents:
        index, fraction = divmod(percent / 100 * (ordered.size - 1), 1)
        low, high = ordered[int(index)], ordered[min(int(index) + 1, ordered.size - 1)]
        found.append((1 - fraction) * float(low) + fraction * float(high))
    return found


def signal_statistics(values: Array) -> Signal:
    mean, deviation = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    return Signal(float(mean), float(deviation), *percentiles(values, 50, 5, 95))
