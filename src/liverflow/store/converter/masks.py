"""The voxels of an earlier release's regions. They lie only in its outputs, or in the user's own files."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct

from liverflow.anatomy.structures import Structure
from liverflow.errors import InputError
from liverflow.imaging.grid import Orientation
from liverflow.imaging.volume import Mask, Volume
from liverflow.readers.masks import DrawnLabel, read_mask
from liverflow.segmentation.regions import SuppliedLabel


class PackedMask(Struct, frozen=True):
    """Release 0.2.0 kept the model's mask in `result.json`: pairs of runs, each less the pair before."""

    box: tuple[tuple[int, int], tuple[int, int], tuple[int, int]]
    runs: str

    def on_grid(self, scan: Volume) -> Mask | None:
        """None if it is damaged."""
        mask = np.zeros(scan.shape, bool)
        try:
            inside = Orientation.of(scan.affine).apply(mask)[tuple(slice(*ends) for ends in self.box)]
            planes = np.frombuffer(zlib.decompress(bytes.fromhex(self.runs)), "u1").reshape(4, -1)
            edges = np.frombuffer(planes.tobytes("F"), "<i4").reshape(-1, 2).cumsum(axis=0).cumsum()
            flips = np.zeros(inside.size + 1, bool)
            flips[edges] = True
            inside[...] = np.logical_xor.accumulate(flips)[:-1].reshape(inside.shape, order="F")
        except (IndexError, ValueError, zlib.error):
            return None
        return mask


class MaskSearch:
    """Finds a region's voxels among the labels of some files. Its recorded size confirms them."""

    def __init__(self, scan: Volume) -> None:
        self._scan = scan
        self._labels_in = cache(self._read)

    def _read(self, path: Path) -> list[DrawnLabel]:
        with suppress(InputError):
            return read_mask(path, self._scan)
        return []

    def find(
        self,
        structure: Structure,
        voxel_count: int,
        labels: Sequence[SuppliedLabel],
        files: Iterable[Path],
        within: Mask | None = None,
    ) -> Mask | None:
        """`labels` are those of the user's file that the region was made of, if it was."""
        if not voxel_count:
            return np.zeros(self._scan.shape, bool)
        for path in files:
            for parts in self._choices(structure, labels, self._labels_in(path)):
                mask = np.zeros_like(self._scan.array, bool)
                for part in parts:
                    mask[part.voxels.box] |= part.voxels.cropped
                if within is not None:
                    mask &= within
                if np.count_nonzero(mask) == voxel_count:
                    return mask
        return None

    def _choices(
        self, structure: Structure, labels: Sequence[SuppliedLabel], drawn: list[DrawnLabel]
    ) -> Iterator[list[DrawnLabel]]:
        yield [part for part in drawn if (part.name or "").partition(" (")[0] == structure.title]
        yield [part for part in drawn if part.label in {each.label for each in labels}]
        yield [part for part in drawn if part.label in structure.labels]
        yield drawn
        yield from ([part] for part in drawn)
