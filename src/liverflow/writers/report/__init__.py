"""`report.html`: one offline page on which a result can be checked. Its libraries load on first use."""

from __future__ import annotations

from liverflow.segmentation import Segmentation

MOST_PICTURE_CHARACTERS = 4_500_000  # leaves room for the text and the fat map in a page of 5 MB
STILL_PIXELS = 480
THUMBNAIL_PIXELS = 240


def render_report(segmentation: Segmentation, *, identify: bool = False) -> bytes:
    """The page. It names the patient only if `identify` is set."""
    from liverflow.writers.report import figures, pictures, viewer
    from liverflow.writers.report.pages import render_page
    from liverflow.writers.report.view import View

    view = View.of(segmentation)
    still = pictures.data_url(pictures.still(view, STILL_PIXELS))
    stages = figures.stage_figures(segmentation.stages()) if segmentation.stages else []
    room = MOST_PICTURE_CHARACTERS - len(still) - sum(len(stage.picture or "") for stage in stages)
    return render_page(
        "report.html",
        result=segmentation,
        identify=identify,
        view=view,
        viewer_data=viewer.viewer_data(view, room),
        unsure_slices=viewer.unsure_slices(view, segmentation.unsure_mm2),
        still=still,
        stages=stages,
        fat_map=figures.fat_figure(segmentation.fat_fraction_map) if segmentation.fat_fraction_map else None,
    )


def thumbnail(segmentation: Segmentation) -> bytes:
    """A small JPEG of the outline on the axial slice that holds the most liver."""
    from liverflow.writers.report.pictures import still
    from liverflow.writers.report.view import View

    return still(View.of(segmentation), THUMBNAIL_PIXELS)
