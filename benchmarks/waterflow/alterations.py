"""Ways in which patients and coils differ from the public scans. They share no code with the training.

Each takes an `Abdomen` and a random generator, and returns a new `Abdomen`.
"""

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from liverflow.imaging.volume import Volume
from testbed.painter.abdomen import Abdomen

OLD_SKIN_MM = 6  # this much of the body is painted over, so that no skin runs through the new fat
FAT_BAND_MM = 4  # the new fat takes its signal from the band beneath that
DARK = (0.35, 0.6)  # of the liver's own signal


def _remade(abdomen, array):
    return Abdomen(abdomen.scan.with_array(array.astype(np.float32)), abdomen.labels, abdomen.sequence)


def _liver_times(abdomen, factor, random):
    """The parenchyma's signal changes. The noise stays, and so do the vessels that are bright on T2."""
    tissue = abdomen.array
    if abdomen.sequence == "t2":
        tissue = np.minimum(tissue, 1.2 * abdomen.healthy)
    changed = abdomen.array + (factor - 1) * abdomen.liver_share * tissue
    return _remade(abdomen, abdomen.without_signal(changed / np.maximum(abdomen.array, 1e-3), random))


def dark_liver(abdomen, random):
    """As with iron."""
    return _liver_times(abdomen, random.uniform(*DARK), random)


def bright_liver(abdomen, random):
    """As in the hepatobiliary phase, or with fat in phase."""
    return _liver_times(abdomen, random.uniform(1.4, 1.9), random)


def _fat_around(plane, body, pixel_mm):
    """For one slice: the signal of the nearest fat under the skin, and the distance beyond the old body."""
    depth_mm = ndimage.distance_transform_edt(convex_hull_image(body), pixel_mm)
    band = (depth_mm > OLD_SKIN_MM) & (depth_mm < OLD_SKIN_MM + FAT_BAND_MM)
    total, weight = (ndimage.uniform_filter(band * each, int(60 / pixel_mm)) for each in (plane, 1.0))
    beyond_mm, nearest = ndimage.distance_transform_edt(
        depth_mm <= OLD_SKIN_MM, pixel_mm, return_indices=True
    )
    return (total / (weight + 1e-6))[tuple(nearest)], beyond_mm


def thick_fat(abdomen, random, signal=None):
    """15 to 35 mm more fat under the skin, with the given signal or that of the patient's own fat."""
    added_mm = random.uniform(15, 35)
    rim = int(40 / abdomen.spacing_mm[0])
    widths = ((rim, rim), (rim, rim), (0, 0))
    array, labels, body = (
        np.pad(each, widths) for each in (abdomen.array, abdomen.labels, abdomen.depth_mm > 2)
    )
    planes = [_fat_around(array[..., k], body[..., k], abdomen.spacing_mm[0]) for k in range(array.shape[2])]
    own_fat, beyond_mm = np.moveaxis(np.float32(planes), 0, -1)
    inside = np.clip((OLD_SKIN_MM + added_mm - beyond_mm) / 2, 0, 1)
    real, imaginary = 0.6 * abdomen.noise_sigma * random.standard_normal((2, *array.shape), np.float32)
    painted = np.hypot((signal or own_fat) * inside + real, imaginary)
    share = np.clip(beyond_mm / 2, 0, 1) * (labels == 0)
    affine = abdomen.scan.affine.copy()
    affine[:, 3] -= rim * (affine[:, 0] + affine[:, 1])
    return Abdomen(Volume(array + share * (painted - array), affine), labels, abdomen.sequence)


def coil_shading(abdomen, random):
    """A coil in front and one behind, of unequal gain. The signal varies about fourfold across the body."""
    body_mm = np.argwhere(abdomen.depth_mm > 5) * abdomen.spacing_mm
    gain = 0
    for side_mm in (body_mm[:, 1].min() - 20, body_mm[:, 1].max() + 20):
        coil_mm = np.array([abdomen.midline_mm[0], side_mm, abdomen.centre_mm[2]])
        coil_mm += random.uniform(-1, 1, 3) * (80, 0, 50)
        distance_mm = abdomen.away_from(coil_mm, (1.5, 1, 1.5))
        gain = gain + random.uniform(0.4, 1) / (1 + (distance_mm / 80) ** 2)
    return _remade(abdomen, abdomen.array * gain)


def dark_liver_in_thick_fat(abdomen, random):
    """Suppressed fat has the dark liver's grey level, and is smoother. On T1 the fat stays bright."""
    factor = random.uniform(*DARK)
    fat = factor * np.median(abdomen.array[abdomen.liver]) if abdomen.sequence == "t2" else None
    return _liver_times(thick_fat(abdomen, random, fat), factor, random)


ALTERATIONS = (dark_liver, bright_liver, thick_fat, coil_shading, dark_liver_in_thick_fat)
