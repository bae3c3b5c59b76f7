"""One use of a tool, as the page sends it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from liverflow.anatomy.structures import STRUCTURES
from liverflow.errors import InputError
from liverflow.imaging.volume import Array

TOOLS = ("water", "brush", "lasso", "boundary", "mark", "split", "join")
# What can be drawn: whatever has a mask file to itself.
TARGETS = {name: row for name, row in STRUCTURES.items() if row.group == name}
MOST_POINTS = 4000
MOST_RADIUS_MM = 40
MOST_SLICES = 20
_MOST_STEPS = 99


@dataclass(frozen=True, eq=False)
class Stroke:
    tool: str
    target: str
    adds: bool
    points: Array  # voxel indices with fractions, a row each
    axis: int  # across the plane that it was drawn on
    radius_mm: float  # of the brush
    slices: int  # how far brush and lasso reach to either side
    more: int  # steps of a drag, beyond the amount that a click takes
    lesion: int | None = None  # the number of the selected one

    @classmethod
    def of(cls, sent: Mapping[str, Any], shape: tuple[int, ...]) -> Stroke:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            stroke = cls(
                tool=sent["tool"],
                target=sent["target"],
                adds=sent["adds"],
                points=np.array(sent["points"], float),
                axis=int(_number_in(sent, "axis", 0, 2)),
                radius_mm=_number_in(sent, "radiusMm", 0, MOST_RADIUS_MM),
                slices=int(_number_in(sent, "slices", 0, MOST_SLICES)),
                more=int(_number_in(sent, "more", -_MOST_STEPS, _MOST_STEPS)),
                lesion=sent.get("lesion"),
            )
            if stroke._is_valid(shape):
                return stroke
        raise InputError("That is not a stroke of a known tool on this scan.")

    def _is_valid(self, shape: tuple[int, ...]) -> bool:
        return bool(
            self.tool in TOOLS
            and self.target in TARGETS
            and isinstance(self.adds, bool)
            and isinstance(self.lesion, int | None)
            and self.points.shape[1:] == (3,)
            and len(self.points) <= MOST_POINTS
            and (np.abs(self.points - np.divide(shape, 2)) <= np.add(shape, 1)).all()
        )


def _number_in(sent: Mapping[str, Any], key: str, low: float, high: float) -> float:
    if not low <= (value := sent.get(key, 0)) <= high:
        raise ValueError(key)
    return float(value)
