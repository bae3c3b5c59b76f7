"""The outlines burnt into a DICOM Secondary Capture series, for a PACS that shows no SEG."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import highdicom
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom.uid import generate_uid
from scipy.ndimage import binary_erosion

from liverflow.imaging.slice_names import slice_names
from liverflow.imaging.volume import Array, Mask
from liverflow.segmentation.regions import Region
from liverflow.writers.dicom.derived import (
    file_of,
    image_reference,
    lps_affine,
    new_series,
    plane_of,
    put_in_study,
)
from liverflow.writers.formats import Request
from liverflow.writers.record import NOTICE
from liverflow.writers.report.pictures import scaled
from liverflow.writers.report.view import View
from liverflow.writers.wording import summary

if TYPE_CHECKING:
    from liverflow.results.result import Result

_LEAST_PIXELS = 512  # along the longer side, so that outlines are thin and text is legible
_TEXT_PIXELS = 13
_LINE_PIXELS = 17
_HALO = 2  # pixels around a word, for its black edge


def write_overlay(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    """A summary page, and then every slice in the scan's own orientation and under its own number."""
    scan = result.scan
    numbers = [name.number for name in slice_names(scan)]
    if len(set(numbers)) < len(numbers):  # the frames of several files
        numbers = list(range(1, len(numbers) + 1))
    extent_mm = scan.spacing_mm[:2] * scan.shape[:2]
    pixel_mm = extent_mm.max() / max(_LEAST_PIXELS, *scan.shape[:2])
    width, height = (max(round(side_mm / pixel_mm), 1) for side_mm in extent_mm)
    axes = lps_affine(scan)[:3, :2].T
    towards = [_letter_towards(axis) for axis in axes]
    # The smallest regions and the remnant come out on top.
    drawn = [region for region in result.found if not region.structure.is_union]
    drawn.sort(key=lambda region: (region.structure.role == "remnant", -region.voxel_count))
    capture = highdicom.sc.SCImage(
        np.asarray(_summary_page(result, drawn)),
        "RGB",
        8,
        "PATIENT",
        generate_uid(),
        patient_orientation=(towards[0], towards[1]),
        **new_series(9004),
    )
    capture.ConversionType, capture.BodyPartExamined = "WSD", "LIVER"
    capture.InstanceNumber = min(numbers) - 1
    capture.BurnedInAnnotation = "NO"  # which asks whether the pixels identify the patient
    put_in_study(capture, result, "overlay")
    yield "overlay/0000.dcm", file_of(capture)
    capture.Columns, capture.Rows = width, height
    for k, picture in enumerate(_slices(result, drawn, (width, height), towards)):
        capture.SOPInstanceUID = capture.file_meta.MediaStorageSOPInstanceUID = generate_uid(prefix=None)
        capture.InstanceNumber, capture.PixelData = numbers[k], picture.tobytes()
        capture.SourceImageSequence = [image_reference(scan.source.dicom_frames[k])]
        yield f"overlay/{k + 1:04d}.dcm", file_of(capture)


def _letter_towards(direction_lps: Array) -> str:
    nearest = np.abs(direction_lps).argmax()
    return "LPH"[nearest] if direction_lps[nearest] > 0 else "RAF"[nearest]


def _slices(
    result: Result, drawn: list[Region], size: tuple[int, int], towards: list[str]
) -> Iterator[Image.Image]:
    voxels, view = result.scan.array, View.of(result)
    notes = dict.fromkeys(region.origin.note for region in drawn if region.origin.note)
    if any(region.standing == "candidate" for region in drawn):
        notes["orange outlines are candidates that nobody has confirmed"] = None
    for k, name in enumerate(slice_names(result.scan)):
        grey = (255 * scaled(voxels[:, :, k].T, view.signal_range[0], view.white)).astype(np.uint8)
        picture = Image.fromarray(grey).resize(size, Image.Resampling.BILINEAR).convert("RGB")
        for region in drawn:
            if (plane := plane_of(region, k)).any():
                _outline(picture, plane, region.appearance.colour)
        heading = f"{result.liver.caption}, {name}. Research use. Right edge: {towards[0]}"
        _write(picture, [heading, *(note.capitalize() for note in notes)], margin=6)
        yield picture


def _outline(picture: Image.Image, plane: Mask, colour: str) -> None:
    """Inside the region, so that both colours show where two regions meet."""
    shares = Image.fromarray(plane * np.uint8(255)).resize(picture.size, Image.Resampling.BILINEAR)
    box = shares.getbbox()
    inside = np.asarray(shares.crop(box)) > 127
    picture.paste(colour, box, Image.fromarray(inside & ~binary_erosion(inside)))


def _summary_page(result: Result, drawn: list[Region]) -> Image.Image:
    colours: dict[Region | None, str] = {region: region.appearance.colour for region in drawn}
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
    for row, line in enumerate(lines):
        left = float(margin)
        for word in line.split(" "):
            letters, width = _lettering(word)
            picture.paste(letters, (round(left) - _HALO, margin + row * _LINE_PIXELS - _HALO), letters)
            left += width


@lru_cache(256)
def _lettering(word: str) -> tuple[Image.Image, float]:
    """White with a black edge, and how far on the next word starts. Every slice repeats most words."""
    font = _font()
    width = font.getlength(f"{word} ")
    letters = Image.new("RGBA", (int(width) + 2 * _HALO, _LINE_PIXELS + 2 * _HALO))
    ImageDraw.Draw(letters).text((_HALO, _HALO), word, "white", font, stroke_width=1, stroke_fill="black")
    return letters, width


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(_TEXT_PIXELS)
