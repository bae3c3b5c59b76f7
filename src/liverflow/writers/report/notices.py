"""Findings as a page lists them: one for each place, with its slice and its advice."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import dist
from typing import TYPE_CHECKING

from liverflow.imaging.volume import Volume
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region
from liverflow.writers.report.advice import advice_for

if TYPE_CHECKING:
    from liverflow.results.result import Result

SAME_PLACE_MM = 40  # two checks mark one piece of tissue at its deepest point and at its centre
Titled = tuple[str | None, Finding]  # with the title of its region, unless that is the liver


@dataclass(frozen=True)
class Notice:
    code: str  # of its first finding
    title: str | None
    message: str
    advice: str  # commands stand between backticks
    position_mm: tuple[float, float, float] | None
    slice_name: str | None


def findings_of(result: Result) -> list[Titled]:
    """The liver's findings, then each other region's. One that regions share comes once."""
    owners: dict[Finding, list[Region]] = {}
    for region in result.regions.values():
        if region.standing == "dismissed":
            continue
        for finding in region.findings:
            owners.setdefault(finding, []).append(region)
    return [(_title(regions), finding) for finding, regions in owners.items()]


def _title(regions: list[Region]) -> str | None:
    first = regions[0]
    if first.name == "liver":
        return None
    if len(regions) > 1 and first.structure.role == "segment":
        return "Segments"
    return ", ".join(region.title for region in regions)


def notices(findings: Iterable[Titled], scan: Volume, *, in_review: bool = False) -> list[Notice]:
    groups: list[list[Titled]] = []
    for titled in findings:
        if group := next((group for group in groups if _at_one_place(group[0], titled)), None):
            group.append(titled)
        else:
            groups.append([titled])
    return [_notice(group, scan, in_review) for group in groups]


def _at_one_place(one: Titled, other: Titled) -> bool:
    here, there = one[1].position_mm, other[1].position_mm
    return (
        one[0] == other[0] and here is not None and there is not None and dist(here, there) <= SAME_PLACE_MM
    )


def _notice(group: list[Titled], scan: Volume, in_review: bool) -> Notice:
    title, first = group[0]
    messages = dict.fromkeys(finding.message for _, finding in group)
    advice = dict.fromkeys(advice_for(finding.code, scan, in_review=in_review) for _, finding in group)
    slice_name = first.named_on(scan).slice_name
    return Notice(
        first.code, title, " ".join(messages), " ".join(filter(None, advice)), first.position_mm, slice_name
    )
