"""The report and the thumbnail of a single slice, which has no planes to scroll and no surface."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from liverflow.imaging.grid import Orientation, to_ras
from liverflow.imaging.slice_names import slice_names
from liverflow.writers.report.heading import heading_of
from liverflow.writers.report.pages import render_page
from liverflow.writers.report.pictures import data_url, jpeg, outlined, scaled
from liverflow.writers.report.stages import shown_stages

if TYPE_CHECKING:
    from liverflow.results.result import Result

PIXELS = 800


def render_slice_report(result: Result, *, identify: bool, index_href: str | None) -> bytes:
    return render_page(
        "slice.html",
        result=result,
        heading=heading_of(result, identify=identify, index_href=index_href),
        slice_name=slice_names(result.scan)[0] if result.scan.source.dicom_frames else None,
        plain=data_url(jpeg(slice_picture(result, PIXELS, outline=False))),
        outlined=data_url(jpeg(slice_picture(result, PIXELS))) if result.liver.voxel_count else None,
        stages=shown_stages(result.stages(), result.scan)
        if result.stages and result.liver.voxel_count
        else None,
    )


def slice_picture(result: Result, longest_pixels: int, *, outline: bool = True) -> Image.Image:
    ras = to_ras(result.scan)
    plane, mask = ras.array[..., 0], Orientation.of(result.scan.affine).apply(result.liver.mask)[..., 0]
    grey = scaled(plane, *np.percentile(plane[:: 1 + len(plane) // 256], [0.5, 99.7]))
    return outlined(grey, mask & outline, ras.spacing_mm, longest_pixels)
