"""The outlines burnt into a DICOM Secondary Capture series, for a PACS that shows no SEG."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import highdicom
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom.uid import generate_uid
from scipy.ndimage import binary_erosion

from liverflow.regions import Region
from liverflow.volume import Array
from liverflow.writers.dicom.derived import encode, image_reference, lps_affine, new_series
from liverflow.writers.formats import Request
from liverflow.writers.record import NOTICE
from liverflow.writers.wording import summary

if TYPE_CHECKING:
    from liverflow.result import Result

_LEAST_PIXELS = 512  # along the longer side, so that outlines are thin and text is legible
_TEXT_PIXELS = 13
_LINE_PIXELS = 17


def write_overlay(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    """A summary page, and then every slice in the scan's own order and orientation."""
    scan = result.scan
    extent_mm = scan.spacing_mm[:2] * scan.shape[:2]
    pixel_mm = extent_mm.max() / max(_LEAST_PIXELS, *scan.shape[:2])
    width, height = (max(round(side_mm / pixel_mm), 1) for side_mm in extent_mm)
    axes = lps_affine(scan)[:3, :2].T
    towards = [("LPH" if axis[i] > 0 else "RAF")[i] for axis in axes for i in [np.abs(axis).argmax()]]
    # Lobes and sections have no border of their own. The smallest regions and the remnant come out on top.
    drawn = [r for r in result.found if (r.structure.role, r.structure.group) != ("part", "segments")]
    drawn.sort(key=lambda region: (region.structure.role == "remnant", -region.voxel_count))
    series = new_series(9004)
    pictures = [_summary_page(result, drawn), *_slices(result, drawn, (width, height), towards)]
    for number, picture in enumerate(pictures):
        series.update(sop_instance_uid=generate_uid(prefix=None), instance_number=number + 1)
        capture = highdicom.sc.SCImage(
            np.asarray(picture),
            "RGB",
            8,
            "PATIENT",
            generate_uid(),
            patient_orientation=(towards[0], towards[1]),
            **series,
        )
        capture.ConversionType, capture.BodyPartExamined = "WSD", "LIVER"
        capture.BurnedInAnnotation = "NO"  # which asks whether the pixels identify the patient
        if number:
            capture.SourceImageSequence = [image_reference(scan.source.dicom_frames[number - 1])]
        yield f"overlay/{number:04d}.dcm", encode(capture, result, kind="overlay")


def _slices(
    result: Result, drawn: list[Region], size: tuple[int, int], towards: list[str]
) -> Iterator[Image.Image]:
    voxels = result.scan.array
    black, white = np.percentile(voxels[::2, ::2], [0.5, 99.5])
    liver = np.median(voxels[result.liver.box][result.liver.cropped]) - black
    span = max(np.clip(white - black, 1.6 * liver, 4.5 * liver) if liver > 0 else white - black, 1e-30)
    masks = [(region, region.cropped) for region in drawn]
    notes = dict.fromkeys(region.origin.note for region in drawn if region.origin.note)
    for k in range(voxels.shape[2]):
        grey = np.clip((voxels[:, :, k].T - black) / span * 255, 0, 255).astype(np.uint8)
        picture = Image.fromarray(grey).resize(size, Image.Resampling.BILINEAR).convert("RGB")
        for region, cropped in masks:
            if k in range(region.box[2].start, region.box[2].stop):
                plane = np.zeros(voxels.shape[:2], np.uint8)
                plane[region.box[:2]] = cropped[:, :, k - region.box[2].start]
                picture.paste(region.structure.colour, mask=_outline(plane.T, size))
        heading = f"{result.liver.caption}, slice {k + 1}. Research use. Right edge: {towards[0]}"
        _write(picture, [heading, *(note.capitalize() for note in notes)], margin=6)
        yield picture


def _outline(plane: Array, size: tuple[int, int]) -> Image.Image:
    """Inside the region, so that both colours show where two regions meet."""
    inside = np.asarray(Image.fromarray(plane * 255).resize(size, Image.Resampling.BILINEAR)) > 127
    return Image.fromarray(inside & ~binary_erosion(inside))


def _summary_page(result: Result, drawn: list[Region]) -> Image.Image:
    colours: dict[Region | None, str] = {region: region.structure.colour for region in drawn}
    lines = [
        (part, None if index else colours.get(region))
        for line, region in [*summary(result), ("", None), (NOTICE, None)]
        for index, part in enumerate(textwrap.wrap(line, 72, subsequent_indent="  ") or [""])
    ]
    page = Image.new("RGB", (_LEAST_PIXELS, max(_LEAST_PIXELS, (len(lines) + 3) * _LINE_PIXELS)))
    _write(page, [line for line, _ in lines], margin=28)
    for row, (_, colour) in enumerate(lines):
        if colour:
            top = 31 + row * _LINE_PIXELS
            page.paste(colour, (12, top, 22, top + 10))
    return page


def _write(picture: Image.Image, lines: list[str], *, margin: int) -> None:
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(_TEXT_PIXELS)
    for row, line in enumerate(lines):
        draw.text(
            (margin, margin + row * _LINE_PIXELS), line, "white", font, stroke_width=1, stroke_fill="black"
        )
