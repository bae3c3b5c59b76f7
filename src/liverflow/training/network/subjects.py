"""Labelled scans in the form that samples are drawn from.

Each voxel holds a code, 256 x tissue + grey level. A palette gives each code a signal, so one scan can
be painted in any contrast without touching its voxels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from liverflow.grid import Box, bounding_box
from liverflow.methods.network.slicing import Slicer
from liverflow.volume import Array, Volume

NEIGHBOURS = ("spleen", "kidney", "stomach", "gallbladder", "vena_cava", "aorta")
LIVER = 1
ORGAN_NUMBERS = {"liver": LIVER} | {name: number for number, name in enumerate(NEIGHBOURS, start=2)}
_BRIGHT_LEVEL = 220


@dataclass(frozen=True)
class Palette:
    signal: Array  # by code; negative where it is opposed in phase
    liver: Array  # by code; the share of the voxel that is liver
    fat: float


@dataclass(frozen=True)
class Subject:
    """Arrays are indexed [superior, anterior, right]."""

    codes: Array
    organs: Array
    spacing_mm: Array
    labelled: tuple[str, ...]  # the organs that `organs` is known to mark
    paint: Callable[[np.random.Generator], Palette]
    liver_box: Box
    weight: float = 1.0  # how often it is drawn

    def __post_init__(self) -> None:
        for name in ("codes", "organs"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name)))


def subject_from_mri(scan: Volume, organs: Array, labelled: Sequence[str] = ("liver",)) -> Subject:
    """`organs` lies on the scan's grid and holds `ORGAN_NUMBERS`."""
    slicer = Slicer(scan)
    organs = slicer.view(organs.astype(np.uint8))
    grey = slicer.grey_levels()
    levels = np.minimum(np.sqrt(grey / np.percentile(grey, 99.5)) * _BRIGHT_LEVEL + 0.5, 255).astype(
        np.uint16
    )
    box = bounding_box(organs == LIVER)
    medians = np.ones(len(ORGAN_NUMBERS) + 1)
    for number in np.unique(organs):
        # Fat has no label, but it is the commonest tissue in the liver's box.
        near = box if number == 0 else ()
        found = levels[near][organs[near] == number]
        medians[number] = max(np.median(found), 1) if found.size else 1
    return Subject(
        codes=organs.astype(np.uint16) * 256 + levels,
        organs=organs,
        spacing_mm=slicer.voxels.step_mm,
        labelled=tuple(labelled),
        paint=partial(_paint_mri, (medians / _BRIGHT_LEVEL) ** 2),
        liver_box=box,
    )


def _paint_mri(medians: Array, random: np.random.Generator) -> Palette:
    """Mostly the scan's own contrast, bent a little; else an invented one that keeps air dark."""
    grey = (np.arange(256) / _BRIGHT_LEVEL) ** 2
    signal = np.tile(grey ** np.exp(random.normal(0, 0.2)), (len(medians), 1))
    style = random.random()
    if style < 0.3:
        knots = medians[LIVER] * np.array([0, 0.08, random.uniform(0.25, 0.5), 1, 2, 4])
        signal[:] = np.interp(grey, knots, [0, 0.02, *random.uniform(0.08, 1, 4)])
    if style < 0.18:
        for organ in range(1, len(medians)):
            texture = random.uniform(-0.6, 0.8) * np.tanh(grey / medians[organ] - 1)
            signal[organ] = random.uniform(0.12, 0.9) * (1 + texture)
    elif style > 0.8:
        signal[1:] *= np.exp(random.normal(0, 0.3, (len(medians) - 1, 1)))
    liver = (np.arange(len(medians)) == LIVER).repeat(256)
    return Palette(
        signal.astype(np.float32).ravel(),
        liver.astype(np.float32),
        float(np.interp(medians[0], grey, signal[0])),
    )
