"""Whether a map shows anything that it could be aligned on."""

from __future__ import annotations

import numpy as np

from liverflow.imaging.grid import (
    bounding_box,
    box_around,
    corners_mm,
    crop,
    grown,
    in_voxels,
    transformed,
    values_at,
)
from liverflow.imaging.volume import Array, Mask, Volume

_CANVAS_MM, _WIDE_MM, _NEAR_MM = 2.5, 20.0, 10.0
_POINTS, _LEAST_POINTS = 18_000, 300
_EDGE_MM = 12.0
_MASKED_BELOW = 0.35


class LiverSurroundings:
    """Points in and around a scan's liver, drawn once for all its maps."""

    def __init__(self, scan: Volume, liver: Mask) -> None:
        around = box_around(corners_mm(crop(scan, bounding_box(liver)))[:3], scan, _WIDE_MM)
        steps = in_voxels(_CANVAS_MM, scan.spacing_mm)
        box = tuple(slice(side.start, side.stop, step) for side, step in zip(around, steps, strict=True))
        canvas = crop(scan.with_array(liver), box)
        near, wide = (grown(canvas.array, canvas.spacing_mm, mm) for mm in (_NEAR_MM, _WIDE_MM))
        random = np.random.default_rng(0)
        voxels = random.choice(np.flatnonzero(wide), _POINTS) if wide.any() else np.zeros(0, int)
        indices = np.array(np.unravel_index(voxels, wide.shape)) + random.uniform(-0.5, 0.5, (3, voxels.size))
        self._points_mm = transformed(canvas.affine, indices)
        self._is_near = near.ravel()[voxels]

    def shows_anatomy(self, image: Volume) -> bool:
        """Whether the map has edges near the liver: a constant, a ramp and noise have none."""
        centres = transformed(np.linalg.inv(image.affine), self._points_mm)
        values = values_at(image.array, centres)
        if np.count_nonzero(np.isfinite(values)) < _LEAST_POINTS:
            return False
        low, high = np.nanpercentile(values, [1, 99])
        values = values.clip(low, high)

        def roughness(lags: Array) -> float:
            sides = [
                values_at(image.array, centres + side * lags[:, None]).clip(low, high) for side in (-1, 1)
            ]
            bends = np.square(sides[0] + sides[1] - 2 * values)
            return float(np.nansum(bends)) / max(int(np.isfinite(bends).sum()), 1) / 6

        axis = np.eye(3)[np.argmin(np.where(np.greater(image.shape, 8), image.spacing_mm, np.inf))]
        step_mm: float = (axis * image.spacing_mm).sum()
        lag = max(round(_EDGE_MM / step_mm), 3)
        near, far = roughness(axis), roughness(axis * lag)
        return bool(far > 1.25 * near + 0.01 * np.nanvar(values) > 0)

    def outline_in(self, image: Volume) -> Volume | None:
        """Where the map has values, if it is NaN around the liver: that outline is then its anatomy."""
        around = transformed(np.linalg.inv(image.affine), self._points_mm[:, ~self._is_near])
        in_field = np.isfinite(values_at(np.broadcast_to(0, image.shape), around))
        known = np.isfinite(values_at(image.array, around[:, in_field]))
        is_masked = known.sum() < _MASKED_BELOW * known.size
        return image.with_array(np.isfinite(image.array)) if is_masked else None
