"""The wall, and the ways in which the cues spread through an image."""

import numpy as np
import pytest
from scipy import ndimage

from liverflow.imaging.volume import Volume
from liverflow.methods.waterflow.spreading import blurred, easiest_paths, openness, spread_to_edges
from liverflow.methods.waterflow.wall import find_wall

SPACING_MM = np.array([2.5, 2.5, 8])


def trunk(fat_mm, fat, muscle, organs):
    """A round trunk whose cavity has a radius of 110 mm, and each voxel's distance from its axis."""
    x, y, _ = np.indices((160, 160, 7))
    radius_mm = 2.5 * np.hypot(x - 80, y - 76)
    layers = np.array([organs, muscle, fat, 0.0])[np.digitize(radius_mm, [110, 122, 122 + fat_mm])]
    noisy = np.abs(layers + np.random.default_rng(0).normal(0, 2, layers.shape))
    return Volume(noisy.astype(np.float32), np.diag([*SPACING_MM, 1])), radius_mm


@pytest.mark.parametrize("fat_mm", [12, 50])
@pytest.mark.parametrize(
    "greys", [(200, 60, 100), (100, 65, 100), (25, 60, 100)], ids=["bright fat", "fat as liver", "dark fat"]
)
def test_the_wall_is_found_whatever_the_fats_thickness_and_grey_level(fat_mm, greys):
    image, radius_mm = trunk(fat_mm, *greys)
    wall = find_wall(image)
    assert np.abs(wall.below_muscle_mm - (110 - radius_mm))[radius_mm > 50].max() < 10
    assert wall.inside[radius_mm < 100].min() == 1
    assert wall.inside[radius_mm > 135].max() < 0.15


def test_a_blank_image_has_no_wall():
    assert find_wall(Volume(np.ones((9, 9, 3), np.float32), np.diag([*SPACING_MM, 1]))).inside.min() == 1


def test_the_blur_is_scipys_away_from_the_sides():
    values = np.random.default_rng(0).random((30, 30, 12), np.float32)
    expected = ndimage.gaussian_filter(values, np.array([5, 5, 8]) / SPACING_MM)
    inner = np.s_[8:-8, 8:-8, 4:-4]
    assert blurred(values, (5, 5, 8), SPACING_MM)[inner] == pytest.approx(expected[inner], abs=0.003)


def test_a_value_spreads_through_even_tissue_and_stops_at_an_edge():
    guide, values = np.zeros((2, 20, 20, 1), np.float32)
    guide[10:], values[5:10] = 8, 1
    spread = spread_to_edges(values, openness(guide, SPACING_MM))
    assert spread[:5].min() > 0.15
    assert spread[10:].max() < 0.01


def test_the_easiest_way_leads_through_a_gap_in_a_ridge():
    heights, start = np.zeros((9, 9, 1), np.float32), np.zeros((9, 9, 1), bool)
    heights[4], heights[4, 7], start[0, 0] = 0.9, 0.25, True
    passes, tolls = easiest_paths(start, heights, heights, 3)
    assert (passes[2, 8, 0], passes[8, 0, 0], tolls[8, 0, 0]) == (0, 0.25, 0.25)
