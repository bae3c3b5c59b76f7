"""The faces on which the image ends across an organ, found along lines parallel to the scan's axes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from liverflow.checks.imaged_field import ImagedField, cells_to_hull
from liverflow.checks.profiles import DEPTH_MM, Profiles
from liverflow.imaging.grid import Box, bounding_box, to_ras
from liverflow.imaging.volume import Array, Mask, Volume

SIDES = (("left", "right"), ("posterior", "anterior"), ("inferior", "superior"))
_TOUCH_MM = 3.0  # the outermost thin slices fade, and a mask may stop just short of them
_SHORT_MM = 12.0  # or this far short, if the organ's signal goes on
_FADE_MM = 50.0  # or this far, if it fades
_EDGE_MM = 6.0  # the most over which a sharp end is blurred
_WIDENING_DEPTH_MM = 10.0
_NEIGHBOURHOOD_MM = 12.0
_LEAST_PATCH_MM2 = 250.0


@dataclass(frozen=True)
class Face:
    """One side on which the mask meets the end of the image. Areas are as seen along the axis."""

    side: str
    area_mm2: float
    deeper_mm2: float  # the mask's cross-section a little further in
    gap_mm: float  # by which the mask stops short
    slice_mm: float
    position_mm: tuple[float, float, float]


@dataclass(frozen=True)
class _Lines:
    """A sheet of lines through the mask, one for each cell, that run outwards along the last axis."""

    voxels: Array  # the whole scan
    spacing_mm: Array
    rows: Array  # the lines' indices in it
    columns: Array
    crosses: Mask  # whether the line meets the mask
    last: Array  # the index of its last voxel in the mask
    end: Array  # and of the first voxel after the image
    may_fade: Mask

    @property
    def gap_mm(self) -> Array:
        return np.asarray((self.end - self.last - 1) * self.spacing_mm[2])


def find_faces(scan: Volume, mask: Mask, field: ImagedField) -> Iterator[Face]:
    ras, organ = to_ras(scan), to_ras(scan.with_array(mask)).array
    centres = organ[*(slice(step // 2, None, step) for step in field.steps)]
    if not centres.any():
        return
    box = bounding_box(centres, 1)
    # Where only the organ shows, only padding tells of the field; in an image masked to it, nothing does.
    for shown in (field.signal != 0, np.ones_like(field.tissue)):
        if np.count_nonzero(field.tissue) < 1.6 * np.count_nonzero(centres):
            field = replace(field, tissue=shown, bright=shown)
    for axis, sides in enumerate(SIDES):
        order = [*(other for other in range(3) if other != axis), axis]
        pitch_mm = (ras.spacing_mm * field.steps)[order[:2]]
        line_mm2 = scan.voxel_ml * 1000 / ras.spacing_mm[axis] * field.steps[order[:2]].prod()
        for side, direction in zip(sides, (-1, 1), strict=True):
            lines = _lines(field, organ, box, ras.spacing_mm, order, direction)
            face = _face(lines, field, pitch_mm)
            if not face.any():
                continue
            gap_mm = max(float(np.median(lines.gap_mm[face])), 0)
            reaching = (
                np.clip((gap_mm + _WIDENING_DEPTH_MM - lines.gap_mm) / lines.spacing_mm[2] + 1, 0, 1)
                * lines.crosses
            )
            deeper = reaching[_sums(face, 2 * _NEIGHBOURHOOD_MM / pitch_mm) > 0].sum()
            middle_mm = ras.position_mm(_middle(lines, face, direction)[np.argsort(order)])
            yield Face(side, face.sum() * line_mm2, deeper * line_mm2, gap_mm, lines.spacing_mm[2], middle_mm)


def _lines(
    field: ImagedField, organ: Mask, box: Box, spacing_mm: Array, order: list[int], direction: int
) -> _Lines:
    """`box` holds the organ's cells. The lines run along the last axis of `order`."""
    steps, size, cell_mm = field.steps[order], organ.shape[order[2]], (spacing_mm * field.steps)[order]
    tissue, bright, signal, organ, voxels = (
        each.transpose(order)[..., ::direction]
        for each in (field.tissue, field.bright, field.signal, organ, field.voxels)
    )
    cells = tuple(slice(box[axis].start, min(box[axis].stop, field.tissue.shape[axis])) for axis in order[:2])
    rows, columns = (slice(c.start * n + n // 2, c.stop * n, n) for c, n in zip(cells, steps, strict=False))
    start, stop = box[order[2]].start * steps[2], min((box[order[2]].stop + 1) * steps[2], size)
    if direction < 0:
        start, stop = size - stop, size - start
    inside = np.ascontiguousarray(organ[rows, columns, start:stop])
    crosses, first, last = (
        np.asarray(inside.any(axis=2)),
        start + inside.argmax(2),
        np.asarray(stop - 1 - inside[..., ::-1].argmax(2)),
    )

    spare = size % steps[2] if direction < 0 else 0  # voxels that fill no cell
    reach = np.where(crosses, (last + 1 - spare) / steps[2] + _FADE_MM / cell_mm[2], -1)
    end_cells = cells_to_hull(tissue, cell_mm, cells, reach)
    shown = np.asarray(tissue.any(axis=(0, 1)))
    for blank in np.flatnonzero(shown[:-1] & ~shown[1:]) + 1:  # the image may go on behind blank slices
        at = blank * steps[2] + spare
        end_cells = np.where((first < at) & (at <= last + 1), np.minimum(end_cells, blank), end_cells)
    end = np.where(end_cells == len(shown), size, end_cells * steps[2] + spare)

    # Within a slice, the line itself tells a fade from the body wall. Across slices, the liver gives way to
    # lung as it does to a fade, so all around must grow dark too.
    may_fade = end < size
    if order[2] == 2 and shown.any():
        top = np.flatnonzero(shown)[-1]
        may_fade = (end_cells <= top) & (end_cells <= reach)
        if may_fade.any():
            may_fade &= end_cells > cells_to_hull(bright, cell_mm, cells, reach)
        may_fade |= _slices_fade(signal[::2, ::2, : top + 1], field.least, cell_mm[2])
    return _Lines(voxels, spacing_mm[order], np.r_[rows], np.r_[columns], crosses, last, end, may_fade)


def _slices_fade(signal: Array, least: float, cell_mm: float) -> bool:
    """Whether the last slice is much darker than the one before, even at the body wall."""
    last, earlier = signal[..., -1], signal[..., max(-1 - int(10 / cell_mm + 0.5), -signal.shape[2])]
    tissue = earlier > 2 * least
    return bool(tissue.any() and np.mean(last[tissue] < 0.75 * earlier[tissue]) > 0.85)


def _face(lines: _Lines, field: ImagedField, pitch_mm: Array) -> Mask:
    gap_mm, step_mm = lines.gap_mm, lines.spacing_mm[2]
    face = lines.crosses & (gap_mm <= max(_TOUCH_MM - step_mm, 0))
    near = lines.crosses & ~face & (gap_mm <= np.where(lines.may_fade, _FADE_MM, max(_SHORT_MM, step_mm)))
    if np.count_nonzero(near) * pitch_mm.prod() < _LEAST_PATCH_MM2:
        return np.asarray(face)
    runs_out = np.zeros_like(face)
    runs_out[near] = _runs_out(lines, near, field)
    # A vessel spoils some lines of a true face, and a few lines through any wall look like one.
    votes, voters = (_sums(each, _NEIGHBOURHOOD_MM / pitch_mm) for each in (face | runs_out, near | face))
    near &= (votes > 0.5 * voters) & (votes * pitch_mm.prod() > _LEAST_PATCH_MM2)
    # A mask that does reach the last slice has not stopped short of it.
    at_edge = lines.end == lines.voxels.shape[2]
    if 2 * np.count_nonzero(face & at_edge) > np.count_nonzero(near & at_edge):
        near &= ~at_edge
    return np.asarray(face | near)


def _runs_out(lines: _Lines, near: Mask, field: ImagedField) -> Mask:
    """For each line, whether nothing but the organ, steady or fading, lies between the mask and the end."""
    step_mm, gap_mm = lines.spacing_mm[2], lines.gap_mm[near]
    stride = max(round(1.8 / step_mm), 1)
    offsets = np.arange(-round(DEPTH_MM / step_mm), (lines.end - lines.last)[near].max(), stride)
    blurred = (lines.end[near] < lines.voxels.shape[2]) & (step_mm < _TOUCH_MM + 1)
    signal = _profiles(lines, near, offsets[:, None]) - np.float32(field.black)
    profiles = Profiles(signal, offsets * step_mm, stride * step_mm, gap_mm, field.noise, field.least)
    steady = profiles.steady(_EDGE_MM * blurred) & (gap_mm <= max(_SHORT_MM, step_mm))
    return np.asarray(~profiles.rise() & (steady | lines.may_fade[near] & profiles.fade()))


def _profiles(lines: _Lines, near: Mask, offsets: Array) -> Array:
    """The signal at `offsets` from the mask's last voxel, averaged with that beside the line."""
    along = np.clip(lines.last[near] + offsets, 0, lines.voxels.shape[2] - 1)
    beside = []
    for axis, (indices, which) in enumerate(zip((lines.rows, lines.columns), np.nonzero(near), strict=True)):
        shift = round(1.5 / lines.spacing_mm[axis])
        beside.append(
            [np.clip(indices[which] + by, 0, lines.voxels.shape[axis] - 1) for by in {-shift, 0, shift}]
        )
    return np.asarray(
        np.mean([lines.voxels[i, j, along] for i, j in product(*beside)], axis=0, dtype=np.float32)
    )


def _sums(values: Array, radii: Array) -> Array:
    """The sum over a rectangle around each element."""
    rows, columns = (
        np.abs(np.arange(size) - np.arange(size)[:, None]) <= max(round(radius), 1)
        for size, radius in zip(values.shape, radii, strict=True)
    )
    return np.asarray(rows @ values.astype(np.float32) @ columns)


def _middle(lines: _Lines, face: Mask, direction: int) -> Array:
    """The indices, in the lines' order of axes, of the face's voxel that is nearest to its centre."""
    row, column = np.nonzero(face)
    along = np.clip(lines.end - 1, 0, lines.last)[face]
    along = along if direction > 0 else lines.voxels.shape[2] - 1 - along
    points = np.column_stack([lines.rows[row], lines.columns[column], along])
    off_centre_mm = np.linalg.norm((points - points.mean(axis=0)) * lines.spacing_mm, axis=1)
    return np.asarray(points[off_centre_mm.argmin()])
