"""The public scans as training subjects."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from liverflow.grid import bounding_box, to_ras
from liverflow.readers import image_stem, read_image
from liverflow.training.network.subjects import LIVER, ORGAN_NUMBERS, Subject, subject_from_mri
from recipes.ct_anatomy import median_hounsfield, tissue_map
from recipes.sequences import paint_ct

_CHAOS_ORGANS = np.array([0, *(ORGAN_NUMBERS[name] for name in ("liver", "kidney", "kidney", "spleen"))])


def chaos_subjects(folder: Path, labelled: tuple[str, ...]) -> Iterator[tuple[str, Subject]]:
    for path in sorted((folder / "images").iterdir()):
        organs = _CHAOS_ORGANS[read_image(folder / "labels" / path.name).array.astype(int)]
        yield image_stem(path), subject_from_mri(read_image(path), organs, labelled)


def btcv_subjects(folder: Path) -> Iterator[Subject]:
    for path in sorted((folder / "images").iterdir()):
        image, labels, body = (
            to_ras(read_image(folder / p / path.name)) for p in ("images", "labels", "body")
        )
        spacing_mm = image.spacing_mm[::-1]
        levels, labels, body = (np.ascontiguousarray(v.array.T, np.uint8) for v in (image, labels, body))
        codes, organs = tissue_map(levels, labels, body > 0, spacing_mm)
        paint = partial(paint_ct, median_hounsfield(codes))
        yield Subject(codes, organs, spacing_mm, tuple(ORGAN_NUMBERS), paint, bounding_box(organs == LIVER))
