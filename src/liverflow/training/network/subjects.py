"""Labelled scans in the form that samples are drawn from.

Each voxel holds a code, 256 x tissue + grey level. A palette gives each code a signal, so one scan can
be painted in any contrast without touching its voxels.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import bounding_box
from liverflow.imaging.volume import Array, Mask, Volume
from liverflow.methods.network.inputs import NEIGHBOURS, OUTLINED
from liverflow.methods.network.slicing import Slicer

ORGAN_NUMBERS = {name: n for n, name in enumerate((*OUTLINED, *NEIGHBOURS), start=1) if name != "mass"}
LIVER, SPLEEN = ORGAN_NUMBERS["liver"], ORGAN_NUMBERS["spleen"]
_BRIGHT_LEVEL = 220
_POINTS = 1500


@dataclass(frozen=True)
class Palette:
    signal: Array  # by code; negative where it is opposed in phase
    liver: Array  # by code; the share of the voxel that is liver
    fat: float  # negative where it is opposed in phase
    motion_chance: float = 0.0  # that the bowel and the heart are blurred; a real MRI has its own motion


@dataclass(frozen=True)
class Landmarks:
    """Some voxels of each kind, as rows of indices."""

    liver: Array
    capsule: Array
    spleen: Array


@dataclass(frozen=True, eq=False)
class Subject:
    """Arrays are indexed [superior, anterior, right]."""

    codes: Array
    organs: Array
    spacing_mm: Array
    labelled: tuple[str, ...]  # the organs that `organs` is known to mark
    paint: Callable[[np.random.Generator], Palette]
    weight: float = 1.0  # how often it is drawn
    swapped: Subject | None = None  # what a swap of water and fat would show, on the same grid

    def __post_init__(self) -> None:
        for name in ("codes", "organs"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name)))

    @cached_property
    def landmarks(self) -> Landmarks:
        box = bounding_box((self.organs == LIVER) | (self.organs == SPLEEN), 1)

        def some(mask: Mask) -> Array:
            voxels = np.argwhere(mask) + [side.start for side in box]
            return np.asarray(np.random.default_rng(0).choice(voxels, min(len(voxels), _POINTS)))

        liver = self.organs[box] == LIVER
        capsule = liver & ~ndimage.binary_erosion(liver)
        return Landmarks(some(liver), some(capsule), some(self.organs[box] == SPLEEN))


def subject_from_mri(scan: Volume, organs: Array, labelled: Sequence[str] = ("liver",)) -> Subject:
    """`organs` lies on the scan's grid and holds `ORGAN_NUMBERS`."""
    slicer = Slicer(scan)
    return subject_from_grey(
        slicer.grey_levels(slicer.image), slicer.view(organs), slicer.voxels.step_mm, labelled
    )


def subject_from_grey(
    grey: Array,
    organs: Array,
    spacing_mm: Array,
    labelled: Sequence[str],
    fat: Mask | None = None,
    *,
    opposed: bool = False,
) -> Subject:
    organs = organs.astype(np.uint8)
    levels = np.minimum(np.sqrt(grey / np.percentile(grey, 99.5)) * _BRIGHT_LEVEL + 0.5, 255).astype(
        np.uint16
    )
    medians = np.ones(len(ORGAN_NUMBERS) + 1)
    for number in np.unique(organs[organs > 0]):
        medians[number] = max(np.median(levels[organs == number]), 1)
    medians[0] = _commonest_level(levels, organs) if fat is None else max(np.median(levels[fat]), 1)
    paint = partial(_paint_mri, (medians / _BRIGHT_LEVEL) ** 2, opposed)
    return Subject(organs.astype(np.uint16) * 256 + levels, organs, spacing_mm, tuple(labelled), paint)


def _commonest_level(levels: Array, organs: Array) -> int:
    """Beside the lower half of the liver. It is that of fat, or in a lean patient of muscle."""
    height, *plane = bounding_box(organs == LIVER)
    box = (slice(height.start, (height.start + height.stop) // 2), *plane)
    counts = np.bincount(levels[box][organs[box] == 0], minlength=256).astype(float)
    counts[:25] = 0  # air
    return max(int(ndimage.gaussian_filter1d(counts, 5).argmax()), 1)


def _paint_mri(medians: Array, opposed: bool, random: np.random.Generator) -> Palette:
    """Mostly the scan's own contrast, bent a little; else an invented one that keeps air dark."""
    grey = (np.arange(256) / _BRIGHT_LEVEL) ** 2
    signal = np.tile(grey ** np.exp(random.normal(0, 0.2)), (len(medians), 1))
    style = random.random()
    if style < 0.25:
        knots = medians[LIVER] * np.array([0, 0.08, random.uniform(0.25, 0.5), 1, 2, 4])
        signal[:] = np.interp(grey, knots, [0, 0.02, *random.uniform(0.08, 1, 4)])
    if style < 0.12:
        for organ in range(1, len(medians)):
            texture = random.uniform(-0.6, 0.8) * np.tanh(grey / medians[organ] - 1)
            signal[organ] = random.uniform(0.12, 0.9) * (1 + texture)
    elif style > 0.7:
        # A gain on the liver itself draws its label, so that is the rarer.
        first = LIVER if style > 0.9 else LIVER + 1
        signal[first:] *= np.exp(random.normal(0, 0.3, (len(medians) - first, 1)))
    liver = (np.arange(len(medians)) == LIVER).repeat(256)
    return Palette(
        signal.astype(np.float32).ravel(),
        liver.astype(np.float32),
        float(np.interp(medians[0], grey, signal[0])) * (-1 if opposed else 1),
    )
