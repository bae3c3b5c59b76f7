"""A single slice's mask and the water flow's stages, as pictures."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.writers.formats import SLICE_MASK, Request
from liverflow.writers.tables import csv_bytes

if TYPE_CHECKING:
    from liverflow.results.result import Result


def write_mask(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    """255 for the liver, pixel for pixel with the slice."""
    yield SLICE_MASK.file, _png(result.scan.rows_and_columns(result.liver.mask).astype(np.uint8) * 255)


def write_stages(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    if result.stages is None:
        if result.supplied:  # a correction has taken the place of the flow's mask
            return
        raise InputError("the format stages needs --method waterflow")
    stages = result.stages()
    for number, (title, image) in enumerate(stages.images.items(), 1):
        name = f"stages/{number:02}-{re.sub(' ', '-', title.lower())}"
        yield f"{name}.png", _png(np.rint(_seen(image) * (255 / (image.max() or 1))).astype(np.uint8))
        with io.BytesIO() as file:
            np.save(file, np.ascontiguousarray(_seen(stages.arrays[title])))
            yield f"{name}.npy", file.getvalue()
    curves = {"grey_level": range(256), **{t.lower().replace(" ", "_"): c for t, c in stages.curves.items()}}
    for name, table in (("features", stages.segments), ("curves", curves)):
        columns = (np.asarray(column).tolist() for column in table.values())
        yield f"stages/{name}.csv", csv_bytes(list(table), zip(*columns, strict=True))


def _seen(array: Array) -> Array:
    """From axes towards right and anterior to rows and columns in radiological orientation, slices first."""
    return array[::-1, ::-1].T


def _png(grey: Array) -> bytes:
    with io.BytesIO() as file:
        Image.fromarray(np.ascontiguousarray(grey)).save(file, "PNG")
        return file.getvalue()
