"""Whether a known map's values fit its unit, judged by the map itself."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.measurements.body_wall import wall_values
from liverflow.readers.units import KNOWN_MAPS
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding

# The fat under the skin has a fraction of 80 to 100 %. The rest allows for noise and partial volumes.
_FAT_PERCENT = (72, 110)
_FAT_PERCENTILE = 98  # a lean body wall is mostly muscle
_TENFOLD_BEYOND = (12, 150)
_MOST_AS_FRACTION = 1.5
# Most fat and muscle have an R2* in 1/s, and a T2* in ms, well under this, whatever the liver's iron.
_MOST_IN_WALL = 150


class UnitError(Exception):
    """Says why a map's values cannot be had in its unit."""


def in_own_unit(
    name: str, key: str, image: Volume, median: float, result: Result, *, has_anatomy: bool
) -> tuple[Volume, list[Finding]]:
    """The map in the unit of `KNOWN_MAPS[key]`, and what to tell the user. `median` is the liver's."""
    source, known = image.source, KNOWN_MAPS[key]
    if source.quantity not in (None, key):
        raise UnitError(f"its header says that it is a map of {source.quantity}")
    if source.units not in (None, known.unit):
        raise UnitError(f"it is in {source.units!r}, which cannot be converted to {known.unit}")
    evidence = _Evidence(key, image, median, result, has_anatomy)
    factor = 1.0 if source.units else evidence.likely_factor()
    if not _is_possible(key, median * factor):
        swap = ", or water and fat are swapped" if key == "pdff" else ""
        raise UnitError(f"no liver has {median * factor:.4g} {known.unit}; the scale is wrong{swap}")
    notes = []
    if disagreement := evidence.disagreement(factor):
        if source.quantity or evidence.is_off_tenfold(factor):
            raise UnitError(disagreement)
        notes.append(f"The scale of the map {name} is in doubt: {disagreement}.")
    if source.units_assumed:
        notes.append(
            f"The header of the map {name} names no unit; it was read in {known.unit}, by its maker's custom."
        )
    elif factor != 1:
        notes.append(
            f"The map {name} names no unit. To fit {known.unit}, its values were multiplied by {factor:g}."
        )
    array = image.array if factor == 1 else image.array * factor
    converted = Volume(array, image.affine, replace(source, units=known.unit))
    return converted, [Finding("map_units", note) for note in notes]


def _is_possible(key: str, median: float) -> bool:
    least, most = KNOWN_MAPS[key].possible
    return least <= median <= most


class _Evidence:
    def __init__(self, key: str, image: Volume, median: float, result: Result, has_anatomy: bool) -> None:
        self._key, self._image, self._median = key, image, median
        self._result, self._has_anatomy = result, has_anatomy

    def likely_factor(self) -> float:
        """For a map that names no unit. The usual units lie so far apart that only one can fit."""
        factors = (1.0, *KNOWN_MAPS[self._key].usual_factors)
        if self._key != "pdff":
            return next((factor for factor in factors if _is_possible(self._key, self._median * factor)), 1.0)
        if self._fat is not None:
            return next((factor for factor in factors if not self.disagreement(factor)), 1.0)
        return 100.0 if 0 < np.nanmax(self._image.array) <= _MOST_AS_FRACTION else 1.0

    def disagreement(self, factor: float) -> str | None:
        """How the body wall contradicts this scale."""
        if self._key == "pdff" and self._fat is not None:
            if not _FAT_PERCENT[0] <= self._fat * factor <= _FAT_PERCENT[1]:
                return f"the fat under the skin reads {self._fat * factor:.3g} %, where it is 80 to 100 %"
        elif self._image.source.units_assumed and self._wall and self._wall[0] > _MOST_IN_WALL:
            unit = KNOWN_MAPS[self._key].unit
            return f"its header names no unit, and the body wall does not read as {unit}"
        return None

    def is_off_tenfold(self, factor: float) -> bool:
        """A map whose wall is no brighter than its liver shows no fat, and so says nothing of its scale."""
        if self._fat is None or self._fat < 1.5 * self._median:
            return False
        return not _TENFOLD_BEYOND[0] < self._fat * factor < _TENFOLD_BEYOND[1]

    @property
    def _fat(self) -> float | None:
        return self._wall[1] if self._wall else None

    @cached_property
    def _wall(self) -> tuple[float, float] | None:
        """Its lower quartile, and its fat. None where the map does not show it."""
        if not self._has_anatomy:
            return None
        values = wall_values(self._result.scan, self._result.liver.box, self._image)
        if not values.size:
            return None
        low, fat = np.percentile(values, [25, _FAT_PERCENTILE]).tolist()
        return low, fat
