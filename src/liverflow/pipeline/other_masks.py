"""A user's mask that was drawn on another series of the scan's study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from liverflow.alignment import align
from liverflow.errors import InputError
from liverflow.imaging.volume import Mask, Volume
from liverflow.pipeline.carrying import carried_labels, carried_parts
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region


def carried_regions(
    regions: Sequence[Region], drawn_on: Volume, scan: Volume, automatic: Mask
) -> list[Region]:
    """The liver and its parts, on the grid of `scan`, in which the network has found the liver `automatic`.

    Other organs are left out, as they do not move with the liver.
    """
    liver, series = regions[0], drawn_on.source.stack_id
    alignment = align(drawn_on, liver.mask, scan, automatic)
    if not alignment.fits:
        raise InputError(
            f"{liver.origin.path or 'the mask'}: was drawn on series {series}, whose liver could not be "
            f"matched with that of series {scan.source.stack_id}; measure it there, with --series {series}"
        )
    message = f"The mask was drawn on series {series}, and carried here by aligning the two livers."
    carried = replace(
        liver,
        labels=carried_labels(liver.labels, alignment.warp, scan),
        origin=replace(liver.origin, kind="supplied", note="carried from another series", labels=()),
        findings=(*liver.findings, Finding("mask_carried", message)),
        volume_factors=None,
    )
    parts = [region for region in regions if region.structure.is_inside_liver]
    return [carried, *carried_parts(parts, carried, alignment.warp, scan)]
