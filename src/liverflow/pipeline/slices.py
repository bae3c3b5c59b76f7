"""A single axial slice: an outline and an area, never a volume."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from liverflow.checks.slices import NO_LIVER, body_in, judge_slice
from liverflow.errors import InputError
from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import Orientation, imaged_box, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.loading import Method
from liverflow.pipeline.options import Options
from liverflow.results.result import Result, SliceResult
from liverflow.segmentation.findings import Assessment, Finding
from liverflow.segmentation.prediction import Prediction

USUAL_BODY_MM2 = 62_000.0  # an adult's section through the liver
# Of the pixel size that this gives. The smaller ones are for a picture that shows only part of the body.
OTHER_SIZES = (0.75, 1.3, 0.55)
_THICKNESS_MM = 10.0  # the methods ask for one, and nothing is measured by it
_PHOTOGRAPH = Finding("no_liver", "This picture does not look like an MRI slice, so nothing was outlined.")


def outline_slice(
    method: Method, scan: Volume, limits: Mapping[str, float], pixel_mm: float | None
) -> tuple[Prediction, Assessment]:
    """With no pixel size, the body's size suggests one; others are tried if that one fails."""
    ras = to_ras(in_soft_tissue_window(scan))
    pixels = _without_frame(ras.array)
    body = None if scan.source.in_colour else body_in(pixels[..., 0])
    if body is None:
        return Prediction(np.zeros(scan.shape, bool), {}), Assessment("no_liver", (_PHOTOGRAPH,))

    def attempt(size_mm: Array) -> tuple[Prediction, Assessment]:
        upright = Volume(pixels, np.diag([*size_mm, _THICKNESS_MM, 1]))
        prediction = method.predict(upright)
        return prediction, judge_slice(upright, prediction, limits, body)

    if pixel_mm or not scan.source.is_picture:
        prediction, assessment = attempt(ras.spacing_mm[:2] * (pixel_mm or 1))
    else:
        guess_mm = _guessed_mm(body)
        prediction, assessment = attempt(guess_mm)
        is_cropped = max(edge.mean() for edge in (body[0], body[-1], body[:, 0], body[:, -1])) > 0.5
        if assessment.status == "doubtful" or (assessment == NO_LIVER and is_cropped):
            others = (attempt(guess_mm * factor) for factor in OTHER_SIZES)
            prediction, assessment = next(
                (o for o in others if o[1].status == "ok"), (prediction, assessment)
            )
    mask = Orientation.of(scan.affine).undo(prediction.mask)
    placeless = tuple(replace(finding, position_mm=None) for finding in assessment.findings)
    return Prediction(mask, prediction.evidence, stages=prediction.stages), Assessment(
        assessment.status, placeless
    )


def at_guessed_size(picture: Volume) -> Volume:
    """A picture in RAS order, as `outline_slice` first gives it to a method."""
    pixels = _without_frame(to_ras(picture).array)
    if picture.source.in_colour or (body := body_in(pixels[..., 0])) is None:
        raise InputError("the picture does not look like an MRI slice")
    return Volume(pixels, np.diag([*_guessed_mm(body), _THICKNESS_MM, 1]))


def _guessed_mm(body: Mask) -> Array:
    return np.full(2, np.sqrt(USUAL_BODY_MM2 / np.count_nonzero(body)))


def _without_frame(pixels: Array) -> Array:
    """A figure's white margin becomes black."""
    box = imaged_box(pixels[..., 0])
    inside = pixels[box]
    if inside.size in (0, pixels.size):
        return pixels
    cleared = np.full_like(pixels, inside.min())
    cleared[box] = inside
    return cleared


def check_options(scan: Volume, options: Options) -> None:
    name = scan.source.path or "the scan"
    if options.pixel_mm and not scan.source.is_picture:
        raise InputError(f"{name}: its header gives the pixel size; --pixel-mm is for PNG, JPEG and TIFF")
    asked = {
        "--resect": options.resect,
        "--structures": options.structures,
        "--map": options.maps,
        "a fat fraction": options.fat_fraction,
    }
    for what, value in asked.items():
        if value and scan.is_slice:
            raise InputError(f"{name}: is a single slice, but {what} needs a volume")


def with_area(result: Result, options: Options) -> SliceResult:
    scan, liver = result.scan, result.liver
    if scan.source.is_picture:
        pixel_mm2 = options.pixel_mm and options.pixel_mm**2
    else:
        pixel_mm2 = float(np.linalg.norm(np.cross(*to_ras(scan).affine[:3, :2].T)))
    values = {each.name: getattr(result, each.name) for each in fields(Result)}
    return replace(SliceResult(**values, pixel_mm2=pixel_mm2), regions={"liver": liver})
