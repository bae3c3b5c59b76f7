from pathlib import Path

import numpy as np
import pytest

from liverflow.imaging.volume import Patient, Source, Volume
from liverflow.modelfile import Provenance
from tests.results import result_of

MODEL = Provenance("network", "0badc0de", "made-up scans", "CC0")
SOURCE = Source(Path("exams/one"), "7", 7, "1.2.3", "t1 vibe", patient=Patient("ID-4711", "20240102"))


@pytest.fixture(scope="session")
def segmented():
    """A body of 300 x 240 x 200 mm, with a ball 100 mm wide towards its right, front and top."""

    def make(status="ok", source=SOURCE, reorder=None, **fields):
        affine = np.array([[3, 0, 0, -148.5], [0, 2, 0, -119], [0, 0, 5, -97.5], [0, 0, 0, 1]])
        right, front, top = np.ogrid[-148.5:150:3, -119:120:2, -97.5:100:5]
        mask = (right - 70) ** 2 + (front - 40) ** 2 + (top - 30) ** 2 <= 50**2
        voxels = np.where(mask, 600, 200 + 0 * top).astype(np.int16)
        voxels[:3] = voxels[-3:] = voxels[:, :3] = voxels[:, -3:] = 0
        if reorder:
            order, flips = reorder
            for axis in flips:
                affine[:, 3] += affine[:, axis] * (mask.shape[axis] - 1)
                affine[:, axis] *= -1
            voxels, mask = (np.flip(array, flips).transpose(order) for array in (voxels, mask))
            affine = affine[:, [*order, 3]]
        return result_of(Volume(voxels, affine, source), mask, status, **{"model": MODEL} | fields)

    return make
