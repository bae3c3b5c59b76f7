"""From a scan to a result, by the user's own mask."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from liverflow.anatomy.structures import finder_of
from liverflow.checks.coverage import judge_coverage
from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.pipeline.completion import with_derived
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.slices import check_options
from liverflow.pipeline.verdicts import completed_with_verdict
from liverflow.readers import Study
from liverflow.results.outlines import Outlines
from liverflow.results.record import Review
from liverflow.results.result import Result
from liverflow.results.revisions import now
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.marks import UNCORRECTED
from liverflow.segmentation.regions import Region
from liverflow.store.mask_file import automatic_status
from liverflow.system.cores import usable_cores

_UNCHANGED = Finding("unchanged", "The mask is liverflow's own automatic one, unchanged.")


def run_supplied(
    scan: Volume,
    mask: object,
    options: Options,
    *,
    study: Path | Study | None = None,
    segmenter: Segmenter | None = None,
    threads: int | None = None,
) -> Result:
    """`measure`, for a scan that `read` has returned. A `segmenter` saves loading the network."""
    check_options(scan, options)
    # The mask is checked as if nobody had accepted it, since an acceptance may lapse or be withdrawn.
    drawn_on, regions = _drawn(scan, mask, replace(options, reviewed_by=None), study or scan.source.path)
    given = {region.name for region in regions} if drawn_on is scan else set()
    organs = [name for name in options.structures if not finder_of(name) and name not in given]

    @cache
    def automatic() -> Result:
        network = (segmenter or Segmenter(threads=threads)).network
        return network.outline(scan, organs, pixel_mm=options.pixel_mm)

    if drawn_on is not scan:
        from liverflow.pipeline.other_masks import carried_regions

        regions = carried_regions(regions, drawn_on, scan, automatic().mask)
    outlines = Outlines(tuple(with_coverage_judged(scan, region) for region in regions))
    if organs:
        found = automatic().regions
        outlines = outlines.with_groups({name: [found[name]] for name in organs if name in found})
    outlines = outlines.with_groups({"liver": [checked_liver(scan, outlines.regions, automatic)]})
    result = Result.of(scan, with_derived(outlines, scan, options.structures, threads or usable_cores()))
    if options.reviewed_by:
        review = Review("accepted", options.reviewed_by.strip(), now(), outlines.liver.checksum)
        result = replace(result, review=review)
    return completed_with_verdict(
        replace(result, find_probability=lambda: automatic().probability()), options, study
    )


def _drawn(
    scan: Volume, mask: object, options: Options, study: Path | Study | None
) -> tuple[Volume, list[Region]]:
    """The mask's regions, and the series that they lie on: the scan, or else another of its study."""
    from liverflow.pipeline.labels import supplied_regions
    from liverflow.readers.maps import same_study
    from liverflow.readers.masks.locating import scan_under

    try:
        return scan, supplied_regions(scan, mask, options)
    except InputError:
        in_study = (
            study and scan.source.dicom_frames and not scan.is_slice and not isinstance(mask, np.ndarray)
        )
        stacks = same_study(scan, study) if study and in_study else []
        others = [
            each for each in stacks if each.source.stack_id != scan.source.stack_id and each.shape[2] > 1
        ]
        if not (other := scan_under(mask, others)):
            raise
    return other, supplied_regions(other, mask, options)


def checked_liver(scan: Volume, regions: Iterable[Region], automatic: Callable[[], Result]) -> Region:
    """A person's liver, compared with the network's. A model's mask is no better for being handed back."""
    result = Result(scan, {region.name: region for region in regions})
    liver = result.liver
    status = automatic_status(liver.origin.path) if liver.origin.path else None
    if not scan.is_slice:
        from liverflow.checks.supplied import outline_doubts

        liver = liver.doubted(*outline_doubts(result, network := automatic().liver))
        if not status and liver.box == network.box and np.array_equal(liver.cropped, network.cropped):
            status = network.status
    if not status or liver.status == "doubtful":
        return liver
    if status == "doubtful":
        return liver.doubted(UNCORRECTED)
    return replace(liver, findings=(*liver.findings, _UNCHANGED))


def with_coverage_judged(scan: Volume, region: Region) -> Region:
    """An organ, with what the scan's edges say of it."""
    if region.structure.is_inside_liver:
        return region
    assessment = judge_coverage(scan, region.mask, region.name)
    if region.status == "doubtful":
        return replace(region, findings=region.findings + assessment.findings)
    return replace(region, status=assessment.status, findings=assessment.findings + region.findings)
