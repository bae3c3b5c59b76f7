"""Rule 4: a figure is no surer than what it is made from. This is what a verdict does to the figures."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from liverflow.checks.body_size import LARGEST_HALVED_ML
from liverflow.checks.coverage import judge_coverage
from liverflow.checks.plausibility import height_to_width, implausibilities
from liverflow.checks.slice_step import FLAT
from liverflow.imaging.volume import Volume
from liverflow.pipeline.completion import complete
from liverflow.pipeline.options import Options
from liverflow.readers import Study
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region

REJECTED = Finding("rejected", "A reviewer rejected this outline.")


def completed_with_verdict(result: Result, options: Options, study: Path | Study | None = None) -> Result:
    """`complete`, with the effect of the result's own `review`."""
    verdict = result.review.verdict if result.review and result.status != "no_liver" else None
    if verdict == "accepted" and result.status == "doubtful":
        result = result.with_regions(_accepted(result.scan, result.liver))
    if verdict != "rejected":
        return complete(result, options, study)
    organs = [region for region in result.found if not region.structure.is_inside_liver]
    result = complete(result.with_regions(*(organ.doubted(REJECTED) for organ in organs)), options, study)
    return result.with_regions(
        *(replace(r, is_rejected=True, measurements=None) for r in result.regions.values())
    )


def _accepted(scan: Volume, liver: Region) -> Region:
    """A reviewer answers for the outline, but cannot make a cut scan whole, or mend its voxel size."""
    doubts = {finding.code: finding for finding in liver.findings}
    coverage = judge_coverage(scan, liver.mask)
    # All that the checks say of a model's mask is doubt. A person's may also have notes, as on its labels.
    notes = (
        [] if liver.origin.kind == "model" else [each for each in liver.findings if each not in liver.doubts]
    )
    liver = replace(liver, status=coverage.status, findings=(*coverage.findings, *notes), doubts=())
    if "stops_short" in doubts:  # the mask ends before the scan does, and the liver does not
        liver = replace(liver, status="partial", findings=(doubts["stops_short"], *liver.findings))
    if scan.is_slice:
        return liver

    odd = {found.code: found for found in implausibilities(scan, liver.mask, whole=liver.status == "ok")}
    lasting = [odd["thick_slices"]] if "thick_slices" in odd else []
    # An infant's liver is small, and a regrown one flat. These are notes, unless the anatomy disagrees too.
    unusual = [odd[code] for code in ("implausible_size", "implausible_shape") if code in odd]
    is_small = liver.voxel_count * scan.voxel_ml < LARGEST_HALVED_ML
    is_odd = unusual or (liver.status == "ok" and (is_small or height_to_width(scan, liver.box) < FLAT))
    if is_odd and "header_contradicts_anatomy" in doubts:
        lasting.append(doubts["header_contradicts_anatomy"])
    return replace(liver, findings=(*liver.findings, *unusual)).doubted(*lasting)
