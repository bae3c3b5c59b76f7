"""The working grid: axial slices with square pixels of a fixed size, whatever the scan's own grid."""

from __future__ import annotations

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging import grid as grids
from liverflow.imaging.grid import Box, Orientation, bounding_box, corners_mm, crop, imaged_box, to_ras
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.shapes.sampling import along_axes, interpolation

SLICE_MM = 6.0  # thinner slices are averaged towards this
MAX_TILT_DEGREES = 10.0  # up to here the scan's own slices are kept, as interpolation would blur them
MAX_FIELD_MM = 2500.0
MAX_WORKING_VOXELS = 30_000_000


def imaged_part(scan: Volume) -> Volume:
    """The scan in RAS order without its blank slices and zero padding."""
    ras = to_ras(scan)
    return crop(ras, imaged_box(ras.array))


def to_working_grid(ras: Volume, pixel_mm: float) -> Volume:
    """Resample a volume in RAS order, as float32."""
    if not ras.array.size:
        raise InputError("every slice of the scan is blank")
    coarse = _average_blocks(ras, np.array([pixel_mm, pixel_mm, SLICE_MM]))
    directions = ras.affine[:3, :3] / ras.spacing_mm
    step_mm = coarse.spacing_mm[2]
    if np.degrees(np.arccos(min(directions.diagonal().min(), 1))) > MAX_TILT_DEGREES:
        directions, step_mm = np.eye(3), SLICE_MM
    shape, affine = covering_grid(coarse, directions * (pixel_mm, pixel_mm, step_mm))
    field_mm = np.array(ras.shape) * ras.spacing_mm
    if field_mm.max() > MAX_FIELD_MM or np.prod(shape, dtype=float) > MAX_WORKING_VOXELS:
        size = " x ".join(f"{length:.0f}" for length in field_mm)
        raise InputError(f"the field of view, {size} mm, is larger than a body: check the voxel spacing")
    return Volume(resample(coarse, shape, affine), affine)


def to_scan_grid(field: Volume, level: float, scan: Volume) -> Mask:
    """Where a field on the working grid exceeds `level`, within the imaged part of `scan`."""
    mask = np.zeros_like(scan.array, bool)
    above = field.array > level
    if above.any():
        ras = to_ras(scan)
        imaged = imaged_box(ras.array)
        box = box_around(crop(field, bounding_box(above, margin=1)), crop(ras, imaged))
        part = crop(crop(ras, imaged), box)
        Orientation.of(scan.affine).apply(mask)[imaged][box] = enlarged(field, part) > level
    return mask


def enlarged(field: Volume, grid: Volume) -> Array:
    """As `resample`. Where the two grids share their axes, three matrices do it in a tenth of the time."""
    to_field = np.linalg.solve(field.affine, grid.affine)
    steps = to_field.diagonal()[:3]
    if np.abs(to_field[:3, :3] - np.diag(steps)).max() > 1e-6:
        return resample(field, grid.shape, grid.affine)
    weights = [
        interpolation(np.arange(count) * step + start, size)
        for count, step, start, size in zip(grid.shape, steps, to_field[:3, 3], field.shape, strict=True)
    ]
    return along_axes(field.array.T.astype(np.float32), weights[::-1]).T


def resample(volume: Volume, shape: tuple[int, ...], affine: Array, *, outside: float | None = None) -> Array:
    """Linear interpolation onto another grid. Beyond the volume: `outside`, or else the nearest voxel."""
    mode = "nearest" if outside is None else "constant"
    return grids.resample(volume, shape, affine, outside=outside or 0.0, mode=mode).array


def covering_grid(volume: Volume, axes_mm: Array) -> tuple[tuple[int, ...], Array]:
    """The shape and affine of a grid that spans `volume` with the voxel edges in the columns of `axes_mm`."""
    corners = np.linalg.solve(axes_mm, corners_mm(volume)[:3])
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = axes_mm, axes_mm @ corners.min(axis=1)
    return tuple(int(size) + 1 for size in np.round(np.ptp(corners, axis=1))), affine


def box_around(region: Volume, grid: Volume) -> Box:
    """The voxels of `grid` around all those of `region`."""
    margin_mm = region.spacing_mm.max()
    corners = np.linalg.solve(grid.affine, corners_mm(region))[:3]
    starts = np.clip(np.floor(corners.min(axis=1) - margin_mm / grid.spacing_mm), 0, grid.shape)
    stops = np.clip(np.ceil(corners.max(axis=1) + margin_mm / grid.spacing_mm) + 1, 0, grid.shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def _average_blocks(volume: Volume, at_most_mm: Array) -> Volume:
    """Average whole blocks of voxels, which keeps the noise down and never copies the full-size scan."""
    factors = np.clip((1.05 * at_most_mm / volume.spacing_mm).astype(int), 1, volume.shape)
    shape = np.array(volume.shape) // factors
    array = volume.array
    for axis in np.argsort(-factors, kind="stable"):
        rows, factor = np.moveaxis(array, axis, 0), factors[axis]
        total = rows[::factor][: shape[axis]].astype(np.float32)
        for offset in range(1, factor):
            total += rows[offset::factor][: shape[axis]]
        total /= np.float32(factor)
        array = np.moveaxis(total, 0, axis)
    blocks = np.diag([*factors, 1.0])
    blocks[:3, 3] = (factors - 1) / 2
    return Volume(np.ascontiguousarray(array), volume.affine @ blocks)
