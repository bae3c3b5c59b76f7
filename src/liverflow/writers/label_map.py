"""Every structure in one label map, with a table of names."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from liverflow.imaging.grid import Box, inside
from liverflow.imaging.volume import Array
from liverflow.segmentation.marks import Mark
from liverflow.segmentation.regions import LabelMap, Region, paint_box
from liverflow.writers.formats import Request
from liverflow.writers.nifti import render_box
from liverflow.writers.tables import csv_bytes

if TYPE_CHECKING:
    from liverflow.results.result import Result

_COLUMNS = ("label", "name", "title", "status", "colour", "part_of")
_FIXED = {"liver": 1, "spleen": 2, "remnant": 3, "graft": 4, "lesion": 5}
_SEGMENTS_FROM, _OTHERS_FROM, _NUMBERED_FROM = 10, 20, 1000
_LAYERS = ("organ", "remnant", "segment", "part", "lesion")  # the later lie on top


def write_label_map(result: Result, request: Request) -> Iterator[tuple[str, bytes]]:
    numbered = sorted(_numbered(result.found), key=lambda pair: _layer(pair[1]))
    box, labels = paint_box(numbered)
    wholly_in = _regions_around(labels, box, result.found)
    rows = [
        (
            *(label, region.name, region.caption, region.status, region.appearance.colour),
            " ".join(name for name in wholly_in[label] if name != region.name),
        )
        for label, region in sorted(numbered, key=lambda pair: pair[0])
        if label in wholly_in
    ]
    # A region that others cover wholly, as the segments do the liver, has a mark without a label.
    marks = [Mark.of(region, label if label in wholly_in else None) for label, region in numbered]
    yield request.output.file, render_box(result.scan, box, labels, marks=marks)
    yield request.output.beside[0], csv_bytes(_COLUMNS, rows)


def _regions_around(labels: Array, box: Box, regions: list[Region]) -> dict[int, list[str]]:
    """For each label that shows, the names of the regions that hold all of its voxels."""
    totals = np.zeros(int(labels.max(initial=0)) + 1, int)
    for plane in labels.T:
        totals += np.bincount(plane.ravel(), minlength=totals.size)
    tables: dict[LabelMap, Array] = {}  # the segments, lobes and sections share one
    around: dict[int, list[str]] = {}
    for region in regions:
        if region.labels not in tables:
            tables[region.labels] = _joint_counts(region.labels, labels[inside(box, region.box)], totals.size)
        table = tables[region.labels]
        counts = table[[value for value in region.values if value < len(table)]].sum(axis=0)
        for label in np.flatnonzero((counts == totals) & (totals > 0)).tolist():
            around.setdefault(label, []).append(region.name)
    return around


def _joint_counts(own: LabelMap, labels: Array, label_count: int) -> Array:
    """The voxels of each of its `own` values (rows) under each label (columns)."""
    size = (int(own.cropped.max(initial=0)) + 1) * label_count
    counts = np.zeros(size, int)
    for k in range(labels.shape[2]):  # slice by slice, which stays in the cache
        pairs = own.cropped[..., k].astype(int) * label_count + labels[..., k]
        counts += np.bincount(pairs.ravel("K"), minlength=size)
    return counts.reshape(-1, label_count)


def _numbered(regions: list[Region]) -> Iterator[tuple[int, Region]]:
    """A structure has the same label in every scan. Lobes and sections are unions of segments."""
    others = count(_OTHERS_FROM + 1)
    for region in regions:
        if region.number and region.structure.role == "lesion":
            yield _NUMBERED_FROM + region.number, region
        elif region.structure.role == "segment":
            yield _SEGMENTS_FROM + region.structure.labels[0], region
        elif not region.structure.is_union:
            yield _FIXED.get(region.name) or next(others), region


def _layer(region: Region) -> int:
    role = "remnant" if region.name == "graft" else region.structure.role
    return _LAYERS.index(role if role in _LAYERS else "part")
