"""Training batches: thin columns through healthy livers, most of them with painted lesions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from liverflow.imaging.volume import Array
from liverflow.methods.lesions.inputs import LEAST_PLANE_STEP_MM, PIXEL_MM, contrast, stacks_of
from liverflow.training.lesions.painting import draw_sites, paint_gallstones, paint_lesions, paint_tubes
from liverflow.training.network import diseases
from liverflow.training.network.artefacts import acquire
from liverflow.training.network.fields import log_uniform, ramp, white_noise
from liverflow.training.network.frames import Column, Frame, read_column
from liverflow.training.network.masses import Masses, make_room
from liverflow.training.network.subjects import LIVER, ORGAN_NUMBERS, Palette, Subject
from liverflow.training.network.warps import varied_anatomy

DOUBTFUL = 100  # among a subject's organs: liver that may hold a real lesion, and teaches nothing
# Columns, slices, rows and pixels in a row. Long columns tell vessels apart, and wide ones large masses.
_LAYOUTS = ((5, 8, 80, 80), (4, 7, 96, 96), (6, 7, 80, 80), (3, 6, 112, 128), (5, 12, 64, 64))
_HEALTHY_SHARE = 0.2
_BESIDE_WEIGHT = 2
_RIM_PIXELS = 7  # so far outside its label, the liver's outline may still lie


class Batch(NamedTuple):
    """All are indexed [column, slice, ...]."""

    stacks: Array
    liver: Array
    lesions: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class WindowedCt:
    """Paints a subject whose codes are 256 x liver + level as plain CT, in a random window."""

    hounsfield: Array  # of each level

    def __call__(self, random: np.random.Generator) -> Palette:
        window = [random.uniform(-200, -30), random.uniform(160, 280)]
        signal = np.tile(np.interp(self.hounsfield, window, [0, 1]), 2).astype(np.float32)
        return Palette(signal, np.repeat(np.arange(2, dtype=np.float32), 256), fat=0.1)


def _draw_frame(random: np.random.Generator, subject: Subject, shape: tuple[int, ...]) -> Frame:
    slice_mm = float(subject.spacing_mm[0])
    on_slices = slice_mm > 5.2 or random.random() < 0.3
    thin = random.random() < 0.7
    plane_mm = slice_mm
    if not on_slices:
        plane_mm = LEAST_PLANE_STEP_MM if thin else random.uniform(3, 8)
    if slice_mm > 5.2 and random.random() < 0.2:  # there is no real MRI with thin slices
        on_slices, plane_mm = False, random.uniform(3, 5)
    tilt_degrees = 0 if on_slices else 10
    turn = Rotation.from_rotvec(random.normal(0, [20, tilt_degrees, tilt_degrees]), degrees=True).as_matrix()
    zoom = np.exp(random.normal(0, 0.12) + random.normal(0, 0.05, 3))
    zoom[0] = 1 if on_slices else zoom[0] * random.uniform(1, max(1, slice_mm / 3.5))
    to_indices = turn * zoom * [random.choice([-1, 1]), 1, 1] / subject.spacing_mm[:, None]
    voxels = subject.landmarks.liver
    centre = 0.75 * random.choice(voxels) + 0.25 * voxels.mean(axis=0)
    centre[0] = random.choice(voxels)[0]
    step_mm = np.array([plane_mm, PIXEL_MM, PIXEL_MM])
    to_indices, centre = to_indices.astype(np.float32), centre.astype(np.float32)
    return Frame(subject, shape, step_mm, to_indices, centre, plane_mm, on_slices)


def _acquire_ct(random: np.random.Generator, column: Column) -> Array:
    frame = column.frame
    planes = column.signal * (
        1 + random.uniform(0, 0.035) * frame.field(random, log_uniform(random, 30, 150))
    )
    if random.random() < 0.6:
        grain = random.uniform(0.5, 1)
        noise = ndimage.gaussian_filter(white_noise(random, frame.shape), (0, grain, grain))
        planes += noise * (log_uniform(random, 0.01, 0.07) * column.liver_signal / noise.std())
    return np.asarray(planes.clip(0, 1))


def _acquire_mr(random: np.random.Generator, column: Column) -> Array:
    frame, planes = column.frame, acquire(random, column.signal, column.frame)
    if random.random() < 0.35:  # a coil on the skin makes the nearest liver glow
        capsule_mm = frame.in_view(random, frame.positions_mm(frame.subject.landmarks.capsule), 10)
        outwards = (capsule_mm - frame.liver_mm.mean(axis=0)) * np.array([0, 1, 1], np.float32)
        up, forward, right = frame.offsets_mm(capsule_mm + 30 * outwards / (np.linalg.norm(outwards) + 1e-3))
        away_mm = np.sqrt((up / 2) ** 2 + forward**2 + right**2)
        planes *= 1 + random.uniform(0.5, 2.5) / (1 + (away_mm / random.uniform(30, 60)) ** 3)
    return planes


def _weights(column: Column, favoured: Array) -> Array:
    """Nothing far outside the liver counts but the organs that its outline may take in."""
    near = ndimage.maximum_filter(column.liver > 0.5, (1, _RIM_PIXELS, _RIM_PIXELS))
    beside = np.isin(column.organs, [ORGAN_NUMBERS["gallbladder"], ORGAN_NUMBERS["vena_cava"]])
    favoured = np.where(column.mass > 0, favoured, np.maximum(favoured, _BESIDE_WEIGHT * beside))
    return np.asarray(favoured * (near | beside) * ((column.organs != DOUBTFUL) | (column.mass > 0.5)))


def painted_column(
    random: np.random.Generator, subject: Subject, shape: tuple[int, ...]
) -> tuple[Column, Array]:
    """A column as a scanner would show it, with its lesions in `mass`; and each pixel's weight."""
    is_ct = isinstance(subject.paint, WindowedCt)
    frame = _draw_frame(random, subject, shape)
    sources_mm = varied_anatomy(random, frame, nodular=random.random() < 0.08)
    sites = draw_sites(random, frame) if random.random() > _HEALTHY_SHARE else []
    make_room(Masses(sites), frame, sources_mm)
    column = read_column(frame, sources_mm, subject.paint(random))
    if random.random() < 0.07 and not is_ct:
        diseases.fibrosis(random, column)
    if random.random() < 0.15:
        paint_tubes(random, column, is_ct=is_ct)
    if random.random() < 0.35:
        paint_gallstones(random, column)
    favoured = paint_lesions(random, sites, column, is_ct=is_ct)
    column.signal = _acquire_ct(random, column) if is_ct else _acquire_mr(random, column)
    return column, _weights(column, favoured)


def _sample(random: np.random.Generator, subject: Subject, slices: int, crop: Sequence[int]) -> Batch:
    column, weights = painted_column(random, subject, (slices + 2, *crop))
    planes, is_ct = column.signal, isinstance(subject.paint, WindowedCt)
    # In use the reference is the whole liver's median, which a large mass shifts.
    tissue = column.liver > 0.5
    tissue &= (column.mass < 0.5) | (white_noise(random, planes.shape) > 0.6)
    tissue = tissue[:, ::2, ::2]
    liver_grey = np.median(planes[:, ::2, ::2][tissue]) if tissue.sum() > 200 else column.liver_signal
    liver_grey = max(float(liver_grey), 0.02) * np.exp(random.normal(0, 0.03 if is_ct else 0.12))
    liver = np.maximum(column.liver, column.organs == LIVER).clip(0, 1)
    targets = (liver, ramp(column.mass - 0.42, 0.3), weights)
    return Batch(
        stacks_of(contrast(planes, liver_grey)), *(each[1:-1].astype(np.float32) for each in targets)
    )


def draw_batch(subjects: Sequence[Subject], *, seed: int, step: int) -> Batch:
    """The same for the same seed and step."""
    random = np.random.default_rng([seed, step])
    columns, slices, *crop = _LAYOUTS[step % len(_LAYOUTS)]
    weights = np.array([subject.weight for subject in subjects])
    chosen = random.choice(len(subjects), columns, p=weights / weights.sum())
    samples = [_sample(random, subjects[index], slices, crop) for index in chosen]
    return Batch(*(np.stack(part) for part in zip(*samples, strict=True)))
