"""The method's parameters. The defaults are the shipped ones; docs/water-flow.md has the evidence."""

from dataclasses import dataclass
from typing import Literal

VesselRule = Literal["cap", "median", "min", "max", "none"]
TransferRule = Literal["local", "global", "none"]
RainRule = Literal["map", "map_likeness", "map_grey", "uniform"]
FlowRule = Literal["graded", "drops"]


@dataclass(frozen=True)
class Settings:
    pixel_mm: float = 2.5
    vessels: VesselRule = "cap"
    # False: one 2D liver map fixed in the field of view, and grey levels scaled by a percentile.
    adapt_to_scan: bool = True
    transfer: TransferRule = "local"
    blur_mm: float = 1.25
    rain: RainRule = "map"
    gamma: float = 1.0
    flow: FlowRule = "graded"
    otsu_per_slice: bool = False
    opening_mm: float = 3.75
    link_slices: bool = True
    closing_mm: float = 7.5
    averaging_mm: float = 12.5
    outline_level: float = 0.4


SHIPPED = Settings()
PAPER = Settings(
    vessels="median",
    adapt_to_scan=False,
    transfer="global",
    blur_mm=2.5,
    rain="map_likeness",
    gamma=0.3,
    flow="drops",
    otsu_per_slice=True,
    opening_mm=0.0,
    link_slices=False,
    outline_level=0.5,
)
