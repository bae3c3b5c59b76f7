"""Cutting the network's slices out of a scan, and putting its answer back on the scan's grid.

Arrays here are indexed [superior, anterior, right]. Positions are millimetres along those axes from
the first imaged voxel.
"""

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.ct_window import BLACK_HU, WHITE_HU
from liverflow.imaging.grid import Box, Orientation, imaged_box, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.network.inputs import SIZE_STEP_PIXELS
from liverflow.methods.network.resampling import PlaneResampler, bands, resampling_matrix
from liverflow.system.threads import in_parallel

_SLICE_BLUR_MM = 2.0  # thinner slices are averaged
_CHUNK_SLICES = 4  # few enough to stay in the cache
_NEGLIGIBLE = 1e-3  # a weight that only rounding gives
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


@dataclass(frozen=True)
class Slices:
    """The stacks of a lattice."""

    planes: Array  # in the lattice's pixels
    stacks: Array  # [stack, slice of the stack]: an index of `planes`
    imaged: Mask  # the pixels inside the field of view
    columns: int  # every so many stacks belong to one column

    def middles(self) -> Array:
        return np.asarray(self.planes[self.stacks[:, self.stacks.shape[1] // 2]])

    def back_to_front(self, indices: Array) -> "Slices":
        """The chosen stacks, mirrored, as one column."""
        return Slices(self.planes[:, ::-1], self.stacks[indices], self.imaged[::-1], 1)


class Slicer:
    """A scan without its blank ends, taken as lying along the patient's axes."""

    def __init__(self, scan: Volume, threads: int = 1) -> None:
        self._threads, self._ras = threads, to_ras(scan)
        self._orientation = Orientation.of(scan.affine)
        self._box = imaged_box(self._ras.array.T)
        self.image = self.view(scan.array)
        spacing_mm = scan.spacing_mm[list(self._orientation.axes)][::-1]
        self.voxels = Lattice(np.zeros(3), spacing_mm, self.image.shape)
        self.extent_mm = (np.array(self.image.shape) - 1) * spacing_mm
        sample = self.image[tuple(slice(None, None, 1 + size // 40) for size in self.image.shape)]
        self._black = self._white = np.float32(0)
        if scan.is_ct:
            self._black, self._white = np.float32(BLACK_HU), np.float32(WHITE_HU - BLACK_HU)
        elif sample.size:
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
        return np.asarray(self._ras.affine @ to_voxels[[2, 1, 0, 3]])

    def grey_levels(self, voxels: Array) -> Array:
        """Voxels of `image` with air at 0, and without hot ones."""
        grey = np.subtract(voxels, self._black, dtype=np.float32, order="C")
        return np.asarray(np.clip(grey, 0, self._white, out=grey))

    def slices(self, lattice: Lattice, offsets_mm: Array, columns: int) -> Slices:
        """A stack for each slice of the lattice, with planes at `offsets_mm` from it."""
        weights, spans = [], []
        for axis in (1, 2):
            positions_mm = lattice.positions_mm(axis)
            whole = self.voxels.weights(axis, positions_mm, blur_mm=0.8 * lattice.step_mm[axis])
            ((_, trimmed, span),) = bands(whole * self.voxels.covers(axis, positions_mm)[:, None], len(whole))
            weights.append(trimmed)
            spans.append(span)
        image, resample = self.image[:, *spans], PlaneResampler(*weights)
        wanted_mm = np.clip(lattice.positions_mm(0)[:, None] + offsets_mm, 0, self.extent_mm[0])
        heights_mm, stacks = np.unique(wanted_mm.round(3), return_inverse=True)
        across = self.voxels.weights(0, heights_mm, blur_mm=_SLICE_BLUR_MM, cubic=False)
        across[across < _NEGLIGIBLE] = 0

        def cut(band: tuple[slice, Array, slice]) -> Array:
            _, mixing, span = band
            used = np.flatnonzero(mixing.any(axis=0))
            voxels = image[span] if len(used) == mixing.shape[1] else image[span.start + used]
            return resample(np.tensordot(mixing[:, used], self.grey_levels(voxels), 1))

        planes = np.concatenate(in_parallel(cut, bands(across, _CHUNK_SLICES), self._threads))
        imaged = np.outer(weights[0].sum(axis=1), weights[1].sum(axis=1)) > 0
        return Slices(planes, stacks.reshape(wanted_mm.shape), imaged, columns)

    def read_back(self, values: Array, lattice: Lattice) -> tuple[Box, Array]:
        """`values`, which lie on the lattice, in 8 bits on the box of the scan that it covers."""
        inside = (np.flatnonzero(lattice.covers(axis, self.voxels.positions_mm(axis))) for axis in range(3))
        box = tuple(slice(each[0], each[-1] + 1) if each.size else slice(0, 0) for each in inside)
        voxels = self.voxels.part(box)
        across, *in_plane = (lattice.weights(axis, voxels.positions_mm(axis)) for axis in range(3))
        resample, field = PlaneResampler(*in_plane), np.empty(voxels.shape, np.int8)

        def fill(band: tuple[slice, Array, slice]) -> None:
            targets, mixing, span = band
            field[targets] = resample(np.tensordot(mixing, values[span], 1))

        if field.size:
            in_parallel(fill, bands(across, _CHUNK_SLICES), self._threads)
        in_ras = tuple(
            slice(w.start + p.start, w.start + p.stop) for w, p in zip(self._box, box, strict=True)
        )
        axes = self._orientation.axes
        back = Orientation(tuple(np.argsort(axes)), tuple(axes[each] for each in self._orientation.flipped))
        return back.box(in_ras[::-1], self._ras.shape), back.apply(field.T)
