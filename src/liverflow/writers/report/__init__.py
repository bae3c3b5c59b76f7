"""`report.html`: one offline page on which a result can be checked. Its libraries load on first use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from liverflow.writers.formats import Request
from liverflow.writers.record import shown_path

if TYPE_CHECKING:
    from liverflow.result import Result

MOST_PICTURE_CHARACTERS = 4_500_000  # leaves room for the text and the fat map in a page of 5 MB
STILL_PIXELS = 480
THUMBNAIL_PIXELS = 240


def write_report(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    yield request.output.file, render_report(result, identify=request.identify)


def render_report(result: Result, *, identify: bool = False) -> bytes:
    """The page. It names the patient only if `identify` is set."""
    from liverflow.writers.report import figures, pictures, viewer
    from liverflow.writers.report.pages import render_page
    from liverflow.writers.report.view import View

    view = View.of(result)
    still = pictures.data_url(pictures.still(view, STILL_PIXELS))
    stages = figures.stage_figures(result.stages()) if result.stages else []
    room = MOST_PICTURE_CHARACTERS - len(still) - sum(len(stage.picture or "") for stage in stages)
    return render_page(
        "report.html",
        result=result,
        identify=identify,
        input_name=result.scan.source.name or shown_path(result.scan.source.path, identify),
        mask_name=shown_path(result.liver.origin.path, identify),
        view=view,
        viewer_data=viewer.viewer_data(view, room),
        unsure_slices=viewer.unsure_slices(view, result.unsure_mm2),
        still=still,
        stages=stages,
        fat_map=figures.fat_figure(result.fat_fraction_map) if result.fat_fraction_map else None,
    )


def thumbnail(result: Result) -> bytes:
    """A small JPEG of the outline on the axial slice that holds the most liver."""
    from liverflow.writers.report.pictures import still
    from liverflow.writers.report.view import View

    return still(View.of(result), THUMBNAIL_PIXELS)
