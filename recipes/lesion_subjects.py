"""The public scans as livers to paint lesions into. Blobs that may be real lesions are marked as doubtful."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from liverflow.imaging.grid import bounding_box, grown, shrunk
from liverflow.imaging.volume import Array, Mask
from liverflow.training.lesions.samples import DOUBTFUL, WindowedCt
from liverflow.training.network.subjects import LIVER, Subject
from recipes.ct_anatomy import HOUNSFIELD
from recipes.public_data import _read, btcv_subjects, chaos_subjects

_LEAST_BLOB_ML = 0.06
_LONGEST_BLOB = 2.6  # times its width; anything longer is a vessel, a duct or a fissure
_FAT_HU = -15


def _blobs(grey: Array, liver: Mask, spacing_mm: Array, *, least_contrast: float, floor: float) -> Mask:
    """Round places in the liver that are darker than its tissue, but nowhere as dark as `floor`."""
    box, blobs = bounding_box(liver, 3), np.zeros(liver.shape, bool)
    inner = shrunk(liver[box], spacing_mm, 3)
    smooth = ndimage.gaussian_filter(grey[box], 1.8 / spacing_mm)
    sums, weights = (ndimage.gaussian_filter(inner * each, 25 / spacing_mm) for each in (smooth, 1.0))
    darker = sums / (weights + 1e-6) - smooth
    limit = max(least_contrast, 4.5 * np.median(np.abs(darker[inner])))
    pieces, _ = ndimage.label(inner & (darker > limit))
    for number, part in enumerate(ndimage.find_objects(pieces), start=1):
        piece = pieces[part] == number
        if piece.sum() * spacing_mm.prod() / 1000 < _LEAST_BLOB_ML or smooth[part][piece].min() < floor:
            continue
        spread = np.cov((np.argwhere(piece) * spacing_mm).T) + np.diag(spacing_mm**2 / 12)
        narrow, _, long = np.sqrt(np.linalg.eigvalsh(spread))
        if long < _LONGEST_BLOB * narrow or narrow > 4:
            blobs[box][part] |= piece
    return grown(blobs, spacing_mm, 4) & liver


def ct_subjects(folder: Path) -> Iterator[Subject]:
    """Each scan twice: as the CT that it is, and to be painted as MR."""
    for path, as_mr in zip(sorted((folder / "images").iterdir()), btcv_subjects(folder), strict=True):
        levels = _read(path)[0].astype(np.uint16)
        liver = as_mr.organs == LIVER
        blobs = _blobs(HOUNSFIELD[levels], liver, as_mr.spacing_mm, least_contrast=14, floor=_FAT_HU)
        as_mr = replace(as_mr, organs=np.where(blobs, np.uint8(DOUBTFUL), as_mr.organs), weight=0.6)
        yield as_mr
        yield replace(as_mr, codes=levels + np.uint16(256) * liver, paint=WindowedCt(HOUNSFIELD), weight=1.6)


def mr_subjects(data: Path, patient: str) -> Iterator[Subject]:
    """The patient's scans, less the fat images, which show no lesion."""
    for subject in chaos_subjects(data, patient):
        if subject.weight > 0.05:
            yield replace(subject, swapped=None, weight=subject.weight * (1.1 if subject.weight > 1 else 0.7))
