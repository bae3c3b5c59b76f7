"""Statistics of the voxels inside a mask."""

from dataclasses import dataclass

from liverflow.imaging.percentiles import percentiles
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
    known = values if missing is None else values[~missing]
    if not known.size:
        return Signal()
    median, low, high = percentiles(known, [50, 5, 95])
    missing_percent = 100 * (values.size - known.size) / values.size
    return Signal(
        float(known.mean(dtype=float)), float(known.std(dtype=float)), median, low, high, missing_percent
    )
