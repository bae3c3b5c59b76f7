"""The published label maps, and masks made from them that are as rough as those of an MR scan."""

import csv
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from liverflow.imaging.volume import Volume
from liverflow.methods.shapes.sampling import tent
from liverflow.readers import image_stem, read_image

FOLDS = 5


@dataclass(frozen=True)
class Map:
    name: str
    patient: str
    fold: int
    labels: Volume  # in RAS order

    @property
    def source(self):
        return self.name.partition("_")[0]

    @property
    def mask(self):
        return self.labels.with_array(self.labels.array > 0)


def read_maps(data):
    """Patients are dealt to the folds in the order of their names, so each fold has both sources."""
    with (data / "couinaud/patients.csv").open() as file:
        patient_of = {row["case"]: row["patient"] for row in csv.DictReader(file)}
    patients = sorted(set(patient_of.values()))
    return [
        Map(
            name,
            patient,
            patients.index(patient) % FOLDS,
            read_image(data / f"couinaud/labels/{name}.nii.gz"),
        )
        for name, patient in patient_of.items()
    ]


def scanned_patients(data, maps):
    """Those of `lits-ct`, on whose scans the checks are scored."""
    names = {image_stem(path) for path in (data / "lits-ct/labels").iterdir()}
    return {item.patient for item in maps if item.name in names}


def thick_slices(mask, thickness_mm, phase=0.5):
    """The part of each voxel that the mask fills, in slices of another thickness."""
    step = thickness_mm / mask.spacing_mm[2]
    places = np.arange(-phase * step, mask.shape[2] + step, step)
    slices = np.arange(mask.shape[2])
    overlap = np.minimum(places[:, None] + step / 2, slices + 0.5) - np.maximum(
        places[:, None] - step / 2, slices - 0.5
    )
    affine = mask.affine * [1, 1, step, 1]
    affine[:, 3] += places[0] * mask.affine[:, 2]
    return Volume(mask.array.astype(np.float32) @ (overlap.clip(0) / step).T.astype(np.float32), affine)


def roughened(mask, random):
    """Thick slices that shift with the breath, a smooth outline that wanders, and fissures that close."""
    filled = thick_slices(mask, random.uniform(3, 10), random.random())
    array = np.pad(filled.array, ((4, 4), (4, 4), (0, 0)))
    affine = filled.affine.copy()
    affine[:, 3] -= 4 * (affine[:, 0] + affine[:, 1])
    pixel_mm = filled.spacing_mm[0]

    def blurred(sigma_mm):
        return ndimage.gaussian_filter(array, sigma_mm / pixel_mm, axes=(0, 1), truncate=2.5)

    level = blurred(random.uniform(0.5, 4))
    if random.random() < 0.5:
        level = np.maximum(level, blurred(random.uniform(4, 9)) - 0.05)
    wander = random.normal(size=(10, 10, 10)).astype(np.float32)
    for size in array.shape:
        wander = np.tensordot(wander, tent(np.linspace(0, 9, size), np.arange(10)), (0, 1))
    rough = level > np.clip(random.uniform(0.35, 0.6) + wander * random.uniform(0, 0.3), 0.08, 0.92)
    if random.random() < 0.3:
        for index in range(rough.shape[2]):
            rough[..., index] = np.roll(rough[..., index], random.integers(-1, 2, 2), (0, 1))
    return Volume(rough, affine)
