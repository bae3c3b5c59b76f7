"""PNG, JPEG, TIFF and 2D arrays: one axial slice as a radiologist sees it, with no pixel size."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageFile, ImageOps

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Source
from liverflow.readers.images.image import Image
from liverflow.readers.refusals import name_of

MAX_PIXELS = 8192**2
# Rows run from front to back, and columns from the patient's right to the left. A pixel counts as 1 mm.
_AFFINE = np.array([[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
_GREY_MODES = ("1", "L", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")
# More than labels and arrows take up: this share of the pixels has channels an eighth of white apart.
_MOST_COLOURED_SHARE = 0.25


def open_file(path: Path) -> Image:
    with _opened(path) as picture:
        if picture.width * picture.height > MAX_PIXELS:
            raise InputError(f"{path}: has {picture.width} x {picture.height} pixels, over 8192 x 8192")
        if picture.format != "MPO" and getattr(picture, "is_animated", False):
            raise InputError(f"{path}: holds several pictures and no step between them; save each on its own")
        modes = [_raw_mode(tile) for tile in picture.tile]
        pixels = pixels_of(picture)
    if all(re.fullmatch("RGB[AX]?;16[BLN]", mode) for mode in modes) and modes:
        pixels = pixels.astype(np.uint16) << 8 | _low_bytes(path)
    return from_array(pixels, path)


def from_array(pixels: Array, path: Path | None = None) -> Image:
    """Rows and columns, and perhaps red, green, blue and opacity."""
    in_colour = False
    if pixels.dtype.kind not in "biufc" or not pixels.size:
        raise InputError(f"{name_of(path)}: has no pixels that are numbers")
    if pixels.ndim == 3:
        some = pixels[:: 1 + len(pixels) // 128, :: 1 + pixels.shape[1] // 128, :3].astype(np.float32)
        in_colour = bool(np.mean(np.ptp(some, axis=2) > some.max() / 8) > _MOST_COLOURED_SHARE)
        grey = pixels[..., :3].max(axis=2)
        pixels = grey if pixels.shape[2] == 3 else np.where(pixels[..., 3] > 0, grey, 0)
    source = Source(path=path, is_picture=True, in_colour=in_colour)
    return Image((*pixels.shape, 1), _AFFINE, source, lambda: pixels)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Pillow warns of a size, for which there is a limit here, and of damaged tags, which are not used."""
    with (
        warnings.catch_warnings(action="ignore"),
        Pillow.open(path, formats=("PNG", "JPEG", "TIFF")) as picture,
    ):
        yield picture


def pixels_of(picture: Pillow.Image) -> Array:
    upright = ImageOps.exif_transpose(picture)
    pixels = np.asarray(upright if upright.mode in _GREY_MODES else upright.convert("RGBA"))
    return pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)


def _raw_mode(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _low_bytes(path: Path) -> Array:
    """Of 16-bit colour Pillow keeps the high bytes, where MRI has next to nothing. So swap the bytes."""
    with _opened(path) as picture:
        for n, tile in enumerate(picture.tile):
            mode = _raw_mode(tile)[:-1] + ("L" if _raw_mode(tile).endswith("B") else "B")
            picture.tile[n] = tile._replace(
                args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode
            )
        return pixels_of(picture)
