"""How much the labels of a mask touch one another."""

from collections.abc import Iterable, Sequence

import numpy as np

from liverflow.imaging.grid import Box, enclosing, inside
from liverflow.imaging.volume import Array
from liverflow.segmentation.regions import LabelMap

_WIDEST_GAP_MM = 3.0  # that a cut between two parts may leave


def contact_areas(parts: Sequence[LabelMap], spacing_mm: Array) -> tuple[Array, Array]:
    """The area between every two of up to 255 masks, and the whole surface of each."""
    count = len(parts) + 1
    numbered = painted_masks(list(enumerate(parts, 1)))[1].astype(np.uint16)
    contact = np.zeros(count * count)
    for axis, step_mm in enumerate(spacing_mm):
        step = int(_WIDEST_GAP_MM / step_mm) + 1
        layers = np.pad(np.moveaxis(numbered, axis, 0), [(step, step), (0, 0), (0, 0)])
        here, there = layers[:-step], layers[step:]
        pairs = (here * np.uint16(count) + there)[here != there]
        contact += np.bincount(pairs, minlength=count * count) / (step * step_mm)
    one_way = contact.reshape(count, count)
    both_ways = one_way + one_way.T
    return both_ways[1:, 1:], both_ways[1:].sum(axis=1)


def painted_masks(numbered: Sequence[tuple[int, LabelMap]]) -> tuple[Box, Array]:
    """Masks as their numbers, in the box around them. Where they overlap, the smaller one shows."""
    box = enclosing(part.box for _, part in numbered)
    labels = np.zeros_like(numbered[0][1].cropped, np.uint8, shape=[side.stop - side.start for side in box])
    for number, part in sorted(numbered, key=lambda pair: -pair[1].count(1)):
        np.copyto(labels[inside(box, part.box)], number, where=part.cropped)
    return box, labels


def union(parts: Iterable[LabelMap]) -> LabelMap:
    """Of one or more masks on one grid."""
    numbered = [(1, part) for part in parts]
    box, labels = painted_masks(numbered)
    return LabelMap.of_box(labels.view(bool), box, numbered[0][1].shape, numbered[0][1].affine)
