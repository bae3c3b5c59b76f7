"""The model that says which part of a liver is missing."""

import numpy as np
import pytest

from liverflow import Volume
from liverflow.methods.shapes.missing import find_missing
from liverflow.readers import read_image


def middle_mm(mask, affine):
    return affine[:3] @ [*np.argwhere(mask).mean(axis=0), 1]


@pytest.mark.parametrize("gone", [(5, 6, 7, 8), (2, 3), (6, 7)])
def test_a_resection_is_found_with_its_size_and_place(published, gone):
    removed = np.isin(published.array, gone)
    part = find_missing(published.with_array((published.array > 0) & ~removed)).parts[0]
    assert part.share_percent == pytest.approx(100 * removed.sum() / (published.array > 0).sum(), rel=0.6)
    assert np.linalg.norm(part.centre_mm - middle_mm(removed, published.affine)) < 30


def test_a_bite_is_found_in_thick_slices(data):
    labels = read_image(data / "chaos-t2/labels/02.nii.gz")
    liver = labels.array == 1
    places = np.argwhere(liver) @ labels.affine[:3, :3].T + labels.affine[:3, 3]
    bite = np.zeros_like(liver)
    bite[liver] = np.linalg.norm(places - places[places[:, 0].argmax()], axis=1) < 50
    missing = find_missing(labels.with_array(liver & ~bite))
    centre_mm = middle_mm(bite, labels.affine)
    assert np.linalg.norm(missing.parts[0].centre_mm - centre_mm) < 15
    voxel = np.rint(np.linalg.solve(missing.probability.affine, [*centre_mm, 1])[:3]).astype(int)
    assert missing.probability.array[tuple(voxel)] > 0.5


def test_whole_livers_lack_less_than_a_section(data):
    for path in sorted((data / "chaos-t2/labels").iterdir()):
        labels = read_image(path)
        assert all(
            part.share_percent < 8 for part in find_missing(labels.with_array(labels.array == 1)).parts
        )


@pytest.mark.parametrize("voxels", [0, 1])
def test_no_liver_lacks_nothing(voxels):
    mask = np.zeros((20, 20, 20), bool)
    mask[9, 9, 9] = voxels
    assert find_missing(Volume(mask, np.eye(4))).parts == ()
