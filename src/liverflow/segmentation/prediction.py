"""What a method returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from liverflow.imaging.volume import Array, Mask
from liverflow.segmentation.findings import Finding

_MESSAGES = {
    "uncertainty": "The network is unsure of much of the outline.",
    "instability": "The network drew two quite different outlines at two resolutions.",
    "roughness": "The outline jumps from one slice to the next.",
    "ghosting": "The image has ghosting artefacts.",
    "unevenness": "The image is very uneven inside the outline.",
    "mirror_preference": "The anatomy looks mirrored from front to back.",
    "tissue_left_out": "The mask leaves out solid tissue that touches the liver and may belong to it.",
    "part_missing": "A part of the liver seems to be missing from the mask.",
    "tissue_taken_in": "The mask includes a solid part that may not be liver.",
    "mass_outside": (
        "A large mass lies at the edge of the liver, and the mask includes it. "
        "The image cannot tell whether it grows from the liver or presses on it."
    ),
}


@dataclass(frozen=True)
class Explanation:
    text: str  # what a stage did, or why it did nothing
    ran: bool = True


@dataclass(frozen=True)
class Stages:
    """The water flow's intermediate results on one axial slice, for display."""

    images: Mapping[str, Array]  # by title, in the paper's order; 2D, axes towards right and anterior
    curves: Mapping[str, Array]  # by title; one value for each grey level
    arrays: Mapping[str, Array] = field(default_factory=dict)  # as `images`, with every slice
    segments: Mapping[str, Array] = field(default_factory=dict)  # the columns of a table of the candidates
    explanations: Mapping[str, Explanation] = field(default_factory=dict)  # as `images`
    position_mm: tuple[float, float, float] | None = None  # a place on the slice that `images` show, in RAS


@dataclass(frozen=True)
class Prediction:
    mask: Mask  # on the scan's grid
    # Signs of failure by name, larger meaning worse. The model's settings hold their "limits".
    evidence: Mapping[str, float]
    # For each axial slice of `to_ras(scan)`, the area in mm2 about which the method is unsure.
    unsure_mm2: Array | None = None
    stages: Callable[[], Stages] | None = None
    doubts: tuple[Finding, ...] = ()  # any of these makes the result doubtful
    # For some signs that are over their limit, where they show most, in RAS.
    places: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    # The mask's volume times each of these bounds the true volume.
    volume_factors: tuple[float, float] | None = None
    probability: Callable[[], Array] | None = None  # from 0 to 1, on the scan's grid
    structures: Mapping[str, Prediction] = field(default_factory=dict)  # the others that were asked for


def over_limit(evidence: Mapping[str, float], limits: Mapping[str, float]) -> list[str]:
    """The names of the signs that are above their limit, missing or not a number."""
    return [name for name, limit in limits.items() if not evidence.get(name, math.inf) <= limit]


def failures(prediction: Prediction, limits: Mapping[str, float]) -> list[Finding]:
    general = "The outline's {} is above the limit for a trusted result."
    return [
        Finding(
            name, _MESSAGES.get(name, general.format(name.replace("_", " "))), prediction.places.get(name)
        )
        for name in over_limit(prediction.evidence, limits)
    ]
