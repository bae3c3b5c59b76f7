"""A result, as the terminal shows it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.cli.common import EXIT_CODES

if TYPE_CHECKING:
    from liverflow.regions import Region
    from liverflow.result import Result


def announce(result: Result, directory: Path) -> int:
    """Print the outcome of a run and return its exit code."""
    headline = {
        "ok": f"liver volume {_volume(result.liver)}",
        "partial": f"{result.imaged_volume_ml or 0:.0f} mL imaged; no whole-liver volume",
        "doubtful": "the checks failed; look at the mask and correct it before measuring",
        "no_liver": "no liver found",
    }[result.status]
    source = result.scan.source
    print(f"{result.status}: {headline}" + (" (synthetic scan)" if source.synthetic else ""))
    for finding in result.findings:
        print(f"  {finding.message}")
    if source.stack_id:
        print(f"stack: {source.stack_id}" + (f" {source.description!r}" if source.description else ""))
    _print_regions(result)
    if measured := result.measurements:
        if standard := measured.standard_volume:
            vauthey = f", {standard.vauthey.ratio:.2f} (Vauthey)" if standard.vauthey else ""
            print(f"ratio to standard liver volume: {standard.urata.ratio:.2f} (Urata){vauthey}")
        if measured.fat_fraction:
            print(f"signal fat fraction: {measured.fat_fraction.median_percent:.1f} % (not PDFF)")
    _print_maps(result)
    print(f"saved in {directory}")
    return EXIT_CODES[result.status]


def _print_regions(result: Result) -> None:
    """A line for each region. What several have in common is said once, after the last of them."""
    others = list(result.regions.values())[1:]
    remarks = {region.name: (region.origin.note, *(f.message for f in region.findings)) for region in others}
    last = {remark: name for name, its in remarks.items() for remark in its if remark}
    for region in others:
        print(f"{_title(region)}: {_volume(region)}{_share(region)}")
        for remark in (remark for remark, name in last.items() if name == region.name):
            print(f"  {remark}")


def _print_maps(result: Result) -> None:
    """The liver's figures. A finding has said why a map has none."""
    for name, measured in result.maps.items():
        liver, units = measured.figures["liver"], f" {measured.image.source.units or ''}".rstrip()
        if liver.median is not None:
            iron = "" if liver.iron_mg_per_g is None else f"; liver iron {liver.iron_mg_per_g:.1f} mg/g"
            print(
                f"{name}: median {liver.median:.4g}{units} (quartiles {liver.q1:.4g} to {liver.q3:.4g}), "
                f"covering {liver.coverage_percent:.0f} % of the liver{iron}"
            )


def _title(region: Region) -> str:
    if not region.name.startswith("label_"):
        return region.structure.title[0].lower() + region.structure.title[1:]
    (drawn,) = region.origin.labels
    return f"label {drawn.label}" + (f" {drawn.name!r}" if drawn.name else "")


def _volume(region: Region) -> str:
    if region.volume_ml is None:
        imaged = f"{region.imaged_volume_ml or 0:.0f} mL imaged"
        return imaged if region.status == "partial" else region.status.replace("_", " ")
    interval = region.volume_interval_ml
    return f"{region.volume_ml:.0f} mL" + (f" ({interval[0]:.0f} to {interval[1]:.0f})" if interval else "")


def _share(region: Region) -> str:
    if region.share_percent is None:
        return ""
    interval = region.share_interval_percent
    return f" ({region.share_percent:.1f} %" + (
        f", {interval[0]:.1f} to {interval[1]:.1f})" if interval else ")"
    )
