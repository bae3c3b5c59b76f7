"""The method's parameters. The defaults are the shipped ones; see docs/evidence/water-flow.md."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from liverflow.errors import InputError

VesselRule = Literal["cap", "median", "min", "max", "none"]
TransferRule = Literal["curves", "local", "global", "none"]
RainRule = Literal["map", "map_likeness", "map_grey", "uniform"]
FlowRule = Literal["graded", "drops"]


@dataclass(frozen=True)
class Settings:
    pixel_mm: float = 2.5
    vessels: VesselRule = "cap"
    # False: one 2D liver map fixed in the field of view, and grey levels scaled by a percentile.
    adapt_to_scan: bool = True
    transfer: TransferRule = "curves"
    # Narrows "local" and "global" to a bell around this liver's grey level, so many spreads wide; or 0.
    own_spreads: float = 4.0
    blur_mm: float = 1.25
    rain: RainRule = "map"
    gamma: float = 1.0
    flow: FlowRule = "graded"
    otsu_per_slice: bool = False
    opening_mm: float = 2.5
    link_slices: bool = True
    closing_mm: float = 5.0
    averaging_mm: float = 7.5
    outline_level: float | None = None  # None: learnt


SHIPPED = Settings()
PAPER = Settings(
    vessels="median",
    adapt_to_scan=False,
    transfer="global",
    own_spreads=0.0,
    blur_mm=2.5,
    rain="map_likeness",
    gamma=0.3,
    flow="drops",
    otsu_per_slice=True,
    opening_mm=0.0,
    link_slices=False,
    closing_mm=7.5,
    averaging_mm=12.5,
    outline_level=0.5,
)
PRESETS = {"shipped": SHIPPED, "paper": PAPER}
_RANGES = {"pixel_mm": (1, 10), "gamma": (0.01, 5), "outline_level": (0.01, 0.99)}
_OTHER_RANGE = (0, 50)


def changed(settings: Settings, changes: str) -> Settings:
    """`changes` is as `--settings` takes it: presets and NAME=VALUE, between commas, applied in turn."""
    types = {field.name: field.type for field in fields(Settings)}
    for change in filter(None, map(str.strip, changes.lower().split(","))):
        name, _, text = map(str.strip, change.partition("="))
        name = name.replace("-", "_")
        if change in PRESETS:
            settings = PRESETS[change]
        elif name in types:
            settings = replace(settings, **{name: _value(name, types[name], text)})
        else:
            raise InputError(f"unknown setting {name!r}: give paper, or NAME=VALUE for {', '.join(types)}")
    return settings


def _value(name: str, kind: object, text: str) -> Any:
    words = (
        {"true": True, "false": False}
        if kind is bool
        else {w: w for w in get_args(kind) if isinstance(w, str)}
    )
    if words:
        if text not in words:
            raise InputError(f"the setting {name} is {text!r}, but must be one of {', '.join(words)}")
        return words[text]
    low, high = _RANGES.get(name, _OTHER_RANGE)
    with suppress(ValueError):
        if low <= float(text) <= high:
            return float(text)
    raise InputError(f"the setting {name} is {text!r}, but must be a number from {low} to {high}")
