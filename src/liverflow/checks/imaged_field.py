"""Where a scan holds an image of the patient, as against air, padding and noise.

Lung, gas and an iron-laden liver are as dark as air, but lie within the convex hull of the body. What lies
beyond the end of a field of view, which is convex too, never does.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.imaging.grid import Box, bounding_box, memory_order, opened, to_ras
from liverflow.imaging.volume import Array, Mask, Volume

_CELL_MM = 4.0
_CORNER_CELLS = 6
_LEAST_PATCH_CELLS = (2, 2, 1)  # one speck of noise would widen the whole hull
_FAINT_SHARE = 0.05  # of the usual signal of tissue
_BRIGHT_SHARE = 0.3
# Of the planes that bound a hull. Another axis sees the steeper ones better.
_SLOPES = np.tan(np.radians(np.linspace(-60, 60, 41))).astype(np.float32)


@dataclass(frozen=True)
class ImagedField:
    """A scan in RAS order, in cells of a few voxels. Signals count from the scan's black."""

    voxels: Array  # with any padding black
    black: float
    steps: Array  # voxels along each side of a cell
    signal: Array
    noise: float  # its standard deviation in a cell
    least: float  # the signal below which a cell shows nothing
    tissue: Mask
    bright: Mask


def imaged_field(scan: Volume) -> ImagedField:
    """It is the same for every organ of a scan."""
    ras = to_ras(scan)
    voxels, black = _with_black_padding(in_soft_tissue_window(ras).array)
    steps = np.clip(np.rint(_CELL_MM / ras.spacing_mm).astype(int), 1, ras.shape)
    signal = _cell_means(voxels, steps) - np.float32(black)
    some = signal[::2, ::2]
    usual = float(some[some >= some.mean()].mean()) if np.ptp(some) else 0.0
    floor, noise = _noise_in_corners(voxels, black, signal, steps)
    least = max(_FAINT_SHARE * usual, floor + 3.5 * noise)
    tissue = opened(signal > least, _LEAST_PATCH_CELLS)
    bright = opened(signal > max(_BRIGHT_SHARE * usual, 1.5 * least), _LEAST_PATCH_CELLS)
    return ImagedField(voxels, black, steps, signal, noise, least, tissue, bright)


def cells_to_hull(tissue: Mask, cell_mm: Array, within: Box, reach: Array) -> Array:
    """For the lines `within`, along the last axis, how many cells lie before the end of the convex hull.

    If it ends beyond `reach` on all of them, any such count may be returned.
    """
    counts = (tissue * np.arange(1, tissue.shape[2] + 1, dtype=np.int16)).max(axis=2).astype(int)
    if ((counts[within] > reach) | (counts[within] == counts.max())).all():
        return np.asarray(counts[within])
    heights_mm = np.where(counts, counts * cell_mm[2], -1e4).astype(np.float32)
    hull = _concave_cover(heights_mm, cell_mm[:2], within) / cell_mm[2]
    # With so few slopes, a slanted side comes out a little too far.
    hull = np.where(hull > counts.max() - 0.01, counts.max(), np.floor(hull - _CELL_MM / cell_mm[2]))
    return np.asarray(np.maximum(hull, counts[within]), int)


def _concave_cover(heights_mm: Array, pitch_mm: Array, within: Box) -> Array:
    """The lowest concave surface over a map of heights, at the cells `within`: two Legendre transforms."""
    rows, columns = (
        np.outer(np.arange(size, dtype=np.float32) * np.float32(mm), _SLOPES)
        for size, mm in zip(heights_mm.shape, pitch_mm, strict=True)
    )
    offsets = (heights_mm.T[:, :, None] - columns[:, None, :]).max(axis=0)
    offsets = (offsets[:, None, :] - rows[:, :, None]).max(axis=0)
    lowest = (offsets[:, None, :] + rows[within[0]].T[:, :, None]).min(axis=0)
    return np.asarray((lowest.T[:, :, None] + columns[within[1]].T[:, None, :]).min(axis=0))


def _with_black_padding(voxels: Array) -> tuple[Array, float]:
    """Padding reaches a corner, and may have any value."""
    corners = (voxels[::i, ::j, ::k][:4, :4, 0] for i, j, k in product((1, -1), repeat=3))
    paddings = list({corner[0, 0] for corner in corners if corner.min() == corner.max()})
    some = voxels[::5, ::5, :: 1 + voxels.shape[2] // 20].ravel()
    imaged = some[~np.isin(some, paddings)]
    if not imaged.size:
        return voxels, float(some.min())
    # A magnitude image's black is 0. Other scales are taken to start at their darkest.
    darkest, middle = imaged.min(), imaged.mean()
    black = darkest if darkest < 0 or darkest > 0.5 * middle else voxels.dtype.type(0)
    if paddings and min(paddings) < darkest and 2 * darkest - middle < min(paddings):
        black = min(paddings)
    for padding in paddings:
        if padding != black:
            voxels = np.where(voxels == padding, black, voxels)
    return voxels, float(black)


def _cell_means(voxels: Array, steps: Array) -> Array:
    """The mean of up to three voxels along each side of each cell."""
    # A layer of cells at a time, and forwards through memory, is several times quicker and copies nothing.
    order, backwards = memory_order(voxels), np.less(voxels.strides, 0)
    cells, flipped = voxels.shape // steps, tuple(np.flatnonzero(backwards).tolist())
    stored = np.flip(voxels[*map(slice, cells * steps)], flipped).transpose(order)
    planes, rows, columns = map(_sampled_offsets, steps[order], backwards[order])
    _, row_step, column_step = steps[order]
    sums = np.empty(cells[order], np.float32)
    for index, layer in enumerate(np.split(stored, len(sums))):
        lines = sum(layer[plane, row::row_step].astype(np.float32) for plane, row in product(planes, rows))
        sums[index] = sum(np.asarray(lines)[:, column::column_step] for column in columns)
    sums /= len(planes) * len(rows) * len(columns)
    return np.ascontiguousarray(np.flip(sums.transpose(np.argsort(order)), flipped))


def _sampled_offsets(step: int, is_backwards: bool) -> range:
    """Of up to three voxels along one side of a cell, from the same end whichever way the scan is stored."""
    stride = math.ceil(step / 3)
    return range(step - 1, -1, -stride) if is_backwards else range(0, step, stride)


def _noise_in_corners(voxels: Array, black: float, signal: Array, steps: Array) -> tuple[float, float]:
    """The mean and the spread of the cells in the noisiest corner of the part that is not blank."""
    box = bounding_box(signal != 0)
    if not signal[box].size:
        return 0.0, 0.0
    found = [(0.0, 0.0)]
    for corner in product((0, 1), repeat=3):
        cells = [
            slice(max(part.stop - count, 0), part.stop) if far else slice(part.start, part.start + count)
            for part, far, count in zip(box, corner, (_CORNER_CELLS, _CORNER_CELLS, 2), strict=True)
        ]
        patch = voxels[*(slice(c.start * n, c.stop * n) for c, n in zip(cells, steps, strict=True))]
        if _is_noise(patch.astype(np.float32) - black):
            found.append((float(signal[*cells].mean()), float(signal[*cells].std())))
    return max(found, key=lambda each: each[0] + 3.5 * each[1])


def _is_noise(patch: Array) -> bool:
    """Noise is everywhere, varies widely, and from one pixel to the next but one."""
    varying = patch - patch.mean()
    shared = max(np.sum(varying[2:] * varying[:-2]), np.sum(varying[:, 2:] * varying[:, :-2]))
    return bool(
        np.mean(patch != 0) > 0.4
        and shared < 0.15 * np.sum(varying**2)
        and varying.std() > 0.35 * patch.mean()
    )
