"""The offset between the liver in a scan and in a map from another breath-hold.

It is the shift with the most mutual information between the map's values and classes of the scan: liver or
not, by brightness. Only points in and near the liver count, because the body wall does not move with it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.imaging.grid import Orientation, bounding_box, crop, grown, values_at
from liverflow.imaging.volume import Array, Mask, Volume

# Towards right, anterior and superior. Between expiration and inspiration a liver may move by 50 mm.
_SEARCH_MM, _STEP_MM, _BEYOND_MM = (20, 30, 50), 10, 7.0
_CANVAS_MM, _CANVAS_MARGIN_MM = 2.5, 60.0
_WIDE_MM, _NEAR_MM = 20.0, 10.0  # how far from the liver the points lie, in the search and in refining it
_REFINING_MM = (5.0, 2.5, 1.25)
_DRAWN_POINTS, _SEARCH_POINTS, _REFINING_POINTS, _LEAST_POINTS = 24_000, 1500, 6000, 300
_LIVER_QUANTILES, _OTHER_QUANTILES = (0.15, 0.85), (0.15, 0.3, 0.5, 0.7, 0.85)
_CLASSES, _BINS = len(_LIVER_QUANTILES) + len(_OTHER_QUANTILES) + 2, 8
# Where the anatomy leaves a direction open, as across a thin slab, this prefers the smaller shift.
_PENALTY_AT_20_MM = 0.01
_NEGLIGIBLE_MM = 2.0
_LEAST_INFORMATION, _LEAST_PEAK = 0.1, 1.5
_RIVAL_SHARE, _MOST_RIVALS = 0.95, 4
_EDGE_MM = 12.0
_MASKED_BELOW = 0.35


@dataclass(frozen=True)
class Offset:
    """How far the map's anatomy lies from the scan's, in RAS millimetres."""

    best_mm: Array
    rivals_mm: list[Array]  # a few shifts far from the best that fit nearly as well


class Aligner:
    """Prepared once for all maps of a scan."""

    def __init__(self, scan: Volume, liver: Mask) -> None:
        steps = np.maximum(np.rint(_CANVAS_MM / scan.spacing_mm), 1).astype(int)
        margins = np.ceil(_CANVAS_MARGIN_MM / scan.spacing_mm).astype(int)
        box = tuple(
            slice(max(side.start - margin, 0), side.stop + margin, step)
            for side, margin, step in zip(bounding_box(liver), margins, steps, strict=True)
        )
        self._grid = crop(scan, box)
        self._reach_mm = np.take(_SEARCH_MM, np.argsort(Orientation.of(scan.affine).axes))
        signal, inside = np.ascontiguousarray(self._grid.array), np.ascontiguousarray(liver[box])
        near, wide = (grown(inside, self._grid.spacing_mm, mm) for mm in (_NEAR_MM, _WIDE_MM))
        random = np.random.default_rng(0)
        voxels = random.choice(np.flatnonzero(wide), _DRAWN_POINTS) if wide.any() else np.zeros(0, int)
        self._points = np.array(np.unravel_index(voxels, wide.shape)) + random.uniform(
            -0.5, 0.5, (3, voxels.size)
        )
        self._is_near = near.ravel()[voxels]
        values, in_liver = (
            signal.ravel()[voxels[:_REFINING_POINTS]],
            inside.ravel()[voxels[:_REFINING_POINTS]],
        )
        self._classes = _binned(signal, values[~in_liver], _OTHER_QUANTILES)
        self._classes[inside] = (
            _binned(signal[inside], values[in_liver], _LIVER_QUANTILES) + len(_OTHER_QUANTILES) + 1
        )

    def offset(self, image: Volume) -> Offset | None:
        """None unless one shift, within reach, stands out."""
        search = self._samples(image, self._points, _SEARCH_POINTS)
        if search is None:
            return None
        shifts, scores = self._scores(*search, [np.arange(-mm, mm + 1, _STEP_MM) for mm in self._reach_mm])
        best = shifts[scores.argmax()]
        moved = self._points[:, self._is_near] + (best / self._grid.spacing_mm)[:, None]
        refining = self._samples(image, moved, _REFINING_POINTS) or search
        for step_mm in _REFINING_MM:
            nearby, nearby_scores = self._scores(*refining, best[:, None] + [0, -step_mm, step_mm])
            best = nearby[nearby_scores.argmax()]
        peak = self._scores(*search, best[:, None])[1][0]
        if (
            peak < max(_LEAST_INFORMATION, _LEAST_PEAK * np.median(scores))
            or (np.abs(best) > self._reach_mm + _BEYOND_MM).any()
        ):
            return None
        best[np.abs(best) < _NEGLIGIBLE_MM] = 0
        rivals = shifts[(scores > _RIVAL_SHARE * peak) & (np.abs(shifts - best).max(axis=1) > _STEP_MM)]
        directions = self._grid.affine[:3, :3] / self._grid.spacing_mm
        return Offset(
            directions @ best, [directions @ rival for rival in rivals[:: 1 + len(rivals) // _MOST_RIVALS]]
        )

    def shows_anatomy(self, image: Volume) -> bool:
        """Whether the map has edges near the liver: a constant, a ramp and noise have none."""
        centres = self._indices(image, self._points[:, : 3 * _REFINING_POINTS])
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
        around = self._indices(image, self._points[:, ~self._is_near][:, :_SEARCH_POINTS])
        in_field = np.isfinite(values_at(np.broadcast_to(0, image.shape), around))
        known = np.isfinite(values_at(image.array, around[:, in_field]))
        return (
            image.with_array(np.isfinite(image.array)) if known.sum() < _MASKED_BELOW * known.size else None
        )

    def range_beside(self, image: Volume) -> tuple[float, float]:
        """The 25th and 98th percentile of the map's positive values around the liver; 0 if it has none."""
        values = values_at(image.array, self._indices(image, self._points[:, ~self._is_near]))
        low, high = np.percentile(values[values > 0], [25, 98]).tolist() if (values > 0).any() else (0, 0)
        return low, high

    def _indices(self, image: Volume, points: Array) -> Array:
        to_image = np.linalg.solve(image.affine, self._grid.affine)
        return np.asarray(to_image[:3, :3] @ points + to_image[:3, 3:])

    def _samples(self, image: Volume, points: Array, count: int) -> tuple[Array, Array] | None:
        """Up to `count` of the points that have a value, and the bins of their values."""
        values = values_at(image.array, self._indices(image, points))
        kept = np.flatnonzero(np.isfinite(values))[:count]
        if kept.size < _LEAST_POINTS:
            return None
        return points[:, kept], _binned(values[kept], values[kept], tuple(np.arange(1, _BINS) / _BINS))

    def _scores(self, points: Array, bins: Array, shifts_mm: Array | list[Array]) -> tuple[Array, Array]:
        """Each combination of the shifts along the scan's three axes, and how well it fits."""
        i, j, k = (
            np.rint(along - shifts[:, None] / step_mm).clip(0, size - 1).astype(np.intp) * stride
            for along, shifts, step_mm, size, stride in zip(
                points, shifts_mm, self._grid.spacing_mm, self._grid.shape, self._classes.strides, strict=True
            )
        )
        pairs = self._classes.take(i[:, None, None] + j[:, None] + k).reshape(-1, bins.size) + bins * _CLASSES
        counts = np.array([np.bincount(row, minlength=_BINS * _CLASSES) for row in pairs])
        joint = counts.reshape(-1, _BINS, _CLASSES) / bins.size
        expected = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
        ratio = np.divide(joint, expected, out=np.ones_like(joint), where=joint > 0)
        candidates = np.stack(np.meshgrid(*shifts_mm, indexing="ij"), axis=-1).reshape(-1, 3)
        penalty = _PENALTY_AT_20_MM * np.square(candidates / 20).sum(axis=1)
        return candidates, (joint * np.log(ratio)).sum(axis=(1, 2)) * (1 - penalty)


def _binned(values: Array, sample: Array, quantiles: tuple[float, ...]) -> Array:
    """Bins between the sample's quantiles. A value that most of the sample has gets a bin of its own."""
    edges = np.quantile(sample, quantiles, method="lower") if sample.size else np.zeros(0)
    bins = np.zeros(values.shape, np.uint8)
    for edge, previous in zip(edges, (None, *edges), strict=False):
        bins += values > edge if edge == previous else values >= edge
    return bins
