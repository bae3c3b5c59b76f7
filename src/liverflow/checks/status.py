"""The status of a method's mask."""

from collections.abc import Mapping

import numpy as np

from liverflow.checks.coverage import judge_coverage
from liverflow.checks.imaged_field import ImagedField
from liverflow.checks.plausibility import implausibilities
from liverflow.imaging.volume import Volume
from liverflow.segmentation.findings import Assessment, Finding
from liverflow.segmentation.prediction import Prediction, failures

_LEAST_ML = 30
_LEAST_DOUBTFUL_ML = 100  # a smaller mask that also fails the checks is no use for correction
_PARTIAL_LEEWAY = 2.0  # a cut liver is harder to outline, and has no volume to protect


def partial_limits(limits: Mapping[str, float]) -> dict[str, float]:
    """Those for a liver that the scan cuts off."""
    return {name: _PARTIAL_LEEWAY * limit for name, limit in limits.items()}


def judge(
    scan: Volume, prediction: Prediction, limits: Mapping[str, float], field: ImagedField | None = None
) -> Assessment:
    failed = failures(prediction, limits)
    volume_ml = np.count_nonzero(prediction.mask) * scan.voxel_ml
    if volume_ml < (_LEAST_DOUBTFUL_ML if failed else _LEAST_ML) and not prediction.doubts:
        return Assessment("no_liver", (Finding("no_liver", "No liver was found in this scan."),))
    coverage = judge_coverage(scan, prediction.mask, field=field)
    if coverage.status == "partial":
        failed = failures(prediction, partial_limits(limits))
    doubts = (
        *prediction.doubts,
        *failed,
        *implausibilities(scan, prediction.mask, whole=coverage.status == "ok"),
    )
    return coverage.doubted(*doubts)


def judge_organ(
    scan: Volume, prediction: Prediction, name: str, liver: Assessment, field: ImagedField | None = None
) -> Assessment:
    """Another organ from the same model. What misled it about the liver may mislead it here."""
    if not prediction.mask.any():
        return Assessment("not_found", prediction.doubts or (Finding("not_found", f"No {name} was found."),))
    assessment = judge_coverage(scan, prediction.mask, name, field).doubted(*prediction.doubts)
    if liver.status == "doubtful":
        return assessment.doubted(Finding("liver_doubtful", "The liver's outline failed its checks."))
    return assessment
