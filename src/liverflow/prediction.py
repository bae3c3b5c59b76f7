"""What a method returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from liverflow.findings import Finding
from liverflow.volume import Array, Mask


@dataclass(frozen=True)
class Stages:
    """The water flow's intermediate results on one axial slice, for display."""

    images: Mapping[str, Array]  # by title, in the paper's order; 2D, axes towards right and anterior
    curves: Mapping[str, Array]  # by title; one value for each grey level
    arrays: Mapping[str, Array] = field(default_factory=dict)  # as `images`, with every slice
    segments: Mapping[str, Array] = field(default_factory=dict)  # the columns of a table of the candidates


@dataclass(frozen=True)
class Prediction:
    mask: Mask  # on the scan's grid
    # Signs of failure by name, larger meaning worse. The model's settings hold their "limits".
    evidence: Mapping[str, float]
    # For each axial slice of `to_ras(scan)`, the area in mm2 about which the method is unsure.
    unsure_mm2: Array | None = None
    stages: Callable[[], Stages] | None = None
    doubts: tuple[Finding, ...] = ()  # any of these makes the result doubtful
    # The mask's volume times each of these bounds the true volume.
    volume_factors: tuple[float, float] | None = None
    probability: Callable[[], Array] | None = None  # from 0 to 1, on the scan's grid
    structures: Mapping[str, Prediction] = field(default_factory=dict)  # the others that were asked for


def over_limit(evidence: Mapping[str, float], limits: Mapping[str, float]) -> list[str]:
    """The names of the signs that are above their limit, missing or not a number."""
    return [name for name, limit in limits.items() if not evidence.get(name, math.inf) <= limit]


def failures(evidence: Mapping[str, float], limits: Mapping[str, float]) -> list[Finding]:
    return [
        Finding(name, f"The outline's {name.replace('_', ' ')} is above the limit for a trusted result.")
        for name in over_limit(evidence, limits)
    ]
