"""`report.html`: one offline page on which a result can be checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from liverflow.anatomy import operations
from liverflow.writers.formats import Request
from liverflow.writers.report import cuts, maps, pictures, shares, viewer
from liverflow.writers.report.heading import heading_of
from liverflow.writers.report.pages import render_page
from liverflow.writers.report.sections import three_stills
from liverflow.writers.report.single_slice import render_slice_report, slice_picture
from liverflow.writers.report.stages import shown_stages
from liverflow.writers.report.view import View

if TYPE_CHECKING:
    from liverflow.results.result import Result

MOST_PICTURE_CHARACTERS = 2_770_000  # leaves room for the text and the scripts in a page of 3 MB
STILL_PIXELS = 600
THUMBNAIL_PIXELS = 200


def write_report(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    yield request.output.file, render_report(result, identify=request.identify, index_href=request.index_href)


def render_report(result: Result, *, identify: bool = False, index_href: str | None = None) -> bytes:
    """The page. It names the patient only if `identify` is set."""
    if result.scan.is_slice:
        return render_slice_report(result, identify=identify, index_href=index_href)
    view, heading = View.of(result), heading_of(result, identify=identify, index_href=index_href)
    shown_cuts, map_views = cuts.cuts_of(result, view), maps.map_views(result, view, heading.gate)
    first_mm = _first_place_mm(result, view, shown_cuts)
    stills = three_stills(view, view.voxel_at(first_mm), STILL_PIXELS)
    stages = shown_stages(result.stages(), result.scan) if result.stages else None
    map_layers = [each.layer and each.layer.as_json() for each in map_views]
    exam = _exam_parts(result, view)
    other_pictures = (
        *(sheet for image in exam.get("series_images", ()) for sheet in image["sheets"]),
        *(still.picture for still in (*stills, *(each.still for each in map_views)) if still),
        *(stage.picture for stage in (stages.stages if stages else ()) if stage.picture),
        *(layer["levels"] + layer["zones"] for layer in map_layers if layer),
    )
    scene, sheets = viewer.viewer_data(
        view, first_mm, MOST_PICTURE_CHARACTERS - sum(map(len, other_pictures))
    )
    scene |= {
        "cuts": [{"region": cut.region, "positionMm": cut.position_mm} for cut in shown_cuts],
        "maps": map_layers,
        "palette": maps.palette().ravel().tolist() if map_views else [],
    }
    return render_page(
        "report.html",
        result=result,
        heading=heading,
        view=view,
        scene=scene,
        sheets=sheets,
        stills=stills,
        unsure_slices=viewer.unsure_slices(view, result.unsure_mm2),
        operations=operations,
        cuts=shown_cuts,
        whole=shares.piece_of(result.liver),
        divisions=shares.divisions(result),
        maps=map_views,
        map_colours=maps.COLOURS,
        stages=stages,
        **exam,
    )


def _exam_parts(result: Result, view: View) -> dict[str, Any]:
    if not result.exam:
        return {"switchable": []}
    from liverflow.writers.report import exam

    return {
        "switchable": exam.switchable(result),
        "series_images": exam.report_images(result, view),
        "phase_titles": exam.titles(result),
        "curve": exam.plot(result),
    }


def _first_place_mm(result: Result, view: View, shown_cuts: list[cuts.Cut]) -> tuple[float, float, float]:
    """Where the headline is seen: at the doubt, else the planned cut, else the largest lesion."""
    if result.status == "doubtful" and (places := [f.position_mm for f in result.findings if f.position_mm]):
        return places[0]
    if shown_cuts and shown_cuts[0].is_planned and result.status == "ok":
        return shown_cuts[0].position_mm
    return view.lesions[0].figures.position_mm if view.lesions else view.image.position_mm(view.focus)


def thumbnail(result: Result) -> bytes:
    """A small JPEG for the index: at the first finding with a place, or where the doubt is greatest."""
    if result.scan.is_slice:
        return pictures.jpeg(slice_picture(result, 2 * THUMBNAIL_PIXELS))
    view = View.of(result)
    if places := [finding.position_mm for finding in result.findings if finding.position_mm]:
        return pictures.overview(view, view.voxel_at(places[0]), THUMBNAIL_PIXELS, marked=True)
    unsure = viewer.unsure_slices(view, result.unsure_mm2) if result.status == "doubtful" else []
    return pictures.overview(
        view, view.voxel_at(unsure[0].position_mm) if unsure else view.focus, THUMBNAIL_PIXELS
    )
