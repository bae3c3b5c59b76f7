"""The public scans as training subjects."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import bounding_box, to_ras
from liverflow.imaging.volume import Array
from liverflow.readers import read_image
from liverflow.training.network.subjects import LIVER, ORGAN_NUMBERS, Subject, subject_from_grey
from recipes.ct_anatomy import median_hounsfield, tissue_map
from recipes.sequences import paint_ct

_CHAOS_ORGANS = np.array([0, *(ORGAN_NUMBERS[name] for name in ("liver", "kidney", "kidney", "spleen"))])
_CHAOS_LABELLED = ("liver", "kidney", "spleen")
_LARGEST_VESSEL_MM2 = 150  # larger holes in a slice of the liver are the vena cava or the gallbladder


def _read(path: Path) -> tuple[Array, Array]:
    """Voxels and spacing, indexed [superior, anterior, right]."""
    volume = to_ras(read_image(path))
    return np.ascontiguousarray(volume.array.T), volume.spacing_mm[::-1]


def _with_vessels(organs: Array, spacing_mm: Array) -> Array:
    """Our liver holds the vessels inside it, around a few of which CHAOS draws."""
    for plane in organs:
        holes, _ = ndimage.label(plane != LIVER)
        small = np.bincount(holes.ravel()) * spacing_mm[1:].prod() < _LARGEST_VESSEL_MM2
        plane[small[holes] & (plane == 0)] = LIVER
    return organs


def water_and_fat(in_phase: Array, opposed: Array, organs: Array, spacing_mm: Array) -> tuple[Array, Array]:
    """Magnitudes give only the greater and the lesser of the two. Fat is the greater where T1 is bright."""
    greater, lesser = (in_phase + opposed) / 2, np.abs(in_phase - opposed) / 2
    smooth = ndimage.gaussian_filter(in_phase, (0, 0.8, 0.8))
    nearby = ndimage.uniform_filter(
        ndimage.maximum_filter(smooth, (60 / spacing_mm).astype(int) | 1), (1, 25, 25)
    )
    fatty = np.clip(
        (smooth / np.maximum(nearby, 1.5 * np.median(greater[organs == LIVER])) - 0.58) / 0.14, 0, 1
    )
    fatty *= organs == 0
    return greater + fatty * (lesser - greater), lesser + fatty * (greater - lesser)


def chaos_subjects(data: Path, patient: str) -> Iterator[Subject]:
    """The patient's three scans, and the water and fat images that the two echoes hold."""

    def read(sequence: str) -> tuple[Array, Array, Array]:
        (grey, spacing_mm), (labels, _) = (
            _read(data / f"chaos-{sequence}" / part / f"{patient}.nii.gz") for part in ("images", "labels")
        )
        return (
            grey.astype(np.float32),
            _with_vessels(_CHAOS_ORGANS[labels.astype(int)], spacing_mm),
            spacing_mm,
        )

    yield replace(subject_from_grey(*read("t2"), _CHAOS_LABELLED), weight=1.3)

    (in_phase, organs, spacing_mm), (opposed, *_) = read("t1"), read("t1-opposed")
    water, fat = water_and_fat(in_phase, opposed, organs, spacing_mm)
    box, is_fat = bounding_box(organs == LIVER), np.zeros(organs.shape, bool)
    is_fat[box] = fat[box] > 3 * water[box]

    def subject(weight: float, grey: Array, swapped: Subject | None = None, opposed: bool = False) -> Subject:
        plain = subject_from_grey(grey, organs, spacing_mm, _CHAOS_LABELLED, is_fat, opposed=opposed)
        return replace(plain, weight=weight, swapped=swapped)

    lesser, fat_image = subject(0, np.minimum(water, fat)), subject(0.03, fat)
    yield fat_image
    yield subject(0.65, in_phase, lesser)
    yield subject(0.65, opposed, lesser, opposed=True)
    yield subject(0.1, in_phase + opposed, lesser)
    yield subject(0.25, water, fat_image)
    yield subject(0.15, water + 0.2 * fat, fat_image)
    # A coarser scan blurs water and fat before they cancel, so its black line is thicker. Another bandwidth
    # shifts the fat, and the line with it.
    for sigma_mm, fat_gain, pixels in ((1.3, 1, 0), (1.7, 1.25, -1), (2.2, 1.1, 0), (1.0, 1.1, 1)):
        signed = water - fat_gain * np.roll(fat, pixels, axis=1)
        blurred = ndimage.gaussian_filter(signed, sigma_mm / spacing_mm[1:], axes=(1, 2))
        yield subject(0.12, np.abs(blurred), lesser, opposed=True)


def btcv_subjects(folder: Path) -> Iterator[Subject]:
    for path in sorted((folder / "images").iterdir()):
        (levels, spacing_mm), (labels, _), (body, _) = (
            _read(folder / part / path.name) for part in ("images", "labels", "body")
        )
        codes, organs = tissue_map(levels.astype(np.uint8), labels.astype(np.uint8), body > 0, spacing_mm)
        yield Subject(
            codes, organs, spacing_mm, tuple(ORGAN_NUMBERS), partial(paint_ct, median_hounsfield(codes))
        )
