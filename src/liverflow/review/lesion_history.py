"""A case's lesions in its edits: as they lie in a draft, and as the two layers that the page draws."""

from __future__ import annotations

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec import convert, to_builtins

from liverflow.imaging.grid import Box, boxes_meet, enclosing, inside
from liverflow.imaging.volume import Array, Volume
from liverflow.review.lesions import Lesions
from liverflow.segmentation.regions import Region
from liverflow.store.objects import StoredRegion, region_of, stored_region
from liverflow.writers.report.outlines import CANDIDATES

LAYERS = {"lesion": "confirmed", CANDIDATES: "candidate"}  # and the standing of the lesions in each


def on_grid_of(scan: Volume, lesion: Region) -> Region:
    """The same voxels with their axes in another order."""
    return region_of(stored_region(lesion), lesion.packed, scan)


def drafted(lesion: Region) -> dict[str, Any]:
    """Without the path of any file that it came from, which may name the patient."""
    stored = to_builtins(stored_region(lesion), enc_hook=lambda _: None)
    return {"region": stored, "voxels": b64encode(zlib.compress(lesion.packed)).decode()}


def from_draft(entry: Mapping[str, Any], grid: Volume) -> Region:
    return region_of(
        convert(entry["region"], StoredRegion), zlib.decompress(b64decode(entry["voxels"])), grid
    )


def drawn_layers(lesions: Lesions, around: Iterable[Region]) -> Iterator[tuple[str, Box, Array]]:
    """Each layer's labels in the box around some regions."""
    box = enclosing(region.box for region in around)
    near = [lesion for lesion in lesions.values() if boxes_meet(lesion.box, box)]
    for name, standing in LAYERS.items():
        labels = np.zeros([side.stop - side.start for side in box], np.uint8, order="F")
        for lesion in (each for each in near if each.standing == standing):
            common = tuple(
                slice(max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(lesion.box, box, strict=True)
            )
            labels[inside(box, common)] |= lesion.within(common)
        yield name, box, labels
