"""The parts of the liver as a table. Every share is of the functional liver, and each group adds up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from liverflow.measurements.resection import Interval, LiverPart, ResectionBasis
from liverflow.segmentation.regions import Region

if TYPE_CHECKING:
    from liverflow.results.result import Result

# In this order each lobe and section is a run of segments.
SEGMENT_ORDER = (5, 8, 6, 7, 4, 2, 3, 1)
SEGMENTS = "Segments"
_KINDS = {"segment": SEGMENTS, "territory": "Territories"}  # by role
_LEAST_REST_PERCENT = 0.05


@dataclass(frozen=True)
class Part:
    title: str
    region: Region | None = None  # None for what the others leave over
    piece: LiverPart | None = None  # None where the region has no figure
    percent: float | None = None
    interval_percent: Interval | None = None


@dataclass(frozen=True)
class Division:
    """Parts that make up the liver, and the unions of some of them."""

    title: str
    parts: Sequence[Part]
    unions: Sequence[Part] = ()

    @property
    def total_percent(self) -> float | None:
        percents = [part.percent for part in self.parts if part.percent is not None]
        return sum(percents) if len(percents) == len(self.parts) else None


def piece_of(region: Region) -> LiverPart | None:
    return None if region.volume_ml is None else LiverPart(region.volume_ml, region.lesion_volume_ml)


def rounded_shares(percents: Sequence[float]) -> list[float]:
    """To a tenth. Rounding the running total keeps the sum of any run of them right, and so the whole."""
    return list(np.diff(np.cumsum(percents).round(1), prepend=0).round(1).tolist())


def divisions(result: Result) -> list[Division]:
    """The segments, and each kind of region that the user has drawn."""
    whole, kinds = piece_of(result.liver), dict[str, list[Region]]()
    parts = [region for region in result.found if region.holds_liver_tissue and region is not result.liver]
    for region in parts:
        if not region.is_of_operation and not region.structure.is_union:
            kinds.setdefault(_KINDS.get(region.structure.role, "Your labels"), []).append(region)
    unions = [region for region in parts if region.structure.is_union]
    return [
        _division(kind, regions, unions if kind == SEGMENTS else [], whole) for kind, regions in kinds.items()
    ]


def _division(kind: str, regions: list[Region], unions: list[Region], whole: LiverPart | None) -> Division:
    pieces = {region: piece for region in regions if (piece := piece_of(region))}
    if whole is None or whole.functional_ml <= 0 or len(pieces) < len(regions):
        return Division(kind, [Part(region.title, region, piece_of(region)) for region in regions])
    rest = LiverPart(
        whole.volume_ml - sum(piece.volume_ml for piece in pieces.values()),
        whole.lesion_ml - sum(piece.lesion_ml for piece in pieces.values()),
    )
    in_turn = sorted(
        regions, key=lambda r: SEGMENT_ORDER.index(r.structure.labels[0]) if kind == SEGMENTS else 0
    )
    exact = [100 * pieces[region].functional_ml / whole.functional_ml for region in in_turn]
    percents = dict(zip(in_turn, rounded_shares(exact), strict=True))
    parts = [_part(region, percents[region], whole) for region in regions]
    if 100 * rest.volume_ml / whole.volume_ml >= _LEAST_REST_PERCENT:
        parts.append(Part("The rest of the liver", None, rest, abs(100 - sum(percents.values()))))

    def joined(union: Region) -> Part:
        members = (region for region in regions if region.structure.labels[0] in union.structure.labels)
        return _part(union, sum(percents[region] for region in members), whole)

    return Division(kind, parts, [joined(union) for union in unions])


def _part(region: Region, percent: float, whole: LiverPart) -> Part:
    piece, interval = piece_of(region), None
    if piece and region.share_interval_percent and region.share_percent is not None:
        margin_percent = max(abs(end - region.share_percent) for end in region.share_interval_percent)
        interval = (
            ResectionBasis(whole).share(piece.functional_ml, margin_percent, whole.functional_ml).interval
        )
    return Part(region.title, region, piece, percent, interval)
