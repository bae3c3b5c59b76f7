import nibabel
import numpy as np
import pytest


@pytest.fixture(scope="session")
def affine():
    return np.array([[-4, 0, 0, 90], [0, -5, 0, 110], [0, 0, 8, -70], [0, 0, 0, 1.0]])


@pytest.fixture(scope="session")
def liver():
    """A lopsided shape, well inside the field of view."""
    i, j, k = np.indices((48, 40, 24))
    mask = ((i - 20) / 15) ** 2 + ((j - 19) / 12) ** 2 + ((k - 12) / 8) ** 2 <= 1
    mask[30:42, 10:18, 13:17] = True
    return mask


@pytest.fixture(scope="session")
def voxels(liver):
    return np.random.default_rng(0).integers(180, 220, liver.shape).astype(np.int16) + 300 * liver.astype(
        np.int16
    )


@pytest.fixture
def nifti(tmp_path, affine):
    """Write an array, by default on the common grid; return its path."""

    def write(name, array, affine=affine):
        nibabel.Nifti1Image(array.astype(np.uint8) if array.dtype == bool else array, affine).to_filename(
            tmp_path / name
        )
        return tmp_path / name

    return write
