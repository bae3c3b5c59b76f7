"""Quantitative maps, measured in each region."""

from collections.abc import Mapping
from dataclasses import dataclass

from liverflow.volume import Volume


@dataclass(frozen=True)
class MapFigures:
    """In the map's own units."""

    median: float
    q1: float
    q3: float
    mean: float
    sd: float
    coverage_percent: float


@dataclass(frozen=True)
class MeasuredMap:
    image: Volume
    figures: Mapping[str, MapFigures]  # by structure
