"""What the transfer function reads at each voxel besides its grey level, given an estimate of the liver.

Every cue runs from 0 to 1, and none depends on which tissues are bright. So the cues of one contrast mean
much the same in another.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.shapes.sampling import interpolation
from liverflow.methods.waterflow.atlas import LIVER_GREY
from liverflow.methods.waterflow.spreading import blurred, easiest_paths, openness, spread_to_edges
from liverflow.methods.waterflow.transfer import CORE, own_greys
from liverflow.methods.waterflow.wall import Wall

CUES = (
    "liver map",
    "grey level by place",
    "depth below the fat",
    "depth below the muscle",
    "edge",
    "roughness",
    "offset",
    "offset with vessels",
    "smoothed offset",
    "unlikeness",
    "pass",
    "toll",
    "nearer to liver",
    "estimate",
    "estimate nearby",
    "estimate around",
    "estimate up to edges",
    "estimate above",
    "estimate below",
)
NEXT_SLICE_MM = 8
LEVEL_SIGMAS_MM = (13, 13, 11)  # the liver's own grey level is averaged over this reach
FREE_UNLIKENESS = 0.25  # noise alone gives about this much, so a way pays no toll for it


@dataclass(frozen=True, eq=False)
class Region:
    """The box of a scan that the liver map reaches. All images are float32."""

    grey: Array  # without vessels
    with_vessels: Array
    liver_map: Array
    likelihood: Array  # p / (p + q), for the grey level at that place
    wall: Wall
    spacing_mm: Array

    def first_estimate(self) -> Array:
        """The chance of liver by Bayes's rule, from the map and the grey level alone."""
        as_liver = self.liver_map * self.likelihood
        return np.asarray(as_liver / (as_liver + (1 - self.liver_map) * (1 - self.likelihood) + 1e-6))

    def cues(self, estimate: Array) -> list[Array]:
        """In the order of `CUES`."""
        level = self._level(estimate)
        offset = (self.grey - level) / self._spread
        nearby, around = self._blurred(estimate, 2.8, 0), self._blurred(estimate, 9, 9)
        unlikeness = self._blurred(1 - np.exp(-0.08 * offset**2), 2.8, 0)
        sure = around * self.liver_map
        passes, tolls = easiest_paths(
            sure >= 0.65 * sure.max(),
            unlikeness,
            np.maximum(unlikeness - FREE_UNLIKENESS, 0) + self._edge_tolls,
            self.spacing_mm[2] / self.spacing_mm[0],
        )
        return [
            *self._fixed_cues,
            _signed(offset, 3),
            _signed((self.with_vessels - level) / self._spread, 3),
            _signed((self._smooth - level) / self._spread, 3),
            unlikeness,
            passes,
            _positive(tolls, 2),
            self._nearer_to_liver(estimate, level),
            estimate,
            nearby,
            around,
            spread_to_edges(estimate, self._openness),
            *(self._shifted(nearby, mm) for mm in (NEXT_SLICE_MM, -NEXT_SLICE_MM)),
        ]

    @cached_property
    def _fixed_cues(self) -> list[Array]:
        return [
            self.liver_map,
            self.likelihood,
            _signed(self.wall.below_fat_mm, 12),
            _signed(self.wall.below_muscle_mm, 12),
            _positive(self._edges, 4),
            _positive(self._blurred(self._edges, 5, 0), 4),
        ]

    @cached_property
    def _spread(self) -> float:
        return own_greys(self.grey, self.liver_map)[1]

    @cached_property
    def _smooth(self) -> Array:
        return self._blurred(self.grey, 2.5, 0)

    @cached_property
    def _edges(self) -> Array:
        """The slope within each slice, over that in the middle of the liver."""
        padded = np.pad(self._smooth, ((1, 1), (1, 1), (0, 0)), "edge")
        across, along = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
        slope = np.sqrt(across**2 + along**2)
        return np.asarray(slope / (np.median(slope[self.liver_map >= CORE * self.liver_map.max()]) + 0.5))

    @cached_property
    def _edge_tolls(self) -> Array:
        return np.asarray(0.15 * np.maximum(self._edges - 1.5, 0))

    @cached_property
    def _openness(self) -> list[Array]:
        return openness(np.minimum(self._smooth, 1.5 * LIVER_GREY) / self._spread, self.spacing_mm)

    def _level(self, estimate: Array) -> Array:
        """The liver's grey level near each voxel, which follows what shading the quadratic left."""
        weights = estimate**2 * np.exp(-0.5 * ((self._smooth - LIVER_GREY) / 30) ** 2) + 1e-12
        total, weight = (
            blurred(each, LEVEL_SIGMAS_MM, self.spacing_mm) for each in (weights * self.grey, weights)
        )
        return np.asarray((total + 0.01 * LIVER_GREY) / (weight + 0.01))

    def _nearer_to_liver(self, estimate: Array, level: Array) -> Array:
        """Whether the grey level is the liver's or its neighbour's. Their border lies halfway."""
        other = 1.001 - estimate
        neighbour = self._blurred(other * self.grey, 5, 0) / self._blurred(other, 5, 0)
        from_neighbour = np.abs(self.grey - neighbour)
        return np.asarray(from_neighbour / (from_neighbour + np.abs(self.grey - level) + self._spread / 2))

    def _blurred(self, values: Array, in_slice_mm: float, across_mm: float) -> Array:
        return blurred(values, (in_slice_mm, in_slice_mm, across_mm), self.spacing_mm)

    def _shifted(self, values: Array, upwards_mm: float) -> Array:
        count = values.shape[2]
        weights = interpolation(np.arange(count) + upwards_mm / self.spacing_mm[2], count)
        return np.asarray((values.reshape(-1, count) @ weights.T).reshape(values.shape))


def _signed(values: Array, scale: float) -> Array:
    """0.5 at zero, and 0.25 and 0.75 at minus and plus `scale`."""
    return np.asarray(0.5 + 0.5 * values / (np.abs(values) + scale))


def _positive(values: Array, scale: float) -> Array:
    return np.asarray(values / (values + scale))
