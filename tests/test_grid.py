"""The quick routines on grids give what scipy and numpy give."""

import numpy as np
import pytest
from scipy import ndimage

from liverflow.imaging.grid import bounding_box, cavities, opened, resample
from liverflow.imaging.percentiles import percentiles
from liverflow.imaging.volume import Volume
from liverflow.methods.shapes.sampling import resampled_small


@pytest.mark.parametrize("size", [(2, 2, 1), (3, 4, 2), (1, 1, 7), (9, 1, 1)])
def test_an_opening(size):
    values = np.random.default_rng(0).random((8, 9, 7))
    for image in (values, values > 0.1):
        assert np.array_equal(opened(image, size), ndimage.grey_opening(image, size, mode="constant"))


@pytest.mark.parametrize("seed", range(8))
def test_a_bounding_box_in_any_memory_order(seed):
    random = np.random.default_rng(seed)
    mask = (random.random((9, 12, 15)) > 0.997).transpose(random.permutation(3))[::-1]
    assert [bounding_box(mask)] == ndimage.find_objects(mask.astype(int))


@pytest.mark.parametrize("count", [1, 2, 1001])
def test_percentiles(count):
    values, percents = (
        np.random.default_rng(0).integers(-30000, 30000, count, np.int16),
        [0, 5, 50, 99.95, 100],
    )
    assert percentiles(values, percents) == pytest.approx(np.percentile(values.astype(float), percents))


def test_cavities():
    mask = np.random.default_rng(0).random((9, 8, 7)) > 0.2
    assert cavities(mask).any() and np.array_equal(mask | cavities(mask), ndimage.binary_fill_holes(mask))


@pytest.mark.parametrize("shear", [0, 0.2])
def test_resampling_a_small_volume(shear):
    small = Volume(np.random.default_rng(0).random((5, 6, 7)), np.diag([8.0, 8, 8, 1]))
    affine = np.array([[0, shear, -4, 45], [0, 3, 0, -9], [5, 0, 0, -7], [0, 0, 0, 1]])
    grid = Volume(np.zeros((14, 22, 16)), affine)
    assert np.allclose(resampled_small(small, grid), resample(small, grid.shape, affine).array, atol=1e-6)
