"""The other series of an open case's exam, as the page shows them."""

from __future__ import annotations

from typing import Any

from liverflow.errors import InputError
from liverflow.review.case import Case
from liverflow.writers.report.exam import aligned_image

_MOST_VOXELS, _QUALITY = 5_000_000, 88


def choices(case: Case) -> list[dict[str, str | None]]:
    """The case's own series, and then those that could be aligned with it. Empty if there are none."""
    series = case.contents.record.series if case.contents.record else ()
    aligned = sorted((each for each in series if each.offset_mm), key=lambda each: each.folder != ".")
    listed = [
        {"id": each.stack.id, "title": f"{each.stack.id} {each.stack.description or ''}"} for each in aligned
    ]
    return listed if len(listed) > 1 else []


def image(case: Case, stack_id: str) -> dict[str, Any]:
    with case.current():
        stored = case.stored
    series = next((each for each in stored.result.series if each.stack.id == stack_id), None)
    if not (series and series.alignment and (voxels := series.read())):
        raise InputError("That series is no longer with the scan, or cannot be aligned with it.")
    return aligned_image(series, voxels, case.view, (slice(None),) * 3, _MOST_VOXELS, _QUALITY)
