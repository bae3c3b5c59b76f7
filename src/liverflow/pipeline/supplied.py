"""From a scan to a result, by the user's own mask."""

from __future__ import annotations

from collections.abc import Iterable

from liverflow.checks import judge_coverage
from liverflow.pipeline.options import FatChoice, Options
from liverflow.pipeline.result import Result, measured
from liverflow.readers import read
from liverflow.volume import Volume


def measure(
    scan: object,
    mask: object,
    *,
    series: str | None = None,
    labels: Iterable[int] | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    fat_fraction: FatChoice = False,
) -> Result:
    """Measure a mask that the user supplies: a file, an image, or an array on the scan's grid.

    The liver is all of the mask's labels together, or those in `labels`.
    """
    options = Options(height_cm=height_cm, weight_kg=weight_kg, fat_fraction=fat_fraction)
    return measured(judge_supplied(read(scan, series=series), mask, labels), options)


def judge_supplied(scan: Volume, mask: object, labels: Iterable[int] | None) -> Result:
    from liverflow.pipeline.labels import liver_labels

    supplied, findings = liver_labels(scan, mask, labels)
    liver = supplied.array != 0
    verdict = judge_coverage(scan, liver)
    return Result(
        scan=scan,
        mask=liver,
        status=verdict.status,
        findings=verdict.findings + findings,
        measurements=None,
        model=None,
        supplied=supplied,
    )
