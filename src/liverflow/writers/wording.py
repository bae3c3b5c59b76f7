"""A result in plain lines, as the terminal and the DICOM outputs give it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from liverflow.anatomy.operations import numerals
from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.slice_names import slice_name_at
from liverflow.results.privacy import shown_description
from liverflow.segmentation.findings import TRUSTED_STATUSES

if TYPE_CHECKING:
    from liverflow.imaging.volume import Volume
    from liverflow.measurements.lesions import LesionFigures
    from liverflow.measurements.resection import Resection
    from liverflow.results.result import Result
    from liverflow.segmentation.regions import Region

_LISTED_LESIONS = 10


def summary(result: Result) -> Iterator[tuple[str, Region | None]]:
    """Each line, with the region whose figures it gives."""
    headline = {
        "ok": f"liver volume {_volume(result.liver)}",
        "partial": f"{result.imaged_volume_ml or 0:.0f} mL imaged; no whole-liver volume",
        "doubtful": "the checks failed; look at the mask and correct it before measuring",
        "no_liver": "no liver found",
    }[result.status]
    source = result.scan.source
    if result.scan.is_slice and result.status in TRUSTED_STATUSES:
        headline = _area(result)
    yield f"{result.status}: {headline}" + (" (synthetic scan)" if source.synthetic else ""), result.liver
    yield from ((f"  {remark}", None) for remark in remarks(result.liver, result.scan))
    if source.stack_id:
        description = shown_description(source, identify=False)
        yield f"series: {source.stack_id}" + (f" {description!r}" if description else ""), None
    others = [region for region in result.regions.values() if region.structure.role != "lesion"][1:]
    # What several regions have in common is said once, after the last of them.
    last = {remark: region for region in others for remark in remarks(region, result.scan)}
    for region in others:
        yield region_line(region, result), region
        yield from ((f"  {remark}", None) for remark in last if last[remark] is region)
    yield from _lesion_lines(result)
    yield from ((line, None) for line in (*_further_figures(result), *_series_lines(result)))


def _series_lines(result: Result) -> Iterator[str]:
    phases = {phase.series: phase for phase in result.enhancement}
    for series in (each for each in result.series if each.stack.id):
        words = [series.status, f"{series.volume_ml:.0f} mL" if series.volume_ml else None]
        if phase := phases.get(series.stack.id):
            percent = phase.relative_enhancement_percent.get("liver")
            words += [phase.phase or "phase unknown", f"liver {percent:+.0f} %" if percent else None]
        yield f"series {series.stack.id}: {', '.join(filter(None, words))}"
        yield from (f"  {finding.message}" for finding in series.findings if not series.is_main)
        if phase and phase.note:
            yield f"  {phase.note}"


def region_line(region: Region, result: Result) -> str:
    """Where lesions are confirmed, each volume says whether it counts them."""
    if region.lesion:
        return _lesion_line(region, region.lesion, slice_name_at(result.scan, region.lesion.position_mm))
    title = region.title[0].lower() + region.title[1:]
    if region.structure.name not in STRUCTURES:  # a user's own label
        (drawn,) = region.origin.labels
        title = f"label {drawn.label}" + (f" {drawn.name!r}" if drawn.name else "")
    if not (result.burden and result.burden.count and region.holds_liver_tissue and region.volume_ml):
        return f"{title}: {_volume(region)}{_share(region)}"
    functional, lesion = f"{region.functional_volume_ml:.0f} mL", f"{region.lesion_volume_ml:.1f} mL"
    if region.is_of_operation:
        return (
            f"{title}, less lesions: {functional}{_share(region)}; with {lesion} of lesion, {_volume(region)}"
        )
    return (
        f"{title}, with lesions: {_volume(region)}{_share(region)}; without {lesion} of lesion, {functional}"
    )


def _share(region: Region) -> str:
    if region.share_percent is None:
        return ""
    if interval := region.share_interval_percent:
        return f", {region.share_percent:.1f} % ({interval[0]:.1f} to {interval[1]:.1f})"
    return f" ({region.share_percent:.1f} %)"


def _lesion_line(region: Region, figures: LesionFigures, slice_name: str) -> str:
    title = region.title.lower()
    if region.standing == "candidate":
        title += " (candidate)"
    if region.volume_ml is None:
        return (
            f"{title}: {'cut off by the end of the image' if region.status == 'partial' else region.status}"
        )
    segment = f", in segment {numerals([figures.segment])}" if figures.segment else ""
    across = f"{figures.longest_diameter_mm:.0f} mm across on {slice_name}"
    return f"{title}: {lesion_volume(region.volume_ml)}, {across}{segment}"


def lesion_volume(volume_ml: float) -> str:
    return f"{volume_ml:.{2 if volume_ml < 1 else 1}f} mL"


def _lesion_lines(result: Result) -> Iterator[tuple[str, Region | None]]:
    if not (burden := result.burden):
        return
    if burden.count:
        figures = [f"confirmed lesions: {burden.count}"]
        if burden.volume_ml:
            figures.append(lesion_volume(burden.volume_ml))
        if burden.percent:
            figures.append(f"{burden.percent:.1f} % of the liver")
        yield ", ".join(figures), None
        if result.volume_ml is not None:
            yield f"liver less lesions: {result.liver.functional_volume_ml:.0f} mL", None
    if burden.candidates:
        yield (
            f"candidate lesions: {burden.candidates}, which do not count until confirmed on the review page",
            None,
        )
    elif not burden.count:
        yield "no lesion is proposed or marked, which does not rule one out", None
    largest = sorted(result.lesions, key=lambda lesion: -lesion.voxel_count)
    for lesion in sorted(largest[:_LISTED_LESIONS], key=lambda lesion: lesion.number or 0):
        yield f"  {region_line(lesion, result)}", None
    if smaller := largest[_LISTED_LESIONS:]:
        yield f"  and {len(smaller)} smaller, which result.json lists", None
    for licence in dict.fromkeys(lesion.origin.model.licence for lesion in largest if lesion.origin.model):
        yield f"  The lesion model's licence is {licence}.", None


def remarks(region: Region, scan: Volume) -> list[str]:
    note = region.origin.note
    notes = [f"{note[0].upper()}{note[1:]}."] if note else []
    return notes + [finding.named_on(scan).sentences for finding in region.findings]


def _area(result: Result) -> str:
    if result.status == "partial":
        return "part of the liver on one slice; no area"
    if result.area_cm2 is None:
        return f"liver area {result.liver.voxel_count} pixels on one slice; give --pixel-mm for cm²"
    return f"liver area {result.area_cm2:.1f} cm² on one slice"


def _volume(region: Region) -> str:
    if region.volume_ml is None:
        imaged = f"{region.imaged_volume_ml or 0:.0f} mL imaged"
        return imaged if region.status == "partial" else region.status.replace("_", " ")
    interval = region.volume_interval_ml
    return f"{region.volume_ml:.0f} mL" + (f" ({interval[0]:.0f} to {interval[1]:.0f})" if interval else "")


def _resection_figures(resection: Resection) -> Iterator[str]:
    if resection.segments:
        yield f"removed: {numerals(resection.segments)}" + (f" ({resection.name})" if resection.name else "")
    for title, percent, digits in (
        ("remnant, of the standard volume (Urata)", resection.standard_urata_percent, 1),
        ("remnant, of the standard volume (Vauthey)", resection.standard_vauthey_percent, 1),
        ("graft-to-recipient weight ratio", resection.graft_to_recipient_percent, 2),
    ):
        if percent:
            ends = " to ".join(f"{end:.{digits}f}" for end in percent.interval or ())
            yield f"{title}: {percent.value:.{digits}f} %" + (f" ({ends})" if ends else "")


def _further_figures(result: Result) -> Iterator[str]:
    if result.resection:
        yield from _resection_figures(result.resection)
    for region in result.found:
        mean_hu = region.measurements.mean_hu if region.measurements else None
        if mean_hu is not None and region.status in TRUSTED_STATUSES:
            yield f"{region.name} on CT: mean {mean_hu:.0f} HU"
    if measured := result.measurements:
        if standard := measured.standard_volume:
            vauthey = f", {standard.vauthey.ratio:.2f} (Vauthey)" if standard.vauthey else ""
            yield f"ratio to standard liver volume: {standard.urata.ratio:.2f} (Urata){vauthey}"
        if measured.fat_fraction:
            yield f"signal fat fraction: {measured.fat_fraction.median_percent:.1f} % (not PDFF)"
    for name, mapped in result.maps.items():  # a finding has said why a map has no figure
        liver, units = mapped.figures["liver"], f" {mapped.image.source.units or ''}".rstrip()
        if liver.median is not None:
            iron = "" if liver.iron_mg_per_g is None else f"; liver iron {liver.iron_mg_per_g:.1f} mg/g"
            yield (
                f"{name}: median {liver.median:.4g}{units} (quartiles {liver.q1:.4g} to {liver.q3:.4g}), "
                f"covering {liver.coverage_percent:.0f} % of the liver{iron}"
            )
