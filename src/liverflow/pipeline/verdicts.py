"""What a reviewer's word does to a result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from liverflow.checks.coverage import judge_coverage
from liverflow.pipeline.completion import complete
from liverflow.pipeline.options import Options
from liverflow.pipeline.supplied import UNCORRECTED, vouched_for
from liverflow.readers import Study
from liverflow.results.record import Review
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region
from liverflow.store.contents import Contents

REJECTED = Finding("rejected", "A reviewer rejected this outline.")


def changes_status(verdict: str | None, status: str) -> bool:
    return status != "no_liver" and (verdict == "rejected" or (verdict, status) == ("accepted", "doubtful"))


def with_standing_verdict(
    result: Result, contents: Contents, options: Options, study: Path | Study | None = None
) -> Result:
    """With the folder's verdict, if that was given on this very mask, and its doubts of the other organs."""
    if not options.reviewed_by and (doubted := list(_still_doubted(result, contents))):
        result = completed_again(replace(result, maps={}).with_regions(*doubted), options, study)
    review = contents.record.get("review")
    if result.review or not review or review["mask_sha256"] != result.liver.checksum:
        return result
    return with_verdict(result, Review(**review), options, study)


def _still_doubted(result: Result, contents: Contents) -> Iterator[Region]:
    """A doubtful mask that an editor has saved again untouched is no better for that."""
    liver, automatic = result.liver, contents.automatic or {}
    size = {"imaged_volume_ml": liver.imaged_volume_ml, "area_pixels": liver.voxel_count}
    if (
        result.supplied
        and not result.review
        and automatic.get("status") == "doubtful" != liver.status
        and all(automatic.get(key, value) == value for key, value in size.items())
    ):
        yield liver.doubted(UNCORRECTED)
    for name, before in contents.record.get("structures", {}).items():
        now = result.regions.get(name)
        if (
            now
            and (before["role"], before["status"]) == ("organ", "doubtful")
            and now.status != "doubtful"
            and now.origin.kind != "model"
            and now.imaged_volume_ml == before["imaged_volume_ml"]
        ):
            yield replace(now, status="doubtful", findings=findings_in(before))


def findings_in(described: Mapping[str, Any]) -> tuple[Finding, ...]:
    return tuple(
        Finding(each["code"], each["message"], (at := each.get("position_mm")) and tuple(at))
        for each in described["findings"]
    )


def with_verdict(
    result: Result, review: Review | None, options: Options, study: Path | Study | None = None
) -> Result:
    """A rejected outline has no volume. An accepted one has, unless the scan itself is cut or at fault."""
    if not review or not changes_status(review.verdict, result.status):
        return replace(result, review=review)
    liver = result.liver
    if review.verdict == "rejected":
        liver = liver.doubted(REJECTED)
    else:
        covered = judge_coverage(result.scan, liver.mask)
        liver = replace(liver, status=covered.status, findings=covered.findings)
        liver = vouched_for(result.scan, liver, lambda: result.findings)
    # Whatever lies in the liver took its status from it.
    regions = [liver, *(_anew(r) for r in result.regions.values() if r.name != "liver" and not is_derived(r))]
    bare = replace(result, regions={region.name: region for region in regions}, maps={}, review=review)
    return replace(completed_again(bare, options, study), unreviewed=result.liver)


def is_derived(region: Region) -> bool:
    """Whether `complete` makes it from the liver."""
    return region.origin.kind == "model" and region.structure.role != "organ"


def completed_again(result: Result, options: Options, study: Path | Study | None) -> Result:
    """`complete`, for a liver that already has the findings which that adds."""
    result = complete(result, options, study)
    return result.with_regions(replace(result.liver, findings=tuple(dict.fromkeys(result.findings))))


def _anew(region: Region) -> Region:
    return region if region.structure.role == "organ" else replace(region, status="ok")
