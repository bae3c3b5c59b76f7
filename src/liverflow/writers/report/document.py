"""`report.html`: one offline page on which a result can be checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from liverflow.anatomy import operations
from liverflow.results.privacy import shown_description, shown_path, shown_scan
from liverflow.writers.formats import Request
from liverflow.writers.report import figures, pictures, viewer
from liverflow.writers.report.advice import findings_of
from liverflow.writers.report.maps import map_views
from liverflow.writers.report.pages import render_page
from liverflow.writers.report.single_slice import render_slice_report, slice_picture
from liverflow.writers.report.view import View

if TYPE_CHECKING:
    from liverflow.results.result import Result

MOST_PICTURE_CHARACTERS = 4_500_000  # leaves room for the text and the fat map in a page of 5 MB
STILL_PIXELS = 400
THUMBNAIL_PIXELS = 200


def write_report(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    yield request.output.file, render_report(result, identify=request.identify, index_href=request.index_href)


def render_report(result: Result, *, identify: bool = False, index_href: str | None = None) -> bytes:
    """The page. It names the patient only if `identify` is set."""
    if result.scan.is_slice:
        return render_slice_report(result, identify=identify, index_href=index_href)
    view = View.of(result)
    still = pictures.data_url(pictures.still(view, view.focus, STILL_PIXELS))
    stages = figures.stage_figures(result.stages()) if result.stages else []
    maps = map_views(result)
    room = MOST_PICTURE_CHARACTERS - len(still) - sum(len(each.picture or "") for each in stages)
    room -= sum(len(each.picture or "") for each in maps)
    viewer_data, sheets = viewer.viewer_data(view, room)
    return render_page(
        "report.html",
        result=result,
        identify=identify,
        input_name=shown_scan(result.scan.source, identify),
        description=shown_description(result.scan.source, identify),
        mask_name=shown_path(result.liver.origin.path, result.scan.source, identify),
        index_href=index_href,
        findings=findings_of(result),
        operations=operations,
        view=view,
        viewer_data=viewer_data,
        sheets=sheets,
        unsure_slices=viewer.unsure_slices(view, result.unsure_mm2),
        still=still,
        stages=stages,
        maps=maps,
        fat_map=figures.fat_figure(result.fat_fraction_map) if result.fat_fraction_map else None,
    )


def thumbnail(result: Result) -> bytes:
    """A small JPEG for the index: at the first finding with a place, or where the doubt is greatest."""
    if result.scan.is_slice:
        return pictures.jpeg(slice_picture(result, 2 * THUMBNAIL_PIXELS))
    view = View.of(result)
    if places := [finding.position_mm for finding in result.findings if finding.position_mm]:
        return pictures.still(view, view.voxel_at(places[0]), THUMBNAIL_PIXELS, marked=True)
    unsure = viewer.unsure_slices(view, result.unsure_mm2) if result.status == "doubtful" else []
    return pictures.still(
        view, view.voxel_at(unsure[0].position_mm) if unsure else view.focus, THUMBNAIL_PIXELS
    )
