"""Aligning a map, which comes without a mask, with the scan."""

from __future__ import annotations

from functools import cache

import numpy as np

from liverflow.alignment import Aligner, Alignment
from liverflow.imaging.grid import bounding_box, box_around, corners_mm, crop
from liverflow.imaging.volume import Mask, Volume
from liverflow.methods.loading import Method, method_for
from liverflow.modelfile import ModelFile, shipped_model_path

_LEAST_SLICES, _LEAST_LIVER_ML = 3, 100
_GREY_PERCENTILES = (10, 99)  # the darkest tenth near the liver is often the noise in the lung


class MapAligner:
    def __init__(self, scan: Volume, liver: Mask, threads: int) -> None:
        self._aligner, self._threads = Aligner(scan, liver), threads
        self._liver_corners_mm = corners_mm(crop(scan, bounding_box(liver)))[:3]

    def align(self, image: Volume) -> Alignment:
        """By the liver that the network finds in the map, unless the map needs no such help, or gets none."""
        alone = self._aligner.align(image)
        if alone.fits and (alone.is_still or alone.is_plain):
            return alone
        liver = self._liver_in(image)
        return alone if liver is None else self._aligner.align(image, liver)

    def align_outline(self, image: Volume, outline: Volume) -> Alignment:
        """Of a map that has values only in the liver."""
        alone = self._aligner.align(outline.with_array(outline.array.astype(np.float32)))
        return alone if alone.fits else self._aligner.align(image, outline.array)

    def _liver_in(self, image: Volume) -> Mask | None:
        near = image.array[box_around(self._liver_corners_mm, image, 0)]
        if min(image.shape) < _LEAST_SLICES or not np.isfinite(near).any():
            return None
        low, high = np.percentile(near[np.isfinite(near)], _GREY_PERCENTILES)
        if low == high:
            return None
        grey = (np.fmin(np.fmax(image.array, low), high) - low).astype(
            np.float32, copy=False
        )  # NaN turns black
        liver = _shipped_network(self._threads).predict(Volume(grey, image.affine), []).mask
        return liver if np.count_nonzero(liver) * image.voxel_ml > _LEAST_LIVER_ML else None


@cache
def _shipped_network(threads: int) -> Method:
    return method_for(ModelFile.load(shipped_model_path("network")), threads=threads)
