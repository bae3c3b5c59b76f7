"""Small cubes in and around the liver, and how well another image matches each.

Two sequences share no grey scale. But within a few centimetres, one is close to a weighted sum of the other
and the liver's mask, with weights of either sign. A patch's likeness is the share of the other image's
variance that this sum explains.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from liverflow.alignment.fields import Field
from liverflow.imaging.volume import Array

SIDE = 4  # points along each edge of a patch
POINTS = SIDE**3
_BEYOND_MM = 10.0
_LEAST_POINTS = 12
_LEAST_LIVER = 0.03  # of a patch, on average
_FLAT = 0.02  # in the range of the image's values: a patch that varies less says nothing
_UNEXPLAINED = 0.15  # added to what a patch leaves unexplained, so that no single one dominates
_OUTLINE_SLACK = 0.25  # a patch counts half where the two smoothed masks differ by this, in the mean square


@dataclass(frozen=True)
class PatchGains:
    """For each patch, the gain from moving it by d is about `force @ d - d @ stiffness @ d / 2`."""

    force: Array  # (patches, 3)
    stiffness: Array  # (patches, 3, 3)

    def plus(self, other: PatchGains, weight: float) -> PatchGains:
        return PatchGains(self.force + weight * other.force, self.stiffness + weight * other.stiffness)


class Patches:
    def __init__(self, scan: Field, liver: Field, corners_mm: Array, step_mm: float) -> None:
        """`corners_mm` are those of the box around the liver."""
        starts = [
            np.arange(row.min() - _BEYOND_MM, row.max() + _BEYOND_MM, SIDE * step_mm) for row in corners_mm
        ]
        firsts_mm = np.array(np.meshgrid(*starts, indexing="ij")).reshape(3, -1, 1)
        points_mm = (firsts_mm + step_mm * np.indices((SIDE,) * 3).reshape(3, 1, -1)).astype(np.float32)
        inside = liver.values(points_mm.reshape(3, -1)).reshape(-1, POINTS)
        kept = np.nan_to_num(inside).mean(axis=1) > _LEAST_LIVER
        self.step_mm = step_mm
        self.points_mm, self.centres_mm = points_mm[:, kept].reshape(3, -1), points_mm[:, kept].mean(axis=2)
        signal = scan.values(self.points_mm).reshape(-1, POINTS)
        self.known = np.isfinite(signal)
        self.inside = np.nan_to_num(inside[kept])
        self.signal = np.nan_to_num(signal)
        self._terms = np.stack([np.ones_like(signal), self.signal, self.inside], axis=1)

    def likeness(self, values: Array) -> float:
        """Of the other image's values at the points, over the patches in which they vary."""
        left, whole, _ = self._moments(values[None])
        return float(((whole - left) / (whole + _FLAT**2)).sum() / ((whole / (whole + _FLAT**2)).sum() + 1))

    def gains_by_image(self, image: Field, points_mm: Array) -> PatchGains:
        """Towards a greater likeness, with the patches' points now at `points_mm`."""
        values, slopes = image.values_and_slopes(points_mm)
        left, whole, count = self._moments(np.vstack([values, slopes]))
        variance = whole[:, :1, :1] + _FLAT**2
        likeness = (whole - left)[:, :1, :1] / variance
        weight = count[:, None, None] / POINTS / variance / (1 + _UNEXPLAINED - likeness)
        force = weight * ((1 - likeness) * whole - left)
        stiffness = weight * (likeness + 0.05) * left
        return PatchGains(force[:, 0, 1:], stiffness[:, 1:, 1:])

    def gains_by_outline(self, liver: Field, points_mm: Array) -> PatchGains:
        """Towards the other scan's own mask. Where the two differ greatly, one is wrong or cut."""
        values, slopes = liver.values_and_slopes(points_mm)
        known = self.known & np.isfinite(values).reshape(-1, POINTS)
        errors = np.where(known, self.inside - values.reshape(-1, POINTS), 0)
        slopes = np.where(known, slopes.reshape(3, -1, POINTS), 0).transpose(1, 0, 2)
        weight = 1 / (1 + np.square(errors).mean(axis=1) / _OUTLINE_SLACK**2) / POINTS
        force = (slopes @ errors[..., None])[..., 0]
        return PatchGains(
            weight[:, None] * force, weight[:, None, None] * (slopes @ slopes.transpose(0, 2, 1))
        )

    def _moments(self, rows: Array) -> tuple[Array, Array, Array]:
        """Each patch's covariances of the rows, unexplained and whole, and its count of known points."""
        rows = rows.reshape(len(rows), -1, POINTS).transpose(1, 0, 2)
        known = self.known & np.isfinite(rows).all(axis=1)
        known &= known.sum(axis=1, keepdims=True) >= _LEAST_POINTS
        count = known.sum(axis=1)
        stacked = np.where(known[:, None], np.concatenate([self._terms, rows], axis=1), 0)
        products = stacked @ stacked.transpose(0, 2, 1) / np.maximum(count, 1)[:, None, None]
        covariances = (products - products[:, :1] * products[:, :, :1])[:, 1:, 1:]
        terms, mixed, whole = covariances[:, :2, :2], covariances[:, :2, 2:], covariances[:, 2:, 2:]
        weights = np.linalg.solve(terms + np.diag([0.003, 0.02]) ** 2, mixed)
        return whole - mixed.transpose(0, 2, 1) @ weights, whole, count
