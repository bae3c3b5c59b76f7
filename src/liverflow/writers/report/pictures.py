"""Arrays as pictures."""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from liverflow.anatomy.structures import LIVER
from liverflow.imaging.volume import Array, Mask
from liverflow.writers.report.view import View

MARK_COLOUR = "#ff4545"


def jpeg(picture: Image.Image, quality: int = 88) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()


def data_url(jpeg_content: bytes) -> str:
    return "data:image/jpeg;base64," + b64encode(jpeg_content).decode()


def radiological(plane: Array) -> Array:
    """Rows and columns for a plane whose axes run right and anterior: the patient's right is on the left."""
    return plane.swapaxes(0, 1)[::-1, ::-1]


def scaled(values: Array, low: float, high: float) -> Array:
    """From 0 at `low` to 1 at `high`."""
    fractions: Array = np.subtract(values, low, dtype=np.float32)
    fractions /= (high - low) or 1
    return fractions.clip(0, 1, out=fractions)


def fitted(plane: Array, spacing_mm: Array, longest_pixels: int) -> Image.Image:
    """An axial plane of grey or RGB values from 0 to 1, in true proportions."""
    extent_mm = spacing_mm[:2] * plane.shape[:2]
    width, height = np.maximum(np.rint(longest_pixels * extent_mm / extent_mm.max()), 1)
    picture = Image.fromarray(np.rint(255.0 * radiological(plane)).astype(np.uint8))
    return picture.resize((int(width), int(height)), Image.Resampling.BILINEAR)


def outlined(grey: Array, mask: Mask, spacing_mm: Array, longest_pixels: int) -> Image.Image:
    """As `fitted`, with a line around the mask."""
    picture = fitted(grey, spacing_mm, longest_pixels).convert("RGB")
    inside = fitted(mask, spacing_mm, longest_pixels).point([0] * 128 + [255] * 128)
    edge = inside.filter(ImageFilter.BoxBlur(1)).point([0] + [255] * 254 + [0])  # neighbours of both kinds
    picture.paste(LIVER.colour, mask=edge)
    return picture


def overview(view: View, voxel: Sequence[int], longest_pixels: int, *, marked: bool = False) -> bytes:
    """The outline on the axial slice through `voxel`, beside the whole mask as a solid seen from the front.

    The solid shows a leak, a missing lobe or a cut on whichever slice it lies. It has no anatomy behind it,
    against which its edge would look like a leak.
    """
    liver, spacing_mm, (width, height, depth) = view.layers["liver"], view.image.spacing_mm, view.image.shape
    axial = liver.within((slice(0, width), slice(0, height), slice(voxel[2], voxel[2] + 1)))[..., 0] != 0
    grey = scaled(view.image.array[..., voxel[2]], view.signal_range[0], view.white)
    thickness = np.zeros((width, depth), np.float32)
    thickness[liver.box[::2]] = liver.labels.sum(axis=1, dtype=np.int32)
    light = (thickness > 0) * (0.5 + 0.5 * scaled(thickness, 0, thickness.max()))
    solid = 0.12 + 0.88 * light[..., None] * np.divide(LIVER.rgb, 255)
    halves = {
        2: outlined(grey, axial, spacing_mm, longest_pixels),
        1: fitted(solid, spacing_mm[::2], longest_pixels),
    }
    sheet = Image.new("RGB", (2 * longest_pixels, longest_pixels))
    for place, (through, picture) in enumerate(halves.items()):
        if marked:
            centre = picture.size * (1 - np.delete(np.add(voxel, 0.5) / view.image.shape, through))
            ImageDraw.Draw(picture).circle(tuple(centre), longest_pixels / 14, outline=MARK_COLOUR, width=2)
        left, top = (longest_pixels - np.array(picture.size)) // 2
        sheet.paste(picture, (place * longest_pixels + left, top))
    return jpeg(sheet)
