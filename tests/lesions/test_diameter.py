"""The longest axial diameter of shapes whose own is known."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from liverflow.imaging.grid import bounding_box
from liverflow.measurements.diameter import longest_axial_diameter

GRIDS = {
    "axial": ((0, 0, 0), (1.5, 1.5, 3)),
    "turned in its plane": ((0, 0, 30), (0.8, 0.8, 2.5)),
    "oblique": ((25, 15, 10), (1.5, 1.5, 1.5)),
    "oblique and thick": ((20, 0, 0), (1.5, 1.5, 3)),
    "coronal": ((90, 0, 0), (1.5, 1.5, 4)),
    "sagittal": ((0, 90, 0), (1.5, 1.5, 4)),
}


def measured(grid, is_inside, shift_mm=(0, 0, 0)):
    degrees, spacing_mm = GRIDS[grid]
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing_mm
    shape = (84 / np.array(spacing_mm)).astype(int)
    affine[:3, 3] = shift_mm - affine[:3, :3] @ (shape // 2)
    mask = is_inside(np.moveaxis(np.indices(shape), 0, 3) @ affine[:3, :3].T + affine[:3, 3])
    box = bounding_box(mask)
    return longest_axial_diameter(mask[box], box, affine)


@pytest.mark.parametrize("grid", GRIDS)
def test_an_ellipsoid_is_measured_within_a_pixel(grid):
    random = np.random.default_rng(0)
    for degrees in (0, 20, 45, 70, 90, 135):
        long_mm = random.uniform(9, 28)
        radii_mm = long_mm * np.array([1, 0.7, 1.3])  # longest from head to foot, which must not count
        turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
        found = measured(
            grid, lambda at, m=turn / radii_mm: np.linalg.norm(at @ m, axis=3) <= 1, random.uniform(-2, 2, 3)
        )
        assert found.length_mm == pytest.approx(2 * long_mm, abs=GRIDS[grid][1][0]), degrees
        first, second = np.array(found.ends_mm)
        assert np.linalg.norm(second - first) == pytest.approx(found.length_mm)
        assert first[2] == pytest.approx(second[2], abs=0.5)


def test_a_cone_is_measured_on_the_slice_of_its_base():
    def cone(at):
        return (np.hypot(at[..., 0], at[..., 1]) <= 20 - (at[..., 2] - 6)) & (at[..., 2] >= 6)

    found = measured("axial", cone)
    assert (found.slice, found.ends_mm[0][2]) == (14 + 2, 6)
    assert found.length_mm == pytest.approx(40, abs=1.5)
    assert measured("coronal", cone).slice is None


def test_one_voxel_is_a_pixel_wide():
    assert measured("axial", lambda at: np.linalg.norm(at, axis=3) < 0.1).length_mm == 1.5
