"""Lesions in a result: their figures, and what they take from the liver and its parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liverflow.anatomy.structures import LESION
from liverflow.measurements.lesions import burden_of, lesion_figures
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.lesions import SuppliedLesion, supplied_lesions, united
from liverflow.segmentation.regions import Origin, Region

_CUT = Finding("lesion_cut_off", "It reaches the end of the image, so its size is not known.")
_LEAST_CUT_SHARE = 0.25  # of its widest section; a smaller one at the image's end is its tip


def with_total(result: Result) -> Result:
    """With the region `lesion`, the union of the confirmed ones. One that comes unnumbered is split first."""
    regions = dict(result.regions)
    if (merged := regions.pop(LESION.name, None)) and not result.lesions:
        pieces = supplied_lesions([SuppliedLesion(merged.labels, None, merged.origin)])
        regions |= {piece.name: piece for piece in pieces}
    result = replace(result, regions=regions)
    if not (confirmed := [lesion for lesion in result.lesions if lesion.standing == "confirmed"]):
        return result
    kinds = {lesion.origin.kind for lesion in confirmed}
    origin = Origin(kinds.pop() if len(kinds) == 1 else "edited")
    return result.with_regions(Region(LESION, united([lesion.labels for lesion in confirmed]), "ok", origin))


def measured(result: Result) -> Result:
    """Call it after `with_total`, once every other region is in place and judged."""
    first_segment = result.regions.get("segment_1")
    segments = first_segment.labels if first_segment and first_segment.status == "ok" else None
    lesions = [_judged(lesion, result) for lesion in result.lesions]
    lesions = [replace(lesion, lesion=lesion_figures(lesion, result.scan, segments)) for lesion in lesions]
    result = result.with_regions(*lesions)
    if total := result.regions.get(LESION.name):
        total = _with_status_of(total, [each for each in lesions if each.standing == "confirmed"], result)
        parts = [region for region in result.found if region.holds_liver_tissue]
        result = result.with_regions(total, *(_less(total, part) for part in parts))
    return replace(
        result,
        burden=burden_of(
            lesions, total, checked=bool(result.outlines and result.outlines.are_lesions_checked)
        ),
    )


def _less(total: Region, region: Region) -> Region:
    count = np.count_nonzero(region.within(total.box) & total.cropped)
    return replace(region, lesion_volume_ml=int(count) * region.labels.voxel_ml)


def _judged(lesion: Region, result: Result) -> Region:
    """A lesion can be whole in a liver that is cut off, but is no surer than a liver that is in doubt."""
    if result.status == "doubtful":
        return replace(lesion, status="doubtful", is_rejected=result.liver.is_rejected)
    if lesion.status == "ok" and _is_cut(lesion):
        return replace(lesion, status="partial", findings=(_CUT, *lesion.findings))
    return _with_share(lesion, result)


def _is_cut(lesion: Region) -> bool:
    for axis, (side, size) in enumerate(zip(lesion.box, lesion.labels.shape, strict=True)):
        if side.start == 0 or side.stop == size:
            areas = np.count_nonzero(np.moveaxis(lesion.cropped, axis, 0), axis=(1, 2))
            if max(areas[0] * (side.start == 0), areas[-1] * (side.stop == size)) > _LEAST_CUT_SHARE * max(
                areas
            ):
                return True
    return False


def _with_status_of(total: Region, lesions: Sequence[Region], result: Result) -> Region:
    status: Status = next((lesion.status for lesion in lesions if lesion.status != "ok"), "ok")
    return _with_share(replace(total, status=status, is_rejected=result.liver.is_rejected), result)


def _with_share(region: Region, result: Result) -> Region:
    if region.status == result.status == "ok" and region.standing == "confirmed":
        return replace(region, share_percent=100 * region.voxel_count / result.liver.voxel_count)
    return region
