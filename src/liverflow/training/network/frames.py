"""The planes of one training column: where they lie in a subject, and what they show there."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from liverflow.imaging.volume import Array
from liverflow.methods.network.inputs import PIXEL_MM, PLANE_STEP_MM
from liverflow.training.network.fields import ramp, smooth_field
from liverflow.training.network.subjects import Palette, Subject

_THICK_MM = 5.2  # from here on, a subject's slices are mostly taken as they are


@dataclass(frozen=True)
class Frame:
    """Positions are millimetres from the column's centre, along [superior, anterior, right]."""

    subject: Subject
    shape: tuple[int, ...]
    step_mm: Array
    to_indices: Array  # the subject's, from positions
    centre: Array  # the subject's indices
    thickness_mm: float
    on_slices: bool  # whether the planes are the subject's own, which no warp may leave

    @cached_property
    def axes_mm(self) -> list[Array]:
        """The positions along each axis, shaped to broadcast."""
        axes = zip(np.indices(self.shape, np.float32, sparse=True), self.shape, self.step_mm, strict=True)
        return [(index - size // 2) * float(step_mm) for index, size, step_mm in axes]

    @property
    def pixel_mm(self) -> float:
        return float(self.step_mm[1])

    def positions_mm(self, voxels: Array) -> Array:
        return np.asarray((voxels - self.centre) @ np.linalg.inv(self.to_indices).T, np.float32)

    @cached_property
    def liver_mm(self) -> Array:
        return self.positions_mm(self.subject.landmarks.liver)

    def in_view(self, random: np.random.Generator, points_mm: Array, reach_mm: float) -> Array:
        """One of the points within reach of the planes, or else of the nearest."""
        away_mm = np.abs(points_mm[:, 0])
        limit_mm = max(self.axes_mm[0].max() + reach_mm, away_mm.min() + 8)
        return np.asarray(random.choice(points_mm[away_mm < limit_mm]))

    def field(self, random: np.random.Generator, grain_mm: float) -> Array:
        """Random values of about unit spread, which change over `grain_mm`."""
        knots = np.minimum(np.array(self.shape) * self.step_mm / grain_mm + 2, self.shape).astype(int)
        return smooth_field(random, self.shape, tuple(knots.tolist()))

    def height_mm(self, normal: Array) -> Array:
        return np.asarray(
            sum(part * axis for part, axis in zip(normal[::-1], self.axes_mm[::-1], strict=True))
        )

    def offsets_mm(self, point_mm: Array) -> list[Array]:
        return [axis - part for axis, part in zip(self.axes_mm, point_mm, strict=True)]


def draw_frame(
    random: np.random.Generator, subject: Subject, shape: tuple[int, ...], below_mm: float = 0
) -> Frame:
    """`below_mm` lets the column lie that much further below the liver."""
    slice_mm = float(subject.spacing_mm[0])
    on_slices = slice_mm > _THICK_MM and random.random() < 0.7
    if on_slices:
        plane_mm = slice_mm * (2 if slice_mm < 0.8 * PLANE_STEP_MM and random.random() < 0.3 else 1)
    else:
        plane_mm = random.uniform(5, 11)
    zoom = random.uniform(1.25, 1.8) if random.random() < 0.13 else np.exp(random.normal(0, 0.11))
    tilt_degrees = 0 if on_slices else 8
    turn = Rotation.from_rotvec(random.normal(0, [9, tilt_degrees, tilt_degrees]), degrees=True).as_matrix()
    to_indices = turn * np.exp(random.normal(0, [0, 0.08, 0.08])) / subject.spacing_mm[:, None]
    thickness_mm = max(slice_mm, plane_mm * (random.random() < 0.6))
    step_mm = np.array([plane_mm, PIXEL_MM * zoom, PIXEL_MM * zoom])
    centre = _centre(
        random, subject, reach=(shape[0] // 2 - 1) * plane_mm / slice_mm, below=below_mm / slice_mm
    )
    return Frame(subject, shape, step_mm, to_indices.astype(np.float32), centre, thickness_mm, on_slices)


def _centre(random: np.random.Generator, subject: Subject, reach: float, below: float) -> Array:
    """Mostly in or just beyond the liver, else at the spleen or anywhere. Distances are in slices."""
    size, aim = np.array(subject.codes.shape), random.random()
    voxels = subject.landmarks.spleen if aim < 0.11 else subject.landmarks.liver
    if aim > 0.9 or not len(voxels):
        centre = size / 2 + random.normal(0, 30, 3) / subject.spacing_mm
        low, high = 0.0, float(size[0])
    else:
        start, stop = voxels.min(axis=0), voxels.max(axis=0)
        centre = (start + stop) / 2 + random.normal(0, 20, 3) / subject.spacing_mm
        margin = 15 / subject.spacing_mm[0] - min(0.4 * reach, 0.5 * (stop[0] - start[0]))
        low, high = start[0] - margin - below, stop[0] + margin
    reach = min(reach, (size[0] - 1) / 2)
    centre[0] = np.rint(np.clip(random.uniform(low, high), reach, size[0] - 1 - reach))
    return np.asarray(centre, np.float32)


@numba.njit(fastmath=True)
def _read(codes: Array, organs: Array, table: Array, indices: Array, shifts: Array) -> tuple[Array, ...]:
    """Both columns of `table`, trilinear and as the mean over `shifts`; and the nearest organ."""
    depth, height, width = codes.shape
    count = indices.shape[1]
    signal, liver, organ = np.zeros(count, np.float32), np.zeros(count, np.float32), np.zeros(count, np.uint8)
    one, weight = np.float32(1), np.float32(1 / len(shifts))
    for shift in shifts:
        for n in range(count):
            y, x = indices[1, n] + shift[1], indices[2, n] + shift[2]
            if y < 0 or x < 0 or y >= height - 1 or x >= width - 1:
                continue
            z = min(max(indices[0, n] + shift[0], np.float32(0)), np.float32(depth - 1))
            k, j, i = np.uint32(z), np.uint32(y), np.uint32(x)
            dz, dy, dx = z - np.float32(k), y - np.float32(j), x - np.float32(i)
            organ[n] = organs[k + (dz > 0.5), j + (dy > 0.5), i + (dx > 0.5)]
            value = share = np.float32(0)
            for layer, part in ((k, one - dz), (np.uint32(k + 1), dz)):
                if part > 0.01:
                    a, b = codes[layer, j, i], codes[layer, j, i + 1]
                    c, d = codes[layer, j + 1, i], codes[layer, j + 1, i + 1]
                    wa, wb = part * (one - dy) * (one - dx), part * (one - dy) * dx
                    wc, wd = part * dy * (one - dx), part * dy * dx
                    value += wa * table[a, 0] + wb * table[b, 0] + wc * table[c, 0] + wd * table[d, 0]
                    share += wa * table[a, 1] + wb * table[b, 1] + wc * table[c, 1] + wd * table[d, 1]
            signal[n] += weight * value
            liver[n] += weight * share
    return np.abs(signal), liver, organ


@dataclass
class Column:
    """A frame's planes, which diseases then alter in place."""

    frame: Frame
    sources_mm: Array  # [axis, plane, row, column]: where each pixel was read, after all warps
    palette: Palette
    signal: Array
    liver: Array  # the share of each pixel
    organs: Array
    mass: Array

    @cached_property
    def liver_signal(self) -> float:
        """Typical of this subject's liver in this contrast, even if the planes miss it."""
        subject = self.frame.subject
        codes = subject.codes[tuple(subject.landmarks.liver[:200].T)]
        return max(float(np.median(np.abs(self.palette.signal[codes]))), 0.02)

    def cover(self, share: Array, signal: Array, *, is_liver: bool, is_fat: bool = False) -> None:
        """Put other tissue over that share of each pixel. In opposed phase, fat and water cancel."""
        old, new = (1 - share) * self.signal, share * signal
        cancelled = np.float32(0)
        if self.palette.fat < 0:
            was_fat = ramp(self.signal / -self.palette.fat - 0.8, 0.2) * (1 - self.liver) * (self.organs == 0)
            cancelled = 2 * np.minimum(old, new) * np.abs(is_fat - was_fat)
        self.signal = old + new - cancelled
        self.liver += share * (is_liver - self.liver)
        self.organs[share > 0.5] = 0


def read_column(frame: Frame, sources_mm: Array, palette: Palette, subject: Subject | None = None) -> Column:
    """`subject` may name another on the same grid."""
    subject = subject or frame.subject
    indices = frame.to_indices @ sources_mm.reshape(3, -1) + frame.centre[:, None]
    thicken = frame.thickness_mm > 1.4 * subject.spacing_mm[0]
    within_mm = np.array([-0.25, 0.25]) * frame.thickness_mm if thicken else np.zeros(1)
    shifts = np.outer(within_mm, frame.to_indices[:, 0]).astype(np.float32)
    table = np.stack([palette.signal, palette.liver], axis=1)
    parts = _read(subject.codes, subject.organs, table, indices, shifts)
    signal, liver, organs = (part.reshape(frame.shape) for part in parts)
    return Column(frame, sources_mm, palette, signal, liver, organs, np.zeros_like(liver))
