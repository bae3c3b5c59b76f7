"""A planned operation: the remnant and the graft as regions, and the figures of every named operation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from liverflow.anatomy.operations import OPERATIONS, operation_name
from liverflow.anatomy.structures import STRUCTURES
from liverflow.measurements.resection import Figure, LiverPart, Resection, ResectionBasis
from liverflow.pipeline.options import Options
from liverflow.pipeline.segments import judged_segments, margin_of, with_figures
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region

Segments = Mapping[int, Region]  # all eight by number, or none


def with_resection_plan(result: Result, options: Options) -> Result:
    """Call it once the liver is measured. A second call gives the same."""
    lesions = result.regions.get("lesion")
    context = ResectionBasis(
        _piece(result.liver, lesions),
        result.liver.volume_factors,
        result.measurements.standard_volume if result.measurements else None,
        options.recipient_weight_kg,
    )
    if result.status == "ok":
        result = result.with_regions(*judged_segments(result, context))
    segments = _segments_of(result)
    drawn = result.regions.get("remnant") or result.regions.get("graft")
    gone = options.resect
    if drawn and (earlier := _earlier_resection(drawn, segments)):
        drawn, gone = None, gone or earlier

    operations = []
    if segments and segments[1].status == result.status == "ok":
        pieces = {number: _piece(region, lesions) for number, region in segments.items()}
        for removed in dict.fromkeys([*OPERATIONS.values(), *filter(None, [gone])]):
            left = [piece for number, piece in pieces.items() if number not in removed]
            remnant = LiverPart(
                sum(piece.volume_ml for piece in left), sum(piece.lesion_ml for piece in left)
            )
            margin = margin_of(segments[1], removed)
            operations.append(context.resection(operation_name(removed), removed, remnant, margin))
    result = replace(
        result, operations=tuple(operations), resection=None, recipient_weight_kg=options.recipient_weight_kg
    )

    if drawn:
        result = _with_drawn(result, drawn, overrules=gone is not None)
        if result.status == "ok":
            resection = context.resection(None, None, _piece(result.regions["remnant"], lesions), None)
            result = _with_resection(result, resection, context)
    elif gone and segments:
        result = _with_segments_removed(result, segments[1], gone)
        if chosen := next((resection for resection in operations if resection.segments == gone), None):
            result = _with_resection(result, chosen, context)
    elif gone:
        message = "No remnant: the mask gives only some of the segments. Supply all eight, or none."
        result = result.with_findings(Finding("segments_incomplete", message))
    elif options.recipient_weight_kg:
        message = "No graft-to-recipient ratio: name the graft with --resect, or supply a remnant."
        result = result.with_findings(Finding("no_graft", message))
    return result


def _segments_of(result: Result) -> Segments:
    found = {r.structure.labels[0]: r for r in result.regions.values() if r.structure.role == "segment"}
    return found if len(found) == 8 else {}


def _earlier_resection(part: Region, segments: Segments) -> tuple[int, ...]:
    """The segments removed, if the remnant is ours and nobody has redrawn it, as when it is read back."""
    if "resected_segments" in part.figures:
        return tuple(part.figures["resected_segments"])
    if not (part.origin.is_estimate and segments and part.name == "remnant"):
        return ()
    labels = segments[1].labels
    left = np.flatnonzero(np.bincount(labels.cropped[part.within(labels.box)])).tolist()
    untouched = part.voxel_count == sum(segments[number].voxel_count for number in left if number)
    return tuple(number for number in segments if untouched and number not in left)


def _piece(region: Region, lesions: Region | None) -> LiverPart:
    in_lesions = np.count_nonzero(region.within(lesions.box) & lesions.cropped) if lesions else 0
    return LiverPart(region.voxel_count * region.labels.voxel_ml, int(in_lesions) * region.labels.voxel_ml)


def _with_segments_removed(result: Result, segment: Region, gone: tuple[int, ...]) -> Result:
    left = tuple(number for number in range(1, 9) if number not in gone)
    figures = {"operation": operation_name(gone), "resected_segments": list(gone)}
    alike = (segment.labels, segment.status, segment.origin)
    return result.with_regions(
        Region(STRUCTURES["remnant"], *alike, left, segment.findings, figures=figures),
        Region(STRUCTURES["graft"], *alike, gone, segment.findings, figures=figures),
    )


def _with_drawn(result: Result, drawn: Region, *, overrules: bool) -> Result:
    """The user's remnant, with the rest of the liver as the graft; or the other way round."""
    message = f"The supplied {drawn.name} takes the place of the one that --resect names."
    findings = (Finding("resection_supplied", message),) if overrules else ()
    rest = result.liver.labels.relabelled(result.liver.cropped & ~drawn.within(result.liver.box))
    other = STRUCTURES["graft" if drawn.name == "remnant" else "remnant"]
    return result.with_regions(
        Region(drawn.structure, drawn.labels, "ok", drawn.origin, findings=findings),
        Region(other, rest, "ok", replace(drawn.origin, labels=())),
    )


def _with_resection(result: Result, resection: Resection, context: ResectionBasis) -> Result:
    remnant = with_figures(result.regions["remnant"], resection.remnant_ml, resection.remnant_percent)
    figures = {
        **remnant.figures,
        "functional_liver_ml": context.liver.functional_ml,
        **_entries("standard_urata", resection.standard_urata_percent),
        **_entries("standard_vauthey", resection.standard_vauthey_percent),
    }
    findings = remnant.findings
    if lesion_ml := resection.remnant_lesion_ml:
        message = f"{lesion_ml:.1f} mL of lesion stay in the remnant, and do not count in its share."
        findings += (Finding("lesion_in_remnant", message),)
    assert resection.graft_percent
    graft = with_figures(result.regions["graft"], resection.graft_ml, resection.graft_percent)
    ratio = {
        "recipient_weight_kg": context.recipient_weight_kg,
        **_entries("graft_to_recipient", resection.graft_to_recipient_percent),
    }
    return replace(result, resection=resection).with_regions(
        replace(remnant, figures=figures, findings=findings),
        replace(graft, figures={**graft.figures, **ratio}),
    )


def _entries(name: str, percent: Figure | None) -> dict[str, Any]:
    return {
        f"{name}_percent": percent.value if percent else None,
        f"{name}_interval_percent": percent.interval if percent else None,
    }
