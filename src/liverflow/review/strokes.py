"""One use of a tool, as the page sends it."""

from __future__ import annotations

from collections.abc import Mapping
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


@dataclass(frozen=True, eq=False)
class Stroke:
    tool: str
    target: str
    adds: bool
    points: Array  # voxel indices with fractions, a row each
    axis: int  # across the plane that it was drawn on
    radius_mm: float  # of the brush
    slices: int  # how far brush and lasso reach to either side
    more: int  # showers of water, beyond those that fill the basin
    lesion: int | None = None  # the number of the selected one

    @classmethod
    def of(cls, sent: Mapping[str, Any], shape: tuple[int, ...]) -> Stroke:
        try:
            points = np.array(sent["points"], float)
            numbers = {
                "axis": (0, 2),
                "radiusMm": (0, MOST_RADIUS_MM),
                "slices": (0, MOST_SLICES),
                "more": (-99, 99),
            }
            axis, radius_mm, slices, more = values = [sent.get(name, 0) for name in numbers]
            valid = (
                sent["tool"] in TOOLS
                and sent["target"] in TARGETS
                and isinstance(sent["adds"], bool)
                and isinstance(sent.get("lesion"), int | None)
                and all(
                    low <= value <= high for value, (low, high) in zip(values, numbers.values(), strict=True)
                )
                and points.shape[1:] == (3,)
                and len(points) <= MOST_POINTS
                and (np.abs(points - np.divide(shape, 2)) <= np.add(shape, 1)).all()
            )
        except (KeyError, TypeError, ValueError, OverflowError):
            valid = False
        if not valid:
            raise InputError("That is not a stroke of a known tool on this scan.")
        return cls(
            sent["tool"],
            sent["target"],
            sent["adds"],
            points,
            int(axis),
            radius_mm,
            int(slices),
            int(more),
            sent.get("lesion"),
        )
