"""The synthetic abdomen under known warps, and real patients against each other."""

import nibabel
import numpy as np
import pytest

from liverflow.alignment import Aligner, Warp, align
from liverflow.imaging.grid import bounding_box, crop, transformed
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from liverflow.readers import read_image


@pytest.fixture(scope="module")
def abdomen():
    return synthetic_abdomen(spacing_mm=(2.5, 2.5, 5))


def places_mm(scan, mask):
    return transformed(scan.affine, np.argwhere(mask)[::50].T)


def breath(scan, liver, shift_mm):
    """A shift, a turn of 5 degrees, and a bump of 8 mm."""
    centre_mm = places_mm(scan, liver).mean(axis=1)
    turn_mm = 100 * (nibabel.eulerangles.euler2mat(0.05, -0.04, 0.06) - np.eye(3))
    return Warp(centre_mm, centre_mm[:, None] + 30, np.column_stack([shift_mm, turn_mm, (0, 5, 6)]))


def moved(scan, liver, warp):
    """In another contrast, on a coronal grid."""
    affine = np.array([[2.5, 0, 0, -180], [0, 0, 5, -140], [0, -2.5, 0, 150], [0, 0, 0, 1]])
    grid = Volume(np.zeros((144, 120, 56)), affine)
    image = warp.resample(scan, grid)
    return image.with_array(2000 - image.array), warp.carry(scan.with_array(liver), grid)


def errors_mm(found, known, points_mm):
    return np.linalg.norm(found.forward(points_mm) - known.forward(points_mm), axis=0)


@pytest.mark.parametrize("has_mask", [True, False])
def test_a_breath_is_undone_to_a_few_millimetres(abdomen, has_mask):
    known = breath(*abdomen, (4, -12, 25))
    image, liver = moved(*abdomen, known)
    found, points_mm = align(*abdomen, image, liver if has_mask else None), places_mm(*abdomen)
    assert found.fits
    assert np.percentile(errors_mm(found.warp, known, points_mm), 90) < 3
    assert np.percentile(errors_mm(Warp.shift(found.shift_mm), known, points_mm), 90) > 6


def test_backward_undoes_forward(abdomen):
    warp, points_mm = breath(*abdomen, (4, -12, 25)), 1.5 * places_mm(*abdomen)
    np.testing.assert_allclose(warp.backward(warp.forward(points_mm)), points_mm, atol=0.01)
    np.testing.assert_allclose(warp.reversed().forward(warp.forward(points_mm)), points_mm, atol=0.01)


def test_cropped_labels_are_carried_to_where_their_points_go(abdomen):
    scan, liver = abdomen
    warp, labels = breath(scan, liver, (4, -12, 25)), np.zeros(scan.shape, np.uint16)
    labels[90:98, 50:58, 30:34] = 300
    grid = moved(scan, liver, warp)[0]
    carried = warp.carry(crop(scan.with_array(labels), bounding_box(labels > 0)), grid)
    here, there = (
        transformed(g.affine, np.argwhere(a == 300).T) for g, a in ((scan, labels), (grid, carried))
    )
    np.testing.assert_allclose(there.mean(axis=1), warp.forward(here).mean(axis=1), atol=2)
    assert there.shape[1] * grid.voxel_ml == pytest.approx(here.shape[1] * scan.voxel_ml, rel=0.15)


def test_the_same_breath_hold_is_left_exactly_in_place(abdomen):
    scan, liver = abdomen
    found = align(scan, liver, scan.with_array(np.sqrt(scan.array)), liver)
    assert (found.fits, found.is_still) == (True, True)
    assert np.array_equal(found.warp.carry(scan.with_array(liver), scan), liver)


def test_only_between_visits_may_a_liver_lie_anywhere_and_have_been_cut(abdomen):
    scan, liver = abdomen
    remnant = liver & (np.indices(liver.shape)[0] < np.argwhere(liver)[:, 0].mean())
    affine = scan.affine.copy()
    affine[:3, 3] += (30, -200, 500)
    later = Volume(np.where(liver & ~remnant, 100, scan.array), affine)
    assert not align(scan, liver, later, remnant).fits
    found = align(scan, liver, later, remnant, between_visits=True)
    assert found.fits
    assert np.median(errors_mm(found.warp, Warp.shift((30, -200, 500)), places_mm(scan, remnant))) < 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, np.nan])
def test_a_blank_image_does_not_fit(abdomen, value):
    scan, liver = abdomen
    assert not align(scan, liver, scan.with_array(np.full(scan.shape, value))).fits


def test_a_patient_fits_and_another_in_the_same_place_does_not(data):
    def load(sequence, patient):
        scan, labels = (
            read_image(data / f"chaos-{sequence}/{p}/{patient}.nii.gz") for p in ("images", "labels")
        )
        return scan, labels.array == 1

    t2, own, (other, other_liver) = load("t2", "10"), load("t1", "10"), load("t1", "34")
    affine = other.affine.copy()
    affine[:3, 3] += places_mm(*t2).mean(axis=1) - places_mm(other, other_liver).mean(axis=1)
    aligner, other = Aligner(*t2), Volume(other.array, affine)
    assert not aligner.align(other, other_liver).fits
    assert not aligner.align(other).fits
    found = aligner.align(*own)
    carried = found.warp.carry(t2[0].with_array(t2[1]), own[0])
    assert found.fits
    assert 2 * (carried & own[1]).sum() / (carried.sum() + own[1].sum()) > 0.9
