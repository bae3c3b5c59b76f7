"""Dividing a mask into Couinaud's segments."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from liverflow import Volume
from liverflow.imaging.grid import resample
from liverflow.methods.shapes.model import shipped
from liverflow.methods.shapes.sampling import upright_affine
from liverflow.methods.shapes.segments import divide, margin_percent
from liverflow.modelfile import shipped_model_path
from testbed.couinaud import Map
from testbed.segment_scores import held_out_scores, shares_percent


@pytest.fixture(scope="module")
def mask(phantom):
    return phantom[0].with_array(phantom[1])


@pytest.fixture(scope="module")
def labels(mask):
    return divide(mask)


def test_the_segments_are_exactly_the_mask_and_lie_where_they_should(mask, labels):
    assert np.array_equal(labels > 0, mask.array)
    right, anterior, superior = np.transpose(
        [mask.affine[:3] @ [*np.argwhere(labels == number).mean(axis=0), 1] for number in range(1, 9)]
    )
    assert max(right[[1, 2]]) < right[3] < min(right[4:])
    assert min(anterior[[4, 7]]) > max(anterior[[5, 6]])
    assert all(superior[[1, 6, 7]] > superior[[2, 5, 4]])


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_order_of_axes_does_not_matter(mask, labels, order):
    turned = np.array(mask.array.transpose(2, 0, 1)[::-1], order=order)
    affine = mask.affine[:, [2, 0, 1, 3]]
    affine[:, 3] += affine[:, 0] * (len(turned) - 1)
    affine[:, 0] *= -1
    assert np.array_equal(divide(Volume(turned, affine))[::-1].transpose(1, 2, 0), labels)


@pytest.mark.parametrize(("spacing_mm", "degrees"), [(3, (25, -15, 30)), (1.3, (0, 0, 0))])
def test_an_oblique_or_fine_grid_gives_the_same_shares(mask, labels, spacing_mm, degrees):
    shape = (round(270 / spacing_mm),) * 3
    affine = upright_affine(shape, spacing_mm, np.zeros(3)) * [-1, 1, 1, 1]
    affine[0, 3] *= -1
    affine[:3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ affine[:3]
    affine[:, 3] += mask.affine @ [*np.argwhere(mask.array).mean(axis=0), 1] - [0, 0, 0, 1]
    other = Volume(
        resample(mask.with_array(mask.array.astype(np.float32)), shape, affine).array > 0.5, affine
    )
    found = divide(other)
    assert np.array_equal(found > 0, other.array)
    assert shares_percent(found) == pytest.approx(shares_percent(labels), abs=2)


@pytest.mark.parametrize("box", [np.s_[:0], np.s_[5, 5, 5], np.s_[:, :, 3], np.s_[::11, ::11, ::11]])
def test_any_mask_is_divided(box):
    mask = np.zeros((12, 12, 12), bool)
    mask[box] = True
    assert np.array_equal(divide(Volume(mask, np.eye(4))) > 0, mask)


def test_a_real_liver_is_divided_as_its_readers_did(published):
    """By the network that has not seen it."""
    item = Map("lits_056", "lits_056", 2, published)
    original, thick, _ = held_out_scores([item], shipped("segments").file)
    assert min(original.dice.mean(), thick.dice.mean()) > 0.83


def test_the_margin_holds_nine_of_ten_errors_of_either_source():
    steady, shifted = np.zeros((2, 100, 8))
    steady[:, 0], steady[:, 1] = np.arange(100) / 100, -np.arange(100) / 100
    shifted[:, 3] = 4
    assert margin_percent([1], [steady, shifted]) == pytest.approx(0.9)
    assert margin_percent([1, 2], [steady, shifted]) == 0
    assert margin_percent([1, 4], [steady, shifted]) == 4


def test_the_model_is_small_and_has_its_own_licence():
    assert shipped_model_path("segments").stat().st_size <= 3_000_000
    for name in ("segments", "missing"):
        assert shipped(name).file.provenance.licence.startswith("CC BY-SA 4.0")
