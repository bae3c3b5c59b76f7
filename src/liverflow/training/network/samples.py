"""Training batches: columns through random subjects, in a random pose, contrast and state of health."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.network.inputs import (
    NEIGHBOUR_STEP_PIXELS,
    NEIGHBOURS,
    OUTLINED,
    bright_grey,
    scaled,
)
from liverflow.training.network import diseases, inventions
from liverflow.training.network.artefacts import acquire, end_field, foreign_body, motion
from liverflow.training.network.frames import Column, draw_frame, read_column
from liverflow.training.network.masses import draw_masses, make_room, paint_masses
from liverflow.training.network.subjects import ORGAN_NUMBERS, SPLEEN, Subject
from liverflow.training.network.warps import reshape_lobe, varied_anatomy

# Columns, and the slices of each. Short ones give more subjects for the work, and long ones the context.
_LAYOUTS = ((6, 4), (4, 6), (8, 3), (3, 8), (2, 12), (4, 6), (2, 12), (5, 5), (3, 8), (4, 6), (3, 8))
_SINGLE_SLICE_STEPS = 13  # every so many steps, a batch of pictures with no neighbours
# Several sizes, so that the network does not learn where a crop ends.
_CROPS = ((112, 112), (112, 128), (112, 128), (96, 128), (112, 112), (128, 144))
_DIFFUSE = (
    (diseases.other_signal, 0.16),
    (inventions.other_texture, 0.13),
    (diseases.swap, 0.08),
    (diseases.iron, 0.04),
)


class Batch(NamedTuple):
    """All but `known` are indexed [slice, channel, anterior, right]."""

    stacks: Array
    outlined: Array
    neighbours: Array
    known: Array  # [column, structure]: whether it is labelled


def _patient(random: np.random.Generator, subject: Subject, shape: tuple[int, ...]) -> Column:
    """Each alteration is drawn by itself, so that some patients have several."""
    has_liver = len(subject.landmarks.liver) > 0
    cirrhotic, resected, has_masses, is_pressed = has_liver & (random.random(4) < (0.08, 0.23, 0.3, 0.14))
    has_masses &= not resected or random.random() < 0.5
    frame = draw_frame(random, subject, shape, below_mm=35 * has_masses)
    sources_mm = varied_anatomy(random, frame, nodular=cirrhotic)
    if has_liver and random.random() < (0.6 if cirrhotic or resected else 0.3):
        reshape_lobe(random, frame, sources_mm)
    masses = draw_masses(random, frame, confined=resected or is_pressed) if has_masses else None
    if masses:
        make_room(masses, frame, sources_mm)
    intruder = inventions.draw_intruder(random, frame, sources_mm) if is_pressed else None
    column = read_column(frame, sources_mm, subject.paint(random))
    if not has_liver:
        return column
    if random.random() < 0.1:
        diseases.effusion(random, column)
    if cirrhotic:
        diseases.fibrosis(random, column)
    if random.random() < (0.75 if cirrhotic else 0.2 if resected else 0.05):
        (diseases.ascites if random.random() < 0.4 else diseases.atrophy)(random, column)
    if resected:
        (diseases.resection if random.random() < 0.62 else inventions.cavity)(random, column)
    # The bowel that fills a resection is painted too, whatever the subject.
    if random.random() < max(column.palette.motion_chance, 0.4 if resected else 0):
        motion(random, column)
    if intruder:
        inventions.paint_intruder(random, intruder, column)
    for alteration, chance in _DIFFUSE:
        if random.random() < chance * (0.4 if resected or is_pressed else 1):
            alteration(random, column)
    if masses:
        paint_masses(random, masses, column)
    if random.random() < 0.12:
        inventions.spoil(random, column)
    return column


def _sample(random: np.random.Generator, subject: Subject, slices: int, crop: tuple[int, int]) -> Batch:
    column = _patient(random, subject, (2 * slices + 1, *crop))
    if random.random() < 0.02:
        column.signal = foreign_body(random, column.frame)
        column.liver[:] = column.organs[:] = column.mass[:] = 0
    column.signal = acquire(random, column.signal, column.frame)
    if random.random() < 0.13 and len(subject.landmarks.liver):
        end_field(random, column)

    planes = column.signal
    for end, inner in ((0, 1), (-1, -2)):
        if slices == 1 or random.random() < 0.12:  # the scan ends here
            planes[end] = planes[inner]
    planes = scaled(planes, bright_grey(planes) * float(np.exp(random.normal(0, 0.1))))
    sparse = (slice(1, None, 2), *[slice(NEIGHBOUR_STEP_PIXELS // 2, None, NEIGHBOUR_STEP_PIXELS)] * 2)
    neighbours = [
        column.mass[sparse] if name == "mass" else column.organs[sparse] == ORGAN_NUMBERS[name]
        for name in NEIGHBOURS
    ]
    return Batch(
        np.stack([planes[:-2:2], planes[1::2], planes[2::2]], axis=1),
        np.stack([column.liver[1::2].clip(0, 1), column.organs[1::2] == SPLEEN], axis=1, dtype=np.float32),
        np.stack(neighbours, axis=1, dtype=np.float32),
        np.array([[name in (*subject.labelled, "mass") for name in (*OUTLINED, *NEIGHBOURS)]], np.float32),
    )


def draw_batch(subjects: Sequence[Subject], *, seed: int, step: int) -> Batch:
    """The same for the same seed and step."""
    random = np.random.default_rng([seed, step])
    columns, slices = _LAYOUTS[step % len(_LAYOUTS)] if (step + 1) % _SINGLE_SLICE_STEPS else (16, 1)
    weights = np.array([subject.weight for subject in subjects])
    chosen = random.choice(len(subjects), columns, p=weights / weights.sum())
    samples = [_sample(random, subjects[index], slices, _CROPS[step % len(_CROPS)]) for index in chosen]
    return Batch(*(np.concatenate(part) for part in zip(*samples, strict=True)))
