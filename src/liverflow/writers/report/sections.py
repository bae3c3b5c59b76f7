"""A plane of the viewer as a still picture, for paper and for readers that run no scripts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from liverflow.imaging.volume import Array, Mask
from liverflow.writers.report.pictures import data_url, fitted, jpeg, radiological, scaled
from liverflow.writers.report.view import View

PLANES = ("Sagittal", "Coronal", "Axial")
SIDES = ("APSI", "RLSI", "RLAP")  # at the left, right, top and bottom
_STRIPE_PIXELS, _DASH_PIXELS = 8, 5
_LEAST_NAMED_PIXELS = 900


@dataclass(frozen=True)
class Still:
    plane: str
    slice_name: str
    sides: str
    picture: str  # a data URL


class Section:
    """Colours are drawn on it in turn, from planes of the view's voxels."""

    def __init__(self, view: View, axis: int, voxel: Sequence[int], longest_pixels: int) -> None:
        self._view, self._axis, self._index = view, axis, voxel[axis]
        self.box = tuple(
            slice(voxel[axis], voxel[axis] + 1) if each == axis else slice(0, size)
            for each, size in enumerate(view.image.shape)
        )
        grey = scaled(view.image.array[self.box].squeeze(axis), view.signal_range[0], view.white)
        picture = fitted(grey, np.delete(view.image.spacing_mm, axis), longest_pixels)
        self._size, self._pixels = picture.size, np.array(picture.convert("RGB"))
        self._labels: dict[str, tuple[int, int]] = {}
        self._rows, self._columns = np.arange(picture.height)[:, None], np.arange(picture.width)

    def _enlarged(self, voxels: Array) -> Array:
        picture = Image.fromarray(radiological(voxels.squeeze(self._axis)))
        return np.asarray(picture.resize(self._size, Image.Resampling.NEAREST))

    def colour(self, levels: Array, palette: Array) -> None:
        """`palette` has red, green, blue and the opacity for each level, as bytes."""
        colours = palette[self._enlarged(levels)]
        self._pixels[...] = self._pixels + colours[..., 3:] / 255 * (
            colours[..., :3] - self._pixels.astype(float)
        )

    def hatch(self, voxels: Mask, darkening: float) -> None:
        inside = self._enlarged(voxels)
        self._pixels[inside] = (1 - darkening) * self._pixels[inside]
        self._pixels[inside & ((self._rows + self._columns) % _STRIPE_PIXELS == 0)] = 200

    def outline(self, *, over_a_map: bool = False) -> None:
        """Over a map the parts are white and nothing is hatched, as their colours would be lost in it."""
        planes = {name: layer.within(self.box) for name, layer in self._view.layers.items()}
        for outline in self._view.outlines:
            voxels = planes[outline.layer] == outline.values[0]
            if not voxels.any():
                continue
            if outline.style == "removed" and not over_a_map:
                self.hatch(voxels, 0.25)
            inside = self._enlarged(voxels)
            edge = _edge(inside)
            if outline.style == "candidate":
                edge &= (self._rows // _DASH_PIXELS + self._columns // _DASH_PIXELS) % 2 == 0
            is_white = over_a_map and outline.style == "filled"
            self._pixels[edge] = ImageColor.getrgb("white" if is_white else outline.colour)
            if outline.label and np.count_nonzero(inside) > _LEAST_NAMED_PIXELS:
                places = np.argwhere(inside)
                row, column = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]
                self._labels[outline.label] = column, row

    def still(self) -> Still:
        name = self._view.slice_name(self._axis, self._index)
        picture = Image.fromarray(self._pixels)
        pen = ImageDraw.Draw(picture)
        for label, place in self._labels.items():
            pen.text(place, label, "white", anchor="mm", stroke_width=2, stroke_fill="black", font_size=18)
        return Still(PLANES[self._axis], name, SIDES[self._axis], data_url(jpeg(picture, 80)))


def three_stills(view: View, voxel: Sequence[int], longest_pixels: int) -> list[Still]:
    """The acquired plane first, and larger."""
    stills = []
    for axis in sorted((2, 1, 0), key=lambda axis: axis != view.main_axis):
        section = Section(
            view, axis, voxel, longest_pixels if axis == view.main_axis else longest_pixels * 2 // 3
        )
        section.outline()
        stills.append(section.still())
    return stills


def _edge(mask: Mask) -> Mask:
    """The pixels on either side of the border."""
    padded = np.pad(mask, 1)
    neighbours = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return np.asarray(np.logical_or.reduce([mask != neighbour for neighbour in neighbours]))
