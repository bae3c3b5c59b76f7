"""Which labels of a user's mask are the liver."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from liverflow.errors import InputError
from liverflow.grid import bounding_box
from liverflow.readers.masks import read_mask
from liverflow.segmentation import Finding
from liverflow.volume import Array, Segment, Volume

OTHER_ORGAN = re.compile(r"spleen|kidney|gall.?bladder|stomach|pancreas|aorta|vena.?cava|\bivc\b", re.I)
# Parts of one liver meet along a cut, and a spleen or left kidney lies apart. Two labels are joined if
# this share of the smaller one's surface faces the other, across a gap no wider than this.
LEAST_CONTACT = 0.03
WIDEST_GAP_MM = 3.0
ADVICE = "choose the liver's labels with --label"


def liver_labels(
    scan: Volume, mask: object, chosen: Iterable[int] | None
) -> tuple[Volume, tuple[Finding, ...]]:
    """The chosen labels on the scan's grid. With no choice, all, unless some look like other organs."""
    wanted = None if chosen is None else set(chosen)
    labels = read_mask(mask, scan, only=wanted)
    name, segments = labels.source.path or "the mask", labels.source.segments
    if missing := (wanted or set()) - {segment.label for segment in segments}:
        raise InputError(f"{name}: no voxel has the label {min(missing)}")
    if not segments:
        raise InputError(f"{name}: the mask is empty")
    if wanted is None:
        if organs := [segment for segment in segments if OTHER_ORGAN.search(segment.name or "")]:
            raise InputError(f"{name}: holds more than the liver, in {_listed(organs)}; {ADVICE}")
        if apart := _apart(labels):
            raise InputError(f"{name}: may hold other organs, as it has separate {_listed(apart)}; {ADVICE}")
    if len(segments) == 1:
        return labels, ()
    message = f"The liver is taken to be {_listed(segments)} together."
    if sum(segment.voxel_count for segment in segments) > np.count_nonzero(labels.array):
        message += " They overlap, so their volumes add up to more than the liver's."
    return labels, (Finding("several_labels", message),)


def _listed(segments: Iterable[Segment]) -> str:
    numbers = [str(segment.label) for segment in segments]
    return f"label {numbers[0]}" if len(numbers) == 1 else f"labels {', '.join(numbers)}"


def _apart(labels: Volume) -> list[Segment]:
    """The segments that are not joined to the largest one, directly or through others."""
    segments = labels.source.segments
    if len(segments) < 2:
        return []
    contact = _contact(labels)
    surface = contact.sum(axis=1)
    joined = contact[1:, 1:] >= LEAST_CONTACT * np.minimum.outer(surface[1:], surface[1:])
    reached = np.arange(len(segments)) == np.argmax([segment.voxel_count for segment in segments])
    for _ in segments:
        reached |= joined[reached].any(axis=0)
    return [segment for segment, inside in zip(segments, reached, strict=True) if not inside]


def _contact(labels: Volume) -> Array:
    """The area between every two segments. The background comes first."""
    count = len(labels.source.segments) + 1
    order = np.zeros(labels.source.segments[-1].label + 1, np.uint16)
    order[[segment.label for segment in labels.source.segments]] = range(1, count)
    numbered = order[labels.array[bounding_box(labels.array != 0)]]
    contact = np.zeros(count * count)
    for axis, spacing_mm in enumerate(labels.spacing_mm):
        step = int(WIDEST_GAP_MM / spacing_mm) + 1
        layers = np.pad(np.moveaxis(numbered, axis, 0), [(step, step), (0, 0), (0, 0)])
        here, there = layers[:-step], layers[step:]
        pairs = (here * np.uint16(count) + there)[here != there]
        contact += np.bincount(pairs, minlength=count * count) / (step * spacing_mm)
    one_way = contact.reshape(count, count)
    return one_way + one_way.T
