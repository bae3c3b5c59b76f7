"""The liver's surface as triangles."""

from __future__ import annotations

import numpy as np
from skimage.measure import marching_cubes

from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask

MARGIN = 2  # empty samples around the mask, which close the surface at the image's edge
LEAST_CONTRAST = 0.02  # keeps vertices off the voxel centres, where triangles would collapse
FINEST_STEP_MM = 2.0  # of finer voxels, every second or third is a sample
LEAST_STEPS = 32  # along each side of the mask


def surface_mesh(mask: Mask, affine: Array, *, step_mm: float | None = None) -> tuple[Array, Array]:
    """Vertices in RAS millimetres, and triangles that face outward and close around the mask's volume.

    By default every sample stays on its side of the surface. With `step_mm` the mesh is coarser and
    smoother, for display, and loses parts thinner than about one step.
    """
    box = bounding_box(mask)
    part = mask[box]
    nothing = np.empty((0, 3)), np.empty((0, 3), np.int32)
    if not part.size:
        return nothing
    spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
    if step_mm is None:
        steps = np.clip(FINEST_STEP_MM // spacing_mm, 1, np.maximum(np.array(part.shape) // LEAST_STEPS, 1))
        sigmas = np.maximum(0.8 * steps, 0.5 * spacing_mm.max() / spacing_mm)
        sampled = part[tuple(slice(None, None, int(step)) for step in steps)]
        if np.count_nonzero(sampled) * steps.prod() < 0.9 * np.count_nonzero(part):  # specks or thin sheets
            steps, sampled = np.ones(3), part
        field = _blurred(part, steps, sigmas) - 0.5
        field = np.where(
            np.pad(sampled, MARGIN), np.maximum(field, LEAST_CONTRAST), np.minimum(field, -LEAST_CONTRAST)
        )
    else:
        steps = step_mm / spacing_mm
        field = _blurred(part, steps, sigmas=np.maximum(steps, 0.6 * spacing_mm.max() / spacing_mm)) - 0.5
    if field.max() <= 0:
        return nothing
    samples, faces, _, _ = marching_cubes(np.pad(field, 1, constant_values=-0.5), 0.0)
    indices = (samples - 1 - MARGIN) * steps + [side.start for side in box]
    vertices = indices @ affine[:3, :3].T + affine[:3, 3]
    if np.linalg.det(affine[:3, :3]) > 0:  # marching cubes winds inward, unless the affine mirrors it
        faces = faces[:, ::-1]
    if step_mm is None:
        vertices = _offset_to(np.count_nonzero(part) * abs(np.linalg.det(affine[:3, :3])), vertices, faces)
    return vertices, np.ascontiguousarray(faces)


def _blurred(mask: Mask, steps: Array, sigmas: Array) -> Array:
    """A Gaussian blur, sampled every `steps` voxels from `MARGIN` samples before the first voxel."""
    field: Array = mask
    for size, step, sigma in zip(mask.shape, steps, sigmas, strict=True):
        reach = int(4 * sigma + (MARGIN + 1) * step) + 1
        centres = (np.arange(int((size - 1) / step) + 1 + 2 * MARGIN) - MARGIN) * step
        distances = (np.arange(-reach, size + reach)[:, None] - centres) / sigma
        weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
        weights = (weights / weights.sum(axis=0))[reach:-reach].astype(np.float32)
        field = np.tensordot(field, weights, axes=(0, 0))  # also turns the next axis to the front
    return field


def _area_vectors(vertices: Array, faces: Array) -> Array:
    """They and the vertices are columns, which is quicker than rows."""
    first, second, third = (vertices.take(corner, axis=1) for corner in faces.T)
    return np.asarray(np.cross(second - first, third - first, axis=0) / 2)


def _offset_to(volume_mm3: float, vertices: Array, faces: Array) -> Array:
    """Give back the volume that rounding the voxels' corners took: on a liver, under 0.3 mm all round."""
    vertices = np.ascontiguousarray(vertices.T)
    areas = _area_vectors(vertices, faces)
    gradients = np.stack([np.bincount(faces.ravel(), along.repeat(3)) for along in areas])
    normals = gradients / np.maximum(np.linalg.norm(gradients, axis=0), 1e-12)
    for _ in range(20):
        enclosed_mm3 = np.vdot(vertices.take(faces[:, 0], axis=1) - vertices[:, :1], areas) / 3
        growth = (volume_mm3 / enclosed_mm3) ** (1 / 3) - 1
        if abs(growth) < 1e-3:
            break
        vertices += normals * (3 * growth * enclosed_mm3 / np.linalg.norm(areas, axis=0).sum())
        areas = _area_vectors(vertices, faces)
    return vertices.T
