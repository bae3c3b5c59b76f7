"""The scans from which the shipped water flow learns each contrast.

CHAOS has three sequences. The others are made: from its two echoes, by changing its livers' signal, and by
painting CT. Made scans lie on the working grid, where they take little memory.
"""

import zlib

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import bounding_box, to_ras
from liverflow.imaging.volume import Volume
from liverflow.methods.waterflow.resampling import to_working_grid
from liverflow.methods.waterflow.settings import SHIPPED
from liverflow.training.network.subjects import LIVER
from liverflow.training.pairs import Pair, read_pairs
from recipes.ct_anatomy import median_hounsfield
from recipes.public_data import water_and_fat
from recipes.sequences import paint_as_mri
from testbed.painter.degradations import noise, shading

T2, IN_PHASE, OPPOSED = "fat-suppressed T2", "T1 in-phase", "T1 opposed-phase"
WATER = "Dixon water"
FOLDERS = {T2: "chaos-t2", IN_PHASE: "chaos-t1", OPPOSED: "chaos-t1-opposed"}
# The CT patients take the sequences of each contrast in turn.
PAINTED = {
    WATER: ("T1 water",),
    "contrast-enhanced T1": ("arterial", "portal venous", "delayed", "portal venous", "hepatobiliary"),
    "plain T2": ("T2", "T2", "balanced SSFP"),
}
DARK, BRIGHT = (0.3, 0.75), (1.2, 2.0)  # times the liver's signal
BEYOND_LIVER_MM = 45  # a painted scan reaches this far above and below


def chaos_pairs(data):
    """By contrast, the same patients in the same order."""
    return {name: read_pairs(data / folder, label=1) for name, folder in FOLDERS.items()}


def made_from_chaos(pairs):
    """By contrast and in the same order of patients: the water images, and darker and brighter livers."""
    made = {WATER: water_images(pairs)}
    for name in FOLDERS:
        made[f"{name}, dark liver"] = [_with_liver_times(DARK, pair, name) for pair in pairs[name]]
    made[f"{T2}, bright liver"] = [_with_liver_times(BRIGHT, pair, T2) for pair in pairs[T2]]
    echoes = zip(pairs[IN_PHASE], pairs[OPPOSED], strict=True)
    made["T1, bright liver"] = [
        _with_liver_times(BRIGHT, both[n // 2 % 2], "T1") for n, both in enumerate(echoes)
    ]
    return made


def water_images(pairs):
    return [_water_image(*echoes) for echoes in zip(pairs[IN_PHASE], pairs[OPPOSED], strict=True)]


def painted_pairs(subjects):
    """By contrast, each CT patient painted once."""
    return {
        name: [
            _painted(subject, f"ct {n}", sequences[n % len(sequences)]) for n, subject in enumerate(subjects)
        ]
        for name, sequences in PAINTED.items()
    }


def _random(*names):
    return np.random.default_rng(zlib.crc32(" ".join(names).encode()))


def _on_working_grid(scan, mask):
    image, share = (to_working_grid(to_ras(each), SHIPPED.pixel_mm) for each in (scan, scan.with_array(mask)))
    return image, share.array


def _pair(name, image, liver_share):
    return Pair(name, image, liver_share > 0.5, liver_share > 0.5)


def _water_image(in_phase, opposed):
    scan, other, labels = (
        to_ras(in_phase.scan.with_array(array))
        for array in (in_phase.scan.array, opposed.scan.array, in_phase.labels)
    )
    echoes = (np.ascontiguousarray(each.array.T, np.float32) for each in (scan, other))
    water, fat = water_and_fat(*echoes, labels.array.T, scan.spacing_mm[::-1])
    left_over = _random(in_phase.name, WATER).uniform(0, 0.3)  # fat is seldom suppressed in full
    image = scan.with_array((water + left_over * fat).T)
    return _pair(in_phase.name, *_on_working_grid(image, labels.array == 1))


def _with_liver_times(factors, pair, contrast):
    """Only the parenchyma's signal changes, so the bright vessels of a dark liver stand out more."""
    image, share = _on_working_grid(pair.scan, pair.mask)
    random, soft = _random(pair.name, contrast), ndimage.gaussian_filter(share, (0.5, 0.5, 0.3))
    total, weight = (ndimage.gaussian_filter(share * each, (3, 3, 1)) for each in (image.array, 1))
    parenchyma = np.minimum(image.array, (total + 1e-3) / (weight + 1e-6))
    changed = image.array + (random.uniform(*factors) - 1) * soft * parenchyma
    return _pair(
        pair.name, noise(image.with_array(changed), share > 0.5, random.uniform(12, 40), random)[0], share
    )


def _near_coils(image, random):
    """Brighter towards the front and the back, as where a scanner does not even out its surface coils."""
    rows = np.flatnonzero((image.array > image.array.mean()).any(axis=(0, 2)))
    outwards = np.interp(np.arange(image.shape[1]), rows[[0, -1]], [-1, 1])
    gain = 1 + max(random.uniform(-0.5, 1.5), 0) * outwards**2
    return image.with_array(image.array * gain[:, None].astype(np.float32))


def _painted(subject, name, sequence):
    random = _random(name, sequence)
    heights = bounding_box(subject.organs == LIVER, int(BEYOND_LIVER_MM / subject.spacing_mm[0]))[0]
    codes = subject.codes[heights].T
    palette = paint_as_mri(median_hounsfield(subject.codes), random, sequence)
    scan = Volume(palette.signal[codes], np.diag([*subject.spacing_mm[::-1], 1]))
    image, share = _on_working_grid(scan, palette.liver[codes])
    # Breathing blurs the edges, and lays a haze over dark tissue.
    sharp = np.abs(ndimage.gaussian_filter(image.array, random.uniform(0.2, 0.8)))
    haze = ndimage.gaussian_filter(sharp, (2, 6, 0.5))
    image = image.with_array(sharp + random.uniform(0, 0.6) * haze)
    image, _ = shading(_near_coils(image, random), share > 0.5, random.uniform(0, 0.4), random)
    image, _ = noise(image, share > 0.5, random.uniform(18, 50), random)
    return _pair(name, image, share)
