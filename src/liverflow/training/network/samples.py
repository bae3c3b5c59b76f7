"""Drawing training batches: a random pose, contrast and acquisition of a random subject."""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from liverflow.methods.network.inputs import MIDDLE, PIXEL_MM, SLICE_OFFSETS_MM, network_input
from liverflow.training.network.artefacts import acquire, add_lesions, foreign_body, resected_part
from liverflow.training.network.fields import smooth_field
from liverflow.training.network.subjects import NEIGHBOURS, ORGAN_NUMBERS, Palette, Subject
from liverflow.volume import Array

# Several sizes, so that the network does not learn where a crop ends.
_CROPS = ((112, 112), (112, 128), (128, 128), (96, 128), (112, 112), (128, 160))
_IS_ORGAN = np.eye(16, dtype=np.float32)


@numba.njit(fastmath=True)
def _read(codes: Array, palette: Array, plane: Array, shifts: Array) -> Array:
    """Trilinear signal on `plane` (indices), for each slice the mean over its `shifts`."""
    depth, height, width = codes.shape
    slices = np.zeros((shifts.shape[0], plane.shape[1], plane.shape[2]), np.float32)
    for n in range(shifts.shape[0]):
        for shift in shifts[n]:
            for row in range(plane.shape[1]):
                for column in range(plane.shape[2]):
                    y, x = plane[1, row, column] + shift[1], plane[2, row, column] + shift[2]
                    if y < 0 or x < 0 or y >= height - 1 or x >= width - 1:
                        continue
                    z = min(max(plane[0, row, column] + shift[0], np.float32(0)), np.float32(depth - 1.001))
                    k, j, i = np.uint32(z), np.uint32(y), np.uint32(x)
                    dz, dy, dx = z - np.float32(k), y - np.float32(j), x - np.float32(i)
                    value = np.float32(0)
                    for layer, share in ((k, np.float32(1) - dz), (np.uint32(k + 1), dz)):
                        a, b = palette[codes[layer, j, i]], palette[codes[layer, j, i + 1]]
                        c, d = palette[codes[layer, j + 1, i]], palette[codes[layer, j + 1, i + 1]]
                        near, far = a + dx * (b - a), c + dx * (d - c)
                        value += share * (near + dy * (far - near))
                    slices[n, row, column] += value
    return np.abs(slices) / np.float32(shifts.shape[1])


def _centre(random: np.random.Generator, subject: Subject) -> Array:
    """Mostly in or just beyond the liver, else anywhere in the scan."""
    start, stop = np.array([(part.start, part.stop) for part in subject.liver_box], float).T
    depth = subject.codes.shape[0]
    if random.random() < 0.13 or stop[0] == 0:
        centre = np.array(subject.codes.shape) / 2 + random.normal(0, 30, 3) / subject.spacing_mm
        centre[0] = random.uniform(0, depth)
    else:
        centre = (start + stop) / 2 + random.normal(0, 22, 3) / subject.spacing_mm
        margin = 15 / subject.spacing_mm[0]
        centre[0] = random.uniform(start[0] - margin, min(stop[0] + margin, depth))
    centre[0] = np.floor(np.clip(centre[0], 0, depth - 1))
    return np.asarray(centre)


def _pose(random: np.random.Generator, subject: Subject, crop: tuple[int, int]) -> tuple[Array, Array, float]:
    """The middle slice's indices, the shifts to all slices, and the pixel size in the subject."""
    slice_mm = float(subject.spacing_mm[0])
    zoom = random.uniform(1.25, 1.8) if random.random() < 0.15 else np.exp(random.normal(0, 0.11))
    tilt_degrees = 0 if random.random() < (0.6 if slice_mm > 5 else 0.2) else 8
    angles = random.normal(0, [9, tilt_degrees, tilt_degrees])
    stretch = np.exp(random.normal(0, [0.14, 0.07, 0.07])) * [1, zoom, zoom]
    to_indices = (
        Rotation.from_rotvec(angles, degrees=True).as_matrix() * stretch / subject.spacing_mm[:, None]
    )
    to_indices = to_indices.astype(np.float32)

    plane_mm = smooth_field(random, (3, *crop), 5) * random.uniform(0, 8)
    plane_mm += smooth_field(random, (3, *crop), 9) * random.uniform(0, 3)
    plane_mm[0] *= tilt_degrees > 0
    plane_mm[1] += (np.arange(crop[0])[:, None] - crop[0] / 2) * PIXEL_MM
    plane_mm[2] += (np.arange(crop[1]) - crop[1] / 2) * PIXEL_MM
    plane = np.tensordot(to_indices, plane_mm, 1) + _centre(random, subject).astype(np.float32)[:, None, None]

    offsets_mm = SLICE_OFFSETS_MM
    if random.random() < 0.12:  # the scan ends here
        reach_mm = max(random.uniform(-5, 15), 0)
        offsets_mm = np.clip(offsets_mm, *((-reach_mm, None) if random.random() < 0.5 else (None, reach_mm)))
    thickness_mm = random.uniform(4, 11)
    thicken = thickness_mm > 1.4 * slice_mm and random.random() < 0.5
    within_mm = np.array([-0.25, 0.25]) * thickness_mm if thicken else np.zeros(1)
    shifts = (offsets_mm[:, None] + within_mm)[..., None] * to_indices[:, 0]
    if random.random() < 0.15:  # breathing between slices
        shifts[..., 1:] += random.normal(0, 1.5, (len(shifts), 1, 2)) / subject.spacing_mm[1:]
    return plane, shifts.astype(np.float32), float(PIXEL_MM * zoom)


def _liver_slice(
    random: np.random.Generator, subject: Subject, palette: Palette, plane: Array
) -> tuple[Array, Array, float]:
    """A slice through the bulk of the liver, parallel to `plane`: its signal, its liver, and its offset."""
    span = subject.liver_box[0]
    height = span.start + random.uniform(0.45, 0.8) * (span.stop - span.start)
    shift = np.array([[[height - plane[0].mean(), 0, 0]]], np.float32)
    sparse = np.ascontiguousarray(plane[:, ::2, ::2])
    signal, liver = (
        _read(subject.codes, values, sparse, shift) for values in (palette.signal, palette.liver)
    )
    offset_mm = float(shift[0, 0, 0] * subject.spacing_mm[0])
    return signal.repeat(2, 1).repeat(2, 2), liver[0].repeat(2, 0).repeat(2, 1) > 0.9, offset_mm


def _differs_from_fat(signals: Array, palette: Palette) -> bool:
    return bool(signals.size) and not 0.8 * abs(palette.fat) < np.median(signals) < 1.25 * abs(palette.fat)


def _filling(
    random: np.random.Generator, subject: Subject, palette: Palette, plane: Array, shifts: Array
) -> Array:
    """Fat and bowel from below the liver, with fat in place of any air or liver there."""
    drop = plane[0].mean() - subject.liver_box[0].start + random.uniform(0, 40) / subject.spacing_mm[0]
    inwards = random.uniform(10, 40) / subject.spacing_mm[2]
    signal = palette.signal + palette.liver * (palette.fat - palette.signal)
    signal[np.abs(signal) < 0.02] = palette.fat
    filling = _read(subject.codes, signal, plane, shifts - np.array([drop, 0, inwards], np.float32))
    only_fat = np.clip(smooth_field(random, plane.shape[1:], 8) * 3 + random.uniform(-1, 4), 0, 0.95)
    return np.asarray(filling + only_fat * (abs(palette.fat) - filling))


def _sample(random: np.random.Generator, subject: Subject, crop: tuple[int, int]) -> tuple[Array, ...]:
    plane, shifts, pixel_mm = _pose(random, subject, crop)
    palette = subject.paint(random)
    stack = _read(subject.codes, palette.signal, plane, shifts)
    middle = shifts[MIDDLE : MIDDLE + 1]
    liver = _read(subject.codes, palette.liver, plane, middle)
    sparse = np.ascontiguousarray(plane[:, 2::4, 2::4])
    neighbours = [
        _read(subject.organs, _IS_ORGAN[ORGAN_NUMBERS[name]], sparse, middle) for name in NEIGHBOURS
    ]

    disease = random.random()
    if disease < 0.22:
        add_lesions(random, stack, _read(subject.codes, palette.liver, plane, shifts), pixel_mm)
    elif disease < 0.46 and _differs_from_fat(stack[MIDDLE][liver[0] > 0.7], palette):
        # Other tissue in the liver's usual place, or the network learns a few dozen shapes by heart.
        livers = _read(subject.codes, palette.liver, plane, shifts)
        gone = resected_part(random, livers, pixel_mm)
        stack += (
            gone * np.minimum(2 * livers, 1) * (_filling(random, subject, palette, plane, shifts) - stack)
        )
        liver *= 1 - gone[MIDDLE]
    if random.random() < 0.02:
        stack, liver, neighbours = foreign_body(random, stack.shape), 0 * liver, [0 * n for n in neighbours]

    # The liver's grey level, as the scout would measure it; the scout itself has to do without.
    bulk, in_bulk, offset_mm = _liver_slice(random, subject, palette, plane)
    offsets_mm = np.append(SLICE_OFFSETS_MM, np.clip(offset_mm, -60, 60))
    acquired = acquire(random, np.concatenate([stack, bulk]), offsets_mm, pixel_mm)
    stack, liver_grey = acquired[:-1], None
    if in_bulk.sum() > 100 and random.random() < (0.3 if pixel_mm > 1.25 * PIXEL_MM else 0.9):
        liver_grey = max(float(np.median(acquired[-1][in_bulk])), 1e-4) * float(
            np.exp(random.normal(0, 0.06))
        )

    if random.random() < 0.14:  # the field of view ends inside the body, as a coronal slab's does
        axis = int(random.choice([1, 1, 1, 2]))
        size = stack.shape[axis]
        kept = int(random.uniform(0.25, 0.95) * size)
        start = int(np.clip(random.uniform(-0.3, 1.3), 0, 1) * (size - kept))
        for beyond in (slice(start), slice(start + kept, None)):
            stack[(slice(None),) * axis + (beyond,)] = liver[(slice(None),) * axis + (beyond,)] = 0
    known = np.array([name in subject.labelled for name in NEIGHBOURS], np.float32)
    return network_input(stack, liver_grey), liver, np.concatenate(neighbours), known


def draw_batch(subjects: Sequence[Subject], size: int, *, seed: int, step: int) -> tuple[Array, ...]:
    """Stacks, liver, neighbours, and which neighbours are labelled. The same for the same seed and step."""
    random = np.random.default_rng([seed, step])
    weights = np.array([subject.weight for subject in subjects])
    chosen = random.choice(len(subjects), size, p=weights / weights.sum())
    samples = [_sample(random, subjects[index], _CROPS[step % len(_CROPS)]) for index in chosen]
    return tuple(np.stack(part) for part in zip(*samples, strict=True))
