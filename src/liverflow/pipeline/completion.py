"""From judged regions to a whole result: the structures derived from them, and every measurement."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from liverflow.anatomy.structures import finder_of
from liverflow.checks.body_size import scale_doubt
from liverflow.checks.header import header_doubts, header_notes
from liverflow.imaging.volume import Volume
from liverflow.measurements.figures import take_measurements
from liverflow.measurements.standard import find_body_size
from liverflow.pipeline.options import Options
from liverflow.pipeline.slices import with_area
from liverflow.readers import Study
from liverflow.results.exam import OutlinedSeries
from liverflow.results.outlines import Outlines, grouped
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region
from liverflow.system.threads import in_parallel

_NOT_WHOLE = Finding(
    "liver_not_whole", "The segments cannot be estimated, because the scan cuts off part of the liver."
)


def complete(
    result: Result,
    options: Options,
    study: Path | Study | None = None,
    threads: int = 1,
    series: tuple[OutlinedSeries, ...] = (),
) -> Result:
    """`study` is where to look for other images, if not at the scan's own path.

    `series` are those of the exam, for a result that comes without its outlines.
    """
    # A result that comes with its outlines has all the structures that it is to have.
    lacking = () if result.outlines else options.structures
    outlines = result.outlines or Outlines(
        tuple(result.regions.values()), unsure_mm2=result.unsure_mm2, series=series
    )
    result = replace(result, outlines=outlines)
    if not outlines.series:
        return _completed(with_header_doubts(result, options), options, lacking, study, threads)
    from liverflow.pipeline import exam

    result, checked = exam.cross_checked(with_header_doubts(result, options), outlines.series)
    result = _completed(result, options, lacking, study, threads)
    return exam.with_exam(result, checked, study or result.scan.source.path, threads)


def with_header_doubts(result: Result, options: Options) -> Result:
    """Those that are about every volume of the scan."""
    if result.status == "no_liver":
        return result
    doubts = header_doubts(result.scan) + _scale_doubts(result, options)
    organs = [region for region in result.found if not region.structure.is_inside_liver]
    return result.with_regions(*(organ.doubted(*doubts) for organ in organs)) if doubts else result


def _completed(
    result: Result, options: Options, lacking: tuple[str, ...], study: Path | Study | None, threads: int
) -> Result:
    assert result.outlines
    if result.status == "no_liver":
        return with_area(result, options) if result.scan.is_slice else result
    if result.scan.is_slice:
        return with_area(result.with_findings(*header_notes(result.scan)), options)
    derived = with_derived(result.outlines, result.scan, lacking, threads)
    result = _with_liver_figures(result, options, study)
    new = [region for region in derived.regions if region.name not in result.regions]
    result = replace(result.with_regions(*new), outlines=derived)
    has_lesions = "lesion" in (*derived.groups, *options.structures) or derived.lesions_checked
    if has_lesions:
        from liverflow.pipeline import lesions

        result = lesions.with_total(result)
    if len(result.regions) > 1 or options.recipient_weight_kg:
        from liverflow.pipeline.planning import with_resection_plan

        result = with_resection_plan(result, options)
    others = [region for region in result.regions.values() if region is not result.liver]
    result = result.with_regions(
        *(_measured(each, result) for each in others if each.structure.role != "lesion")
    )
    if has_lesions:
        result = lesions.measured(result)
    if options.maps or result.scan.source.study_has_maps:
        from liverflow.pipeline.maps import with_maps

        result = with_maps(result, options.maps, study or result.scan.source.path, threads)
    return result


def _scale_doubts(result: Result, options: Options) -> tuple[Finding, ...]:
    """A reviewer knows whether the patient is a child, but cannot overrule the weight."""
    weight_kg = options.weight_kg or result.scan.source.patient.weight_kg
    is_accepted = result.review and result.review.verdict == "accepted"
    if result.status != "ok" or result.scan.is_slice or (is_accepted and not weight_kg):
        return ()
    return (doubt,) if (doubt := scale_doubt(result.scan, result.liver, weight_kg)) else ()


def with_derived(outlines: Outlines, scan: Volume, groups: Iterable[str], threads: int = 1) -> Outlines:
    """With those of the groups that they lack, and that a finder makes from the scan and the liver."""
    if scan.is_slice or outlines.liver.status == "no_liver":
        return outlines
    names = [finder_of(group) for group in groups if outlines.lacks(group)]
    finders = [resolve_name(name) for name in names if name]
    answers = in_parallel(lambda find: find(scan, outlines.liver, threads), finders, threads)
    found = [region for regions in answers for region in regions]
    return outlines.with_groups(grouped(found)) if found else outlines


def _measured(region: Region, result: Result) -> Region:
    """An organ stands alone. What lies in the liver is trusted no more than the liver is."""
    if not region.structure.is_inside_liver:
        if not region.voxel_count:
            return region
        figures = take_measurements(result.scan, region.cropped, region.box, whole=region.status == "ok")
        return replace(region, measurements=figures)
    if region.origin.is_estimate and result.status == "partial":
        region = region.doubted(_NOT_WHOLE)
    status = result.status if region.status == "ok" else region.status
    if status != "ok":
        return replace(region, status=status, share_percent=None, share_interval_percent=None)
    if region.share_percent is None:
        return replace(region, share_percent=100 * region.voxel_count / result.liver.voxel_count)
    return region


def _with_liver_figures(result: Result, options: Options, study: Path | Study | None) -> Result:
    scan = result.scan
    body, findings = find_body_size(scan.source.patient, options.height_cm, options.weight_kg)
    fat_fraction = fat_map = None
    if options.fat_fraction and scan.is_ct:
        findings += (Finding("fat_not_mri", "No fat fraction: it needs MRI, and the scan is CT."),)
    elif options.fat_fraction:
        from liverflow.pipeline.fat_pair import fat_fraction_of

        named = options.fat_fraction if isinstance(options.fat_fraction, Mapping) else None
        fat_fraction, fat_map, fat_findings = fat_fraction_of(result, named, study or scan.source.path)
        findings += fat_findings
    figures = take_measurements(
        scan,
        result.liver.cropped,
        result.liver.box,
        whole=result.status == "ok",
        body=body,
        labels=result.liver.origin.labels,
        fat_fraction=fat_fraction,
    )
    if share := figures.signal.missing_percent:
        message = f"{share:.3g} % of the liver's voxels have no value, and are left out of its signal."
        findings += (Finding("missing_voxels", message),)
    liver = replace(
        result.liver, measurements=figures, findings=result.findings + findings + header_notes(scan)
    )
    return replace(result.with_regions(liver), fat_fraction_map=fat_map)
