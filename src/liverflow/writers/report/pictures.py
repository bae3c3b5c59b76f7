"""Arrays as pictures."""

from __future__ import annotations

import io
from base64 import b64encode

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from liverflow.volume import Array, Mask
from liverflow.writers.report.view import COLOURS, View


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
    edge = ImageChops.subtract(
        inside.filter(ImageFilter.MaxFilter(3)), inside.filter(ImageFilter.MinFilter(3))
    )
    picture.paste(COLOURS[0], mask=edge)
    return picture


def still(view: View, longest_pixels: int) -> bytes:
    """The outline on the axial slice through the view's focus."""
    level, spacing_mm = view.focus()[2], view.image.spacing_mm
    grey = scaled(view.image.array[:, :, level], view.signal_range[0], view.white)
    return jpeg(outlined(grey, view.labels[:, :, level] != 0, spacing_mm, longest_pixels))
