"""Cutting the network's slices out of a scan, and putting its answer back on the scan's grid.

Arrays here are indexed [superior, anterior, right]. Positions are millimetres along those axes from
the first imaged voxel.
"""

from dataclasses import dataclass

import numpy as np

from liverflow.grid import Box, Orientation, imaged_box, to_ras
from liverflow.methods.network.inputs import SIZE_STEP_PIXELS
from liverflow.methods.network.resampling import resampling_matrix
from liverflow.volume import Array, Mask, Volume

_SLICE_BLUR_MM = 2.0  # thinner slices are averaged
_CHUNK_SLICES = 8
_HUGE = 1e30  # beyond this, sums would overflow


@dataclass(frozen=True)
class Lattice:
    """Evenly spaced positions along each axis."""

    origin_mm: Array
    step_mm: Array
    shape: tuple[int, ...]

    @classmethod
    def around(cls, low_mm: Array, high_mm: Array, step_mm: Array) -> "Lattice":
        """Slices from `low_mm` on, each centred on the box and of a size that the network takes."""
        counts = (high_mm - low_mm) / step_mm + 1 + 1e-6
        counts[1:] = np.maximum(np.ceil(counts[1:] / SIZE_STEP_PIXELS - 0.25), 2) * SIZE_STEP_PIXELS
        origin_mm = (low_mm + high_mm - (counts - 1) * step_mm) / 2
        origin_mm[0] = low_mm[0]
        return cls(origin_mm, step_mm, tuple(int(count) for count in counts))

    def positions_mm(self, axis: int) -> Array:
        return np.asarray(self.origin_mm[axis] + self.step_mm[axis] * np.arange(self.shape[axis]))

    @property
    def voxel_ml(self) -> float:
        return float(self.step_mm.prod()) / 1000

    def weights(self, axis: int, positions_mm: Array, *, blur_mm: float = 0, cubic: bool = True) -> Array:
        """The matrix that reads values on this lattice at other positions."""
        step_mm = float(self.step_mm[axis])
        indices = (positions_mm - self.origin_mm[axis]) / step_mm
        return resampling_matrix(indices, self.shape[axis], width=blur_mm / step_mm, cubic=cubic)

    def covers(self, axis: int, positions_mm: Array) -> Array:
        indices = (positions_mm - self.origin_mm[axis]) / self.step_mm[axis]
        return np.asarray((indices >= -0.5) & (indices <= self.shape[axis] - 0.5))

    def part(self, box: Box) -> "Lattice":
        start = np.array([side.start for side in box])
        return Lattice(
            self.origin_mm + start * self.step_mm, self.step_mm, tuple(s.stop - s.start for s in box)
        )

    def read(self, values: Array, positions_mm: list[Array]) -> Array:
        """`values`, which lie on this lattice, at other positions along each axis."""
        slices, rows, columns = (self.weights(axis, positions_mm[axis]) for axis in range(3))
        return np.asarray(rows @ np.tensordot(slices, values, 1) @ columns.T)


def _trim(weights: Array) -> tuple[Array, slice]:
    """The weights without the samples that they never read, and the range that they do."""
    used = np.flatnonzero(weights.any(axis=0))
    span = slice(used[0], used[-1] + 1)
    return np.ascontiguousarray(weights[:, span]), span


@dataclass(frozen=True)
class Slices:
    """The stacks of a lattice, each mixed from the scan's own slices when it is needed."""

    planes: Array  # the scan's slices, in the lattice's pixels
    mixing: Array  # [stack, slice of the stack, plane]
    imaged: Mask  # the pixels inside the field of view
    columns: int  # every so many stacks belong to one column

    def stack(self, index: int) -> Array:
        used = np.flatnonzero(self.mixing[index].any(axis=0))
        return np.tensordot(self.mixing[index][:, used], self.planes[used], 1)

    def middles(self) -> Array:
        return np.tensordot(self.mixing[:, self.mixing.shape[1] // 2], self.planes, 1)

    def back_to_front(self, indices: Array) -> "Slices":
        """The chosen stacks, mirrored, as one column."""
        return Slices(self.planes[:, ::-1], self.mixing[indices], self.imaged[::-1], 1)


class Slicer:
    """A scan without its blank ends, taken as lying along the patient's axes."""

    def __init__(self, scan: Volume) -> None:
        self._orientation = Orientation.of(scan.affine)
        self._box = imaged_box(self._orientation.apply(scan.array).T)
        self.image = self.view(scan.array)
        self._ras_affine = to_ras(scan).affine
        spacing_mm = scan.spacing_mm[list(self._orientation.axes)][::-1]
        self.voxels = Lattice(np.zeros(3), spacing_mm, self.image.shape)
        self.extent_mm = (np.array(self.image.shape) - 1) * spacing_mm
        sample = self.image[tuple(slice(None, None, 1 + size // 40) for size in self.image.shape)]
        self._black = self._white = np.float32(0)
        if sample.size:
            ranked = np.sort(sample.astype(np.float32).clip(-_HUGE, _HUGE), axis=None)
            self._black = ranked[ranked.size // 200]
            self._white = 2 * (ranked[-1 - ranked.size // 500] - self._black)

    def view(self, array: Array) -> Array:
        """An array on the scan's grid, indexed like `image`."""
        return self._orientation.apply(array).T[self._box]

    def affine_of(self, lattice: Lattice) -> Array:
        """From the lattice's indices to the patient's RAS millimetres."""
        to_voxels = np.diag([*lattice.step_mm / self.voxels.step_mm, 1])
        to_voxels[:3, 3] = lattice.origin_mm / self.voxels.step_mm + [side.start for side in self._box]
        return np.asarray(self._ras_affine @ to_voxels[[2, 1, 0, 3]])

    def grey_levels(self, box: tuple[slice, ...] = ()) -> Array:
        """Voxels with air at 0, and without hot ones."""
        grey = self.image[box].astype(np.float32, order="C")
        grey -= self._black
        return np.asarray(np.clip(grey, 0, self._white, out=grey))

    def slices(self, lattice: Lattice, offsets_mm: Array, columns: int) -> Slices:
        """A stack for each slice of the lattice, with planes at `offsets_mm` from it."""
        in_plane = []
        for axis in (1, 2):
            positions_mm = lattice.positions_mm(axis)
            weights, span = _trim(
                self.voxels.weights(axis, positions_mm, blur_mm=0.8 * lattice.step_mm[axis])
            )
            in_plane.append((weights * self.voxels.covers(axis, positions_mm)[:, None], span))
        (along_rows, row_span), (along_columns, column_span) = in_plane
        heights_mm = (lattice.positions_mm(0)[:, None] + offsets_mm).ravel()
        mixing, span = _trim(self.voxels.weights(0, heights_mm, blur_mm=_SLICE_BLUR_MM, cubic=False))

        planes = np.empty((mixing.shape[1], *lattice.shape[1:]), np.float32)
        for start in range(span.start, span.stop, _CHUNK_SLICES):
            grey = self.grey_levels(
                (slice(start, min(start + _CHUNK_SLICES, span.stop)), row_span, column_span)
            )
            planes[start - span.start :][: len(grey)] = along_rows @ grey @ along_columns.T
        imaged = np.outer(along_rows.any(axis=1), along_columns.any(axis=1))
        return Slices(planes, mixing.reshape(lattice.shape[0], len(offsets_mm), -1), imaged, columns)

    def paste(self, values: Array, lattice: Lattice, target: Array) -> None:
        """Interpolate `values` into the part of `target` (on the scan's grid) that the lattice covers."""
        positions_mm = [self.voxels.positions_mm(axis) for axis in range(3)]
        covered = [np.flatnonzero(lattice.covers(axis, positions_mm[axis])) for axis in range(3)]
        if all(indices.size for indices in covered):
            box = tuple(slice(indices[0], indices[-1] + 1) for indices in covered)
            self.view(target)[box] = lattice.read(values, [positions_mm[n][box[n]] for n in range(3)])
