"""From a scan to a result, by the user's own mask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Unpack

import numpy as np

from liverflow.anatomy.structures import finder_of, members
from liverflow.checks.body_size import LARGEST_HALVED_ML
from liverflow.checks.coverage import judge_coverage
from liverflow.checks.plausibility import height_to_width, implausibilities
from liverflow.checks.slice_step import FLAT
from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.ahead import working_ahead
from liverflow.pipeline.completion import complete, has_group
from liverflow.pipeline.options import Choices, Options
from liverflow.pipeline.public import Result as PublicResult
from liverflow.pipeline.public import public
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.slices import check_options
from liverflow.readers import Study, read
from liverflow.results.result import Result, review_given
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region
from liverflow.store.mask_file import automatic_status

UNCORRECTED = Finding("uncorrected", "The mask is liverflow's own, which failed its checks or was rejected.")
_UNCHANGED = Finding("unchanged", "The mask is liverflow's own automatic one, with no edit.")


def measure(
    scan: object,
    mask: object,
    *,
    labels: Iterable[int] | None = None,
    roles: Mapping[int, str] | None = None,
    reviewed_by: str | None = None,
    threads: int | None = None,
    **choices: Unpack[Choices],
) -> PublicResult:
    """Check and measure a mask that the user supplies: a file, an image, or an array on the scan's grid.

    The liver is all of the mask's labels together, or those in `labels`. `roles` says what else a label is.
    `reviewed_by` accepts the outline on that person's word.
    """
    chosen = None if labels is None else tuple(labels)
    options = Options.of({**choices, "labels": chosen, "roles": roles, "reviewed_by": reviewed_by})
    return public(run_supplied(read(scan, series=options.series), mask, options, threads=threads))


def run_supplied(
    scan: Volume,
    mask: object,
    options: Options,
    *,
    study: Path | Study | None = None,
    segmenter: Segmenter | None = None,
    threads: int | None = None,
    drawn: Mapping[str, Array] | None = None,
) -> Result:
    """`measure`, for a scan that `read` has returned. A `segmenter` saves loading the network.

    A reviewer's edit is a mapping from the names of structures or groups to their arrays.
    `drawn` are groups that the user drew earlier, which stand unless the mask gives them.
    """
    from liverflow.pipeline.labels import supplied_regions

    check_options(scan, options)
    regions = supplied_regions(scan, mask, options)
    given = {region.structure.group for region in regions}
    if others := {group: labels for group, labels in (drawn or {}).items() if group not in given}:
        liver_mask = regions[0].mask
        others = {g: a if members(g)[0].role == "organ" else a * liver_mask for g, a in others.items()}
        regions += supplied_regions(scan, {"liver": liver_mask, **others}, Options())[1:]
    result = Result(scan, {region.name: covered(scan, region) for region in regions})

    @cache
    def automatic() -> Result:
        network = (segmenter or Segmenter(threads=threads)).network
        with working_ahead(scan, options):
            return network.outline(scan, organs, pixel_mm=options.pixel_mm)

    organs = [name for name in options.structures if not finder_of(name) and not has_group(result, name)]
    if organs:
        result = result.with_regions(
            *(region for region in automatic().regions.values() if region.name in organs)
        )
    if options.reviewed_by:
        review = review_given("accepted", options.reviewed_by.strip(), result.liver)
        liver = vouched_for(scan, result.liver, lambda: automatic().findings)
        result = replace(result.with_regions(liver), review=review)
    else:
        result = result.with_regions(_checked(result, automatic))
    result = replace(result, find_probability=lambda: automatic().probability())
    return complete(result, options, study)


def _checked(result: Result, automatic: Callable[[], Result]) -> Region:
    """A model's mask is no better for being handed back."""
    liver = result.liver
    status = automatic_status(liver.origin.path) if liver.origin.path else None
    if not result.scan.is_slice:
        from liverflow.checks.supplied import outline_doubts

        liver = liver.doubted(*outline_doubts(result, network := automatic().liver))
        if not status and liver.box == network.box and np.array_equal(liver.cropped, network.cropped):
            status = network.status
    if not status or liver.status == "doubtful":
        return liver
    return (
        liver.doubted(UNCORRECTED)
        if status == "doubtful"
        else replace(liver, findings=(*liver.findings, _UNCHANGED))
    )


def vouched_for(scan: Volume, liver: Region, doubts: Callable[[], Iterable[Finding]]) -> Region:
    """A reviewer answers for the outline, but cannot see that the voxels have a wrong size.

    `liver` is judged only for its coverage, and `doubts` gives the network's findings.
    """
    if scan.is_slice:
        return liver
    odd = {found.code: found for found in implausibilities(scan, liver.mask, whole=liver.status == "ok")}
    lasting = [odd["thick_slices"]] if "thick_slices" in odd else []
    # An infant's liver is small, and a regrown one flat. These are notes, unless the anatomy disagrees too.
    notes = [odd[code] for code in ("implausible_size", "implausible_shape") if code in odd]
    liver = replace(liver, findings=(*liver.findings, *notes))
    is_small = liver.voxel_count * scan.voxel_ml < LARGEST_HALVED_ML
    if notes or (liver.status == "ok" and (is_small or height_to_width(scan, liver.box) < FLAT)):
        lasting += [found for found in doubts() if found.code == "header_contradicts_anatomy"]
    return liver.doubted(*lasting)


def covered(scan: Volume, region: Region) -> Region:
    if region.structure.is_inside_liver:
        return region
    assessment = judge_coverage(scan, region.mask, region.name)
    if region.status == "doubtful":
        return replace(region, findings=region.findings + assessment.findings)
    return replace(region, status=assessment.status, findings=assessment.findings + region.findings)
