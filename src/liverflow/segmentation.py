"""The values that pass from a method, through the checks and measurements, to the writers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from liverflow.modelfile import Provenance
from liverflow.volume import Array, Mask, Volume

if TYPE_CHECKING:
    from liverflow.measurements import Measurements

Status = Literal["ok", "partial", "doubtful", "no_liver"]


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about a result."""

    code: str  # stable, for programs
    message: str  # a plain sentence, for people


@dataclass(frozen=True)
class Stages:
    """The water flow's intermediate results on one axial slice, for display."""

    images: Mapping[str, Array]  # by title, in the paper's order; 2D, axes towards right and anterior
    curves: Mapping[str, Array]  # by title; one value for each grey level


@dataclass(frozen=True)
class Prediction:
    """What a method returns."""

    mask: Mask  # on the scan's grid
    # Signs of failure by name, larger meaning worse. The model's settings hold their "limits".
    evidence: Mapping[str, float]
    # For each axial slice of `to_ras(scan)`, the area in mm2 about which the method is unsure.
    unsure_mm2: Array | None = None
    stages: Callable[[], Stages] | None = None
    doubts: tuple[Finding, ...] = ()  # any of these makes the result doubtful


def over_limit(evidence: Mapping[str, float], limits: Mapping[str, float]) -> list[str]:
    """The names of the signs that are above their limit, missing or not a number."""
    return [name for name, limit in limits.items() if not evidence.get(name, math.inf) <= limit]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A judged and measured mask."""

    scan: Volume = field(repr=False)
    mask: Mask = field(repr=False)  # on the scan's grid; empty for `no_liver`
    status: Status
    findings: tuple[Finding, ...]
    measurements: Measurements | None  # None for `no_liver`
    model: Provenance | None  # None where the user supplied the mask
    # The user's labels on the scan's grid; its source names the file.
    supplied: Volume | None = field(default=None, repr=False)
    unsure_mm2: Array | None = field(default=None, repr=False)
    stages: Callable[[], Stages] | None = field(default=None, repr=False)
    fat_fraction_map: Volume | None = field(default=None, repr=False)  # percent, on the image pair's grid

    @property
    def imaged_volume_ml(self) -> float | None:
        """The volume of the mask, whatever the status."""
        return self.measurements.imaged_volume_ml if self.measurements else None

    @property
    def volume_ml(self) -> float | None:
        """The whole liver's volume; None unless the status is `ok`."""
        return self.imaged_volume_ml if self.status == "ok" else None
