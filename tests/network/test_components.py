import numpy as np
import pytest
from scipy import ndimage

from liverflow.methods.network.components import fill_cavities, heaviest_component


@pytest.mark.parametrize("seed", range(20))
def test_components_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(3, 18, 3)) < random.uniform(0.2, 0.8)
    weight = random.random(mask.shape)
    labels, _ = ndimage.label(mask)
    heaviest = np.bincount(labels[mask], weight[mask]).argmax()
    assert np.array_equal(heaviest_component(mask, weight), labels == heaviest)
    assert np.array_equal(fill_cavities(mask), ndimage.binary_fill_holes(mask))


def test_an_empty_mask_has_an_empty_component():
    assert not heaviest_component(np.zeros((3, 3, 3), bool)).any()
