"""The parts of the liver as a table. Every share is of the functional liver, and each group adds up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from liverflow.measurements.resection import Context, Interval, Piece
from liverflow.segmentation.regions import Region

if TYPE_CHECKING:
    from liverflow.results.result import Result

# In this order each lobe and section is a run of segments.
SEGMENT_ORDER = (5, 8, 6, 7, 4, 2, 3, 1)
_LEAST_REST_PERCENT = 0.05


@dataclass(frozen=True)
class Part:
    title: str
    region: Region | None = None  # None for what the others leave over
    piece: Piece | None = None  # None where the region has no figure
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


def piece_of(region: Region, result: Result) -> Piece | None:
    if region.volume_ml is None:
        return None
    lesions = (r for r in result.found if r.structure.role == "lesion" and r.standing == "confirmed")
    in_lesions = sum(int(np.count_nonzero(region.within(each.box) & each.cropped)) for each in lesions)
    return Piece(region.volume_ml, in_lesions * region.labels.voxel_ml)


def rounded_shares(percents: Sequence[float]) -> list[float]:
    """To a tenth. Rounding the running total keeps the sum of any run of them right, and so the whole."""
    return list(np.diff(np.cumsum(percents).round(1), prepend=0).round(1).tolist())


def divisions(result: Result) -> list[Division]:
    """The segments, and the regions that the user has drawn. An operation's two parts are its `Cut`."""
    inside = [region for region in result.found if region.structure.is_inside_liver]
    segments = [region for region in inside if region.structure.role == "segment"]
    segments.sort(key=lambda region: SEGMENT_ORDER.index(region.structure.labels[0]))
    unions = [region for region in inside if region.structure.is_union]
    drawn: dict[str, list[Region]] = {}
    for region in inside:
        structure = region.structure
        if (
            structure.group != "segments"
            and structure.role not in ("lesion", "remnant")
            and region.name != "graft"
        ):
            drawn.setdefault("Your labels" if structure.group is None else structure.title, []).append(region)
    found = [_division(title, regions, [], result) for title, regions in drawn.items()]
    return [_division("Segments", segments, unions, result), *found] if segments else found


def _division(title: str, regions: list[Region], unions: list[Region], result: Result) -> Division:
    whole, pieces = (
        piece_of(result.liver, result),
        [piece for region in regions if (piece := piece_of(region, result))],
    )
    if whole is None or whole.functional_ml <= 0 or len(pieces) < len(regions):
        return Division(title, [Part(region.title, region, piece_of(region, result)) for region in regions])
    rest = Piece(
        whole.volume_ml - sum(piece.volume_ml for piece in pieces),
        whole.lesion_ml - sum(piece.lesion_ml for piece in pieces),
    )
    percents = rounded_shares([100 * piece.functional_ml / whole.functional_ml for piece in (*pieces, rest)])
    parts = [
        _part(region, percent, whole, result) for region, percent in zip(regions, percents, strict=False)
    ]
    by_label = {
        region.structure.labels[0]: percent for region, percent in zip(regions, percents, strict=False)
    }
    joined = [
        _part(union, sum(by_label.get(n, 0) for n in union.structure.labels), whole, result)
        for union in unions
    ]
    if unions:  # a table of segments is read from I to VIII
        parts.sort(key=lambda part: part.region.structure.labels if part.region else ())
    if 100 * rest.volume_ml / whole.volume_ml >= _LEAST_REST_PERCENT:
        parts.append(Part("The rest of the liver", None, rest, percents[-1]))
    return Division(title, parts, joined)


def _part(region: Region, percent: float, whole: Piece, result: Result) -> Part:
    piece, interval = piece_of(region, result), None
    if piece and region.share_interval_percent and region.share_percent is not None:
        margin_percent = max(abs(end - region.share_percent) for end in region.share_interval_percent)
        interval = Context(whole).share(piece.functional_ml, margin_percent, whole.functional_ml).interval
    return Part(region.title, region, piece, percent, interval)
