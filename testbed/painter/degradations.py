"""Seeded ways to spoil a scan, with the reference mask carried along.

Each takes (scan, mask, amount, random) and returns a new (scan, mask) with axes towards right, anterior and
superior. They share no code with the training augmentation.
"""

import zlib

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from liverflow.imaging.grid import crop, imaged_box, to_ras
from liverflow.imaging.volume import Volume


def _ramp(shape, random):
    direction = random.normal(size=3) * [1, 1, 0.5]
    ramp = sum(
        d * np.linspace(-1, 1, n, dtype=np.float32)[i]
        for d, n, i in zip(direction, shape, np.indices(shape, sparse=True), strict=True)
    )
    return ramp / np.abs(direction).max()


def shading(scan, mask, amount, random):
    """The gain goes from 1 - amount on one side of the field to 1 + amount on the other."""
    return scan.with_array(scan.array * np.maximum(1 + amount * _ramp(scan.shape, random), 0.02)), mask


def noise(scan, mask, amount, random):
    """Rician, at a liver signal-to-noise ratio of `amount`."""
    real, imaginary = (
        np.median(scan.array[mask]) / amount * random.standard_normal((2, *scan.shape), np.float32)
    )
    return scan.with_array(np.hypot(scan.array + real, imaginary)), mask


def ghosts(scan, mask, amount, random):
    """A copy on each side along the phase direction, each `amount` as bright."""
    shift = int(random.uniform(0.1, 0.3) * scan.shape[1])
    copies = np.roll(scan.array, shift, 1) + np.roll(scan.array, -shift, 1)
    return scan.with_array(scan.array + amount * copies), mask


def _reslice(scan, mask, axis, step_mm):
    ratio = step_mm / scan.spacing_mm[axis]
    centres = np.arange(ratio / 2 - 0.5, scan.shape[axis] - 0.5, ratio)
    within = np.linspace(-0.4, 0.4, 5) * np.sqrt(max(ratio**2 - 1, 0))
    positions = np.clip(centres[:, None] + within, 0, scan.shape[axis] - 1)
    weights = np.maximum(1 - np.abs(positions[..., None] - np.arange(scan.shape[axis])), 0).mean(axis=1)
    array, share = (
        np.moveaxis(np.tensordot(weights.astype(np.float32), values, (1, axis)), 0, axis)
        for values in (scan.array, mask)
    )
    affine = scan.affine.copy()
    affine[:, 3] += affine[:, axis] * centres[0]
    affine[:, axis] *= ratio
    return Volume(array, affine), share > 0.5


def slices(scan, mask, amount, random):
    """Axial slices of `amount` mm."""
    return _reslice(scan, mask, 2, amount)


def coronal(scan, mask, amount, random):
    """Coronal slices of `amount` mm."""
    return _reslice(*_reslice(scan, mask, 2, 2.0), 1, amount)


def rotation(scan, mask, amount, random):
    """The patient turned by `amount` degrees about a random axis, in a field tall enough for it."""
    axis = random.normal(size=3)
    turn = Rotation.from_rotvec(amount * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    matrix = turn * scan.spacing_mm / scan.spacing_mm[:, None]
    shape = np.add(scan.shape, [0, 0, int(60 / scan.spacing_mm[2])])
    offset = (np.array(scan.shape) - 1) / 2 - matrix @ (shape - 1) / 2
    array, share = (
        ndimage.affine_transform(
            values, matrix, offset, tuple(shape), np.float32, order=1, mode="grid-constant"
        )
        for values in (scan.array, mask.astype(np.float32))
    )
    return Volume(array, scan.affine), share > 0.5


def long_field(scan, mask, amount, random):
    """`amount` times as long, by mirroring the slices below the liver back and forth."""
    below = max(np.flatnonzero(mask.any(axis=(0, 1)))[0] - 1, 1)
    added = round((amount - 1) * scan.shape[2])
    order = np.concatenate([np.pad(np.arange(below), (added, 0), "reflect"), np.arange(below, scan.shape[2])])
    return Volume(scan.array[..., order], scan.affine), mask[..., order]


def body_size(scan, mask, amount, random):
    return Volume(scan.array, np.diag([amount, amount, amount, 1]) @ scan.affine), mask


def lesions(scan, mask, amount, random):
    """Three round lesions, bright or dark, of `amount`, a half and a quarter of that radius in mm."""
    array, voxels = scan.array.copy(), np.argwhere(mask)
    for radius_mm in amount * np.array([1, 0.5, 0.25]):
        offsets = zip(
            np.indices(scan.shape, sparse=True), random.choice(voxels), scan.spacing_mm, strict=True
        )
        distance_mm = np.sqrt(sum(((index - centre) * mm) ** 2 for index, centre, mm in offsets))
        inside = np.clip((radius_mm - distance_mm) / 2, 0, 1) * mask
        array *= 1 + inside * (random.choice([0.4, 2.2]) - 1)
    return scan.with_array(array), mask


def blur(scan, mask, amount, random):
    return scan.with_array(ndimage.gaussian_filter(scan.array, amount / scan.spacing_mm)), mask


def signal_void(scan, mask, amount, random):
    """As around metal: no signal within about `amount` mm of a point in the liver."""
    offsets = zip(
        np.indices(scan.shape, sparse=True), random.choice(np.argwhere(mask)), scan.spacing_mm, strict=True
    )
    squared_mm2 = sum(((index - centre) * mm) ** 2 for index, centre, mm in offsets)
    return scan.with_array(
        scan.array * (1 - np.exp(-((squared_mm2 / amount**2) ** 2))).astype(np.float32)
    ), mask


def breathing(scan, mask, amount, random):
    """Each slice, but not its reference, displaced by about `amount` mm."""
    shifts = np.rint(random.normal(0, amount, (scan.shape[2], 2)) / scan.spacing_mm[:2]).astype(int)
    planes = [np.roll(scan.array[..., k], shift, (0, 1)) for k, shift in enumerate(shifts)]
    return scan.with_array(np.stack(planes, axis=2)), mask


def dark_liver(scan, mask, amount, random):
    """The liver at `amount` of its signal, as with iron, in noise that stays."""
    sigma = np.median(scan.array[mask]) / 15
    share = ndimage.gaussian_filter(mask.astype(np.float32), 1.5 / scan.spacing_mm)
    real, imaginary = sigma * random.standard_normal((2, *scan.shape), np.float32)
    return scan.with_array(np.hypot(scan.array * (1 - (1 - amount) * share) + real, imaginary)), mask


def wrong_header(scan, mask, amount, random):
    """The axes named by the bits of `amount` mirrored in the header."""
    signs = [-1 if amount >> axis & 1 else 1 for axis in range(3)]
    return Volume(scan.array, np.diag([*signs, 1]) @ scan.affine), mask


# What the network should take in its stride.
MILD = [
    (shading, 0.4),
    (noise, 8),
    (ghosts, 0.15),
    (slices, 2),
    (slices, 5),
    (slices, 10),
    (coronal, 6),
    (rotation, 15),
    (long_field, 2),
    (body_size, 0.7),
    (body_size, 1.3),
    (lesions, 30),
]
# Until it breaks.
SEVERE = [
    (degradation, amount)
    for degradation, amounts in {
        shading: (0.8, 1.5, 3),
        noise: (3, 1.5, 1, 0.6),
        ghosts: (0.3, 0.6, 1),
        slices: (16, 25),
        coronal: (12, 20),
        rotation: (30, 50, 80),
        body_size: (0.3, 0.5, 2),
        lesions: (55, 80),
        blur: (4, 8, 14),
        signal_void: (30, 50, 75),
        breathing: (4, 10),
        dark_liver: (0.3, 0.05),
        wrong_header: (1, 2, 4, 5),
    }.items()
    for amount in amounts
]


def degrade(scan, mask, degradation, amount, *, seed=""):
    """Apply one degradation to a scan on any grid. `seed` is any text, such as the patient's name."""
    ras = to_ras(scan)
    box = imaged_box(ras.array)
    ras, mask = crop(ras, box), to_ras(scan.with_array(mask)).array[box]
    random = np.random.default_rng(zlib.crc32(f"{seed} {degradation.__name__} {amount}".encode()))
    return degradation(ras.with_array(ras.array.astype(np.float32)), mask, amount, random)
