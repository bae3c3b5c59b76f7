"""Couinaud's segments as regions: estimating them, and saying how far the estimate holds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from liverflow.imaging.grid import crop
from liverflow.imaging.volume import Volume
from liverflow.measurements.resection import Figure, ResectionBasis
from liverflow.methods.shapes.missing import find_missing
from liverflow.methods.shapes.model import shipped
from liverflow.methods.shapes.segments import divide, margin_percent
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Origin, Region, regions_of

NOTE = "estimated from shape, not from the veins"
RESECTED_PERCENT = 8.0  # see "Missing parts" in docs/evidence/segments.md


def estimate(scan: Volume, liver: Region, threads: int = 1) -> list[Region]:
    """Its networks are too small to gain from `threads`, which every finder is given."""
    labels = liver.labels.relabelled(divide(_mask_of(scan, liver)))
    origin = Origin("model", shipped("segments").file.provenance, note=NOTE, is_estimate=True)
    return regions_of("segments", labels, "ok", origin)


def judged_segments(result: Result, context: ResectionBasis) -> list[Region]:
    """The estimated segments, lobes and sections of a liver that is `ok`: doubted, or with intervals."""
    regions = [r for r in result.regions.values() if r.structure.group == "segments" and r.origin.is_estimate]
    if regions and (doubt := looks_resected(_mask_of(result.scan, result.liver))):
        return [replace(region, status="doubtful", findings=(doubt,)) for region in regions]
    return [with_intervals(region, context, margin_of(region, region.values)) for region in regions]


def looks_resected(mask: Volume) -> Finding | None:
    parts = find_missing(mask).parts
    if not parts or parts[0].share_percent < RESECTED_PERCENT:
        return None
    message = (
        f"The liver looks already resected: its shape lacks about {parts[0].share_percent:.0f} %. "
        "Its segments cannot be estimated."
    )
    return Finding("looks_resected", message, parts[0].centre_mm)


def margin_of(region: Region, segments: Iterable[int]) -> float | None:
    """For a union of the segments that `region` is one of. None if they are a person's, and no estimate."""
    return margin_percent(segments) if region.origin.is_estimate else None


def with_intervals(region: Region, context: ResectionBasis, margin: float | None) -> Region:
    volume_ml = region.voxel_count * region.labels.voxel_ml
    share = context.share(volume_ml, margin, context.liver.volume_ml)
    return with_figures(region, context.volume(volume_ml, margin), share)


def with_figures(region: Region, volume_ml: Figure, share: Figure) -> Region:
    factors = None
    if volume_ml.interval and volume_ml.value > 0:
        factors = (volume_ml.interval[0] / volume_ml.value, volume_ml.interval[1] / volume_ml.value)
    return replace(
        region, share_percent=share.value, share_interval_percent=share.interval, volume_factors=factors
    )


def _mask_of(scan: Volume, liver: Region) -> Volume:
    return Volume(liver.cropped, crop(scan, liver.box).affine)
