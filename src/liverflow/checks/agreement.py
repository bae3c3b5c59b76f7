"""Whether the series of one exam agree on the liver's volume."""

from collections.abc import Mapping

from liverflow.measurements.repeatability import LIVER_REPEATABILITY_PERCENT, differ_beyond_repeatability
from liverflow.segmentation.findings import Finding


def disagreements(volumes_ml: Mapping[str, float]) -> dict[str, Finding]:
    """For the `ok` volumes by series, a doubt of each that is too far from another: either may be wrong."""
    doubts = {}
    for series, volume_ml in volumes_ml.items():
        if others := [name for name, ml in volumes_ml.items() if differ_beyond_repeatability(volume_ml, ml)]:
            message = (
                f"The liver's volume differs from that in series {' and '.join(others)} by more than "
                f"{LIVER_REPEATABILITY_PERCENT:g} %, so at least one of these outlines is wrong."
            )
            doubts[series] = Finding("series_disagree", message)
    return doubts
