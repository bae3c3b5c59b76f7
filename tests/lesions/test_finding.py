"""The finder and the one-click outline. Phantoms test their logic, and only real scans their accuracy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import liverflow
from liverflow.evaluation import dice
from liverflow.imaging.volume import Volume
from liverflow.methods.lesions.click import ElasticOutline, outline_at
from liverflow.methods.lesions.finder import shipped_finder
from liverflow.readers import read, read_image
from liverflow.segmentation.lesions import pieces_of
from liverflow.segmentation.regions import LabelMap
from tests.lesions.made import LIVER, SCAN, ball

LESION = ball((30, 25, 20), 6)


def whole(labels):
    return labels.on_grid(labels.cropped)


@pytest.mark.parametrize("contrast", [-35, 60])
def test_a_click_off_centre_outlines_a_lesion_on_a_slope_and_not_the_vessel_that_leaves_it(contrast):
    i, j, k = np.indices(SCAN.shape)
    vessel = (np.hypot(j - 25, k - 20) < 1.5) & (i > 30)
    noise = np.random.default_rng(0).normal(0, 6, SCAN.shape)
    scan = SCAN.with_array(LIVER * (80 + 1.5 * j + contrast * (LESION | vessel) + noise))
    outline, is_networks = outline_at(scan, LIVER, np.array([28, 26, 21]), None)
    assert dice(whole(outline), LESION) > 0.85 and not is_networks
    assert not whole(outline)[40:].any()


def test_a_click_on_nothing_at_all_still_gives_an_outline_there():
    outline, _ = outline_at(SCAN, LIVER, np.array([3, 3, 3]), None)
    assert whole(outline)[3, 3, 3] and not (whole(outline) & ~LIVER).any()


def test_a_drag_widens_and_narrows_an_outline_inside_the_liver():
    liver = LIVER & (np.indices(SCAN.shape)[0] < 38)
    elastic = ElasticOutline(LabelMap(LESION, SCAN.affine), liver)
    masks = [whole(elastic.after(steps)) for steps in (-99, -8, 0, 8, 99)]
    assert masks[0].any() and np.array_equal(masks[2], LESION) and not (masks[-1] & ~liver).any()
    assert all((a <= b).all() and a.sum() < b.sum() for a, b in pairwise(masks))


def test_a_blank_scan_has_no_candidate_and_nor_has_one_of_impossible_size():
    huge = Volume(100 * LIVER - 40 * LESION, np.diag([2000, 2000, 2000, 1]))
    for scan in (SCAN, huge):
        assert not shipped_finder().look(scan, LabelMap(LIVER, scan.affine)).sure.count(1)


@pytest.fixture(scope="module")
def real(data):
    labels = read_image(data / "lits-visits/labels/lits_006.nii.gz").array
    return read(data / "lits-visits/images/lits_006.nii.gz"), labels > 0, labels == 2


@pytest.mark.parametrize("form", ["as stored", "in Hounsfield units", "coronal", "tilted"])
def test_real_lesions_are_proposed(real, form):
    scan, liver, truth = real
    if form == "in Hounsfield units":
        scan = Volume(np.int16(scan.array / 255 * 200 - 40), scan.affine, is_ct=True)
    elif form == "coronal":
        scan = Volume(scan.array.transpose(0, 2, 1), scan.affine[:, [0, 2, 1, 3]])
        liver, truth = liver.transpose(0, 2, 1), truth.transpose(0, 2, 1)
    elif form == "tilted":
        turn = np.eye(4)
        turn[:3, :3] = Rotation.from_euler("x", 25, degrees=True).as_matrix()
        scan = Volume(scan.array, turn @ scan.affine)
    proposed = shipped_finder().look(scan, LabelMap(liver, scan.affine)).sure
    assert dice(whole(proposed), truth) > 0.7 and 4 <= len(pieces_of(proposed)) <= 8


def test_the_one_real_lesion_on_mri_is_the_only_candidate_and_names_its_licence(data, tmp_path):
    result = liverflow.segment(data / "dicom/siemens-vibe", structures="lesions")
    (lesion,) = result.lesions
    assert (lesion.standing, result.burden.count) == ("candidate", 0) and 18 < lesion.volume_ml < 32
    result.save(tmp_path, formats="nifti")
    accepted = liverflow.accept(tmp_path, by="A. Reader")
    assert (accepted.lesions[0].standing, accepted.lesions[0].tracking_uid) == (
        "candidate",
        lesion.tracking_uid,
    )
    assert "CC BY-NC-SA" in accepted.lesions[0].origin.model.licence
    assert (tmp_path / "lesions.nii.gz").exists()
