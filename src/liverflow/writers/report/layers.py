"""Labels as a page draws them: only the box that holds any, so that no pass goes over the whole scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import Box, bounding_box
from liverflow.imaging.volume import Array


@dataclass(frozen=True, eq=False)
class Layer:
    start: tuple[int, ...]  # where `labels` begin on the grid
    labels: Array  # bytes, with the first axis fastest; empty if all are 0

    @classmethod
    def of(cls, labels: Array, start: Sequence[int] = (0, 0, 0)) -> Layer:
        labels = np.asfortranarray(labels, np.uint8)
        box = bounding_box(labels != 0)
        corner = tuple(int(at) + side.start for at, side in zip(start, box, strict=True))
        return cls(corner, labels[box].copy(order="F"))

    @property
    def box(self) -> Box:
        return tuple(slice(at, at + size) for at, size in zip(self.start, self.labels.shape, strict=True))

    def sliced(self, kept: Sequence[range]) -> Layer:
        """On the grid of these indices along each axis."""
        first = [len(range(k.start, at, k.step)) for k, at in zip(kept, self.start, strict=True)]
        part = tuple(
            slice(k.start + n * k.step - at, max(k.stop - at, 0), k.step)
            for k, n, at in zip(kept, first, self.start, strict=True)
        )
        if self.labels[part].shape == self.labels.shape:
            return Layer(tuple(first), self.labels)
        return Layer.of(self.labels[part], first)

    def within(self, box: Box) -> Array:
        """The labels in any box of the grid."""
        part = self.sliced([range(side.start, side.stop) for side in box])
        labels = np.zeros([side.stop - side.start for side in box], np.uint8, order="F")
        labels[part.box] = part.labels
        return labels
