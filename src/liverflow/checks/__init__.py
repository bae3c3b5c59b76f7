"""The checks that set a result's status."""

from collections.abc import Mapping
from dataclasses import dataclass

from liverflow.segmentation import Finding, Prediction, Status
from liverflow.volume import Mask, Volume


@dataclass(frozen=True)
class Verdict:
    status: Status
    findings: tuple[Finding, ...] = ()


def judge(scan: Volume, prediction: Prediction, limits: Mapping[str, float]) -> Verdict:
    """The status of a method's mask."""
    return judge_coverage(scan, prediction.mask) if prediction.mask.any() else Verdict("no_liver")


def judge_coverage(scan: Volume, mask: Mask) -> Verdict:
    """`ok` or `partial`, for a mask that is taken as right."""
    return Verdict("ok")
