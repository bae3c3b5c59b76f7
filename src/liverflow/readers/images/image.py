"""One or more volumes on one grid, and the rule for the best of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Source, Volume
from liverflow.readers.refusals import check_affine, check_size, modality_refusal, name_of
from liverflow.readers.space import plane_of
from liverflow.readers.stack import Stack
from liverflow.readers.voxels import sample

_COARSEST_LABEL_SLOPE = 0.5


@dataclass(frozen=True, eq=False)
class Image:
    shape: tuple[int, ...]  # three axes in space, then any that count volumes
    affine: Array
    source: Source
    read_array: Callable[[], Array]
    slope: float = 1.0
    intercept: float = 0.0
    modality: str | None = None  # where a sidecar, or the library that loaded the image, gives it

    def __post_init__(self) -> None:
        check_size(name_of(self.source.path), self.shape)
        check_affine(name_of(self.source.path), self.affine)

    @property
    def volume_count(self) -> int:
        return math.prod(self.shape[3:])

    def volume(self, index: int) -> Volume:
        array = self._stored(index)
        # A copy lets the other volumes go.
        array = array.copy(order="K") if self.volume_count > 1 else array
        return Volume(self._scaled(array), self.affine, self._source(index), self.modality == "CT")

    def only_volume(self) -> Volume:
        """For labels. nibabel stores whole numbers with a scale that they come back from only roughly."""
        if self.volume_count > 1:
            raise InputError(
                f"{name_of(self.source.path)}: holds {self.volume_count} volumes, but one is needed"
            )
        volume = self.volume(0)
        if abs(self.slope) < _COARSEST_LABEL_SLOPE and volume.array.dtype.kind == "f":
            whole = np.rint(volume.array)
            with np.errstate(invalid="ignore"):
                if np.abs(volume.array - whole).max() <= abs(self.slope) / 2 + 1e-5:
                    return volume.with_array(whole)
        return volume

    def stacks(self) -> list[Stack]:
        """Best first. Headers say nothing about the volumes of a 4D image, so their voxels are compared."""
        order = list(range(self.volume_count))
        if len(order) > 1:
            order.sort(key=lambda index: _merit(self._scaled(sample(self._stored(index)))), reverse=True)
        return [
            Stack(
                source=self._source(index),
                shape=self.shape[:3],
                spacing_mm=tuple(np.linalg.norm(self.affine[:3, :3], axis=0).tolist()),
                plane=plane_of(self.affine),
                read_voxels=partial(self.volume, index),
                fault=modality_refusal(self.modality),
                modality=self.modality,
            )
            for index in order
        ]

    @cached_property
    def _array(self) -> Array:
        return self.read_array().reshape(self.shape, order="F")

    def _stored(self, index: int) -> Array:
        place: tuple[Any, ...] = (..., *np.unravel_index(index, self.shape[3:], order="F"))
        return np.asarray(self._array[place])

    def _scaled(self, array: Array) -> Array:
        if (self.slope, self.intercept) == (1, 0):
            return array
        with np.errstate(all="ignore"):
            scaled = np.multiply(array, self.slope, dtype=np.result_type(array, np.float32))
            scaled += self.intercept
        return np.asarray(scaled)

    def _source(self, index: int) -> Source:
        if self.volume_count == 1:
            return self.source
        description = f"volume {index + 1} of {self.volume_count}"
        return replace(self.source, stack_id=str(index + 1), description=description)


def _merit(values: Array) -> tuple[bool, float]:
    """Whether this is a picture of anatomy, then its signal in the middle of the field, where organs lie.

    The first rules out phase, real and imaginary parts, noise and blanks. The second prefers water and
    in-phase to fat, early echoes to late, low b-values to high, and enhanced phases to plain.
    """
    with np.errstate(all="ignore"):
        values = np.nan_to_num(np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64)
        low, high = np.percentile(values, [1, 99])
        values = values.clip(low, high)
        # Between neighbours, noise and the phase of air differ as much as between strangers.
        steps = [np.abs(np.diff(values, axis=axis)).mean() for axis in range(3) if values.shape[axis] > 1]
        smooth = min(steps, default=0) < 0.6 * np.abs(values - values.mean()).mean()
        # The edges of the field lie in air, which is dark only in a magnitude image.
        edges = [np.moveaxis(values, axis, 2)[[0, 0, -1, -1], [0, -1, 0, -1]].ravel() for axis in range(3)]
        dark_air = np.percentile(np.concatenate(edges), 30) < low + 0.2 * (high - low)
        middle = values[tuple(slice(size // 4, size - size // 4) for size in values.shape)]
        return bool(smooth and dark_air), float(np.median(middle))
