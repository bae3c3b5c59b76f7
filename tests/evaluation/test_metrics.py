from dataclasses import asdict

import numpy as np
import pytest
from scipy import ndimage

from liverflow.errors import InputError
from liverflow.evaluation import Scores, dice, score

SPACING = (1.0, 2.0, 5.0)
EMPTY = np.zeros((12, 10, 8), bool)


def box(*sides):
    mask = EMPTY.copy()
    mask[sides] = True
    return mask


CUBE = box(*np.s_[2:6, 2:6, 2:6])


def test_a_cube_with_one_more_layer():
    scores = score(box(*np.s_[2:6, 2:6, 2:7]), CUBE, SPACING)
    assert scores.dice == pytest.approx(2 * 64 / (80 + 64))
    assert scores.precision == pytest.approx(64 / 80)
    assert scores.accuracy == pytest.approx(1 - 16 / 960)
    assert scores.ravd_percent == pytest.approx(25)
    assert scores.mssd_mm == scores.hd95_mm == 5
    # 16 new border voxels are 5 mm away, 4 old ones 1 mm from the side wall; 68 and 56 border voxels in all.
    assert scores.assd_mm == pytest.approx((16 * 5 + 4 * 1) / (68 + 56))
    points = [100 * scores.dice, 0, 100 - 20 / 3 * scores.assd_mm, 100 - 5 / 3 * 5]
    assert scores.chaos_score == pytest.approx(np.mean(points))


def test_a_dice_under_0_8_earns_no_points():
    scores = score(box(*np.s_[3:7, 2:6, 2:6]), CUBE, SPACING)
    assert scores.dice == 0.75
    assert scores.chaos_score == pytest.approx(np.mean([0, 100, 100 - 20 / 3 * scores.assd_mm, 100 - 5 / 3]))


@pytest.mark.parametrize("seed", range(8))
def test_distances_agree_with_a_distance_transform_also_at_the_edge(seed):
    random = np.random.default_rng(seed)
    a, b = (ndimage.gaussian_filter(random.normal(size=(20, 16, 9)), 2) > 0 for _ in range(2))
    a[: seed + 1] = b[: seed + 1] = False
    borders = [mask & ~ndimage.binary_erosion(mask, border_value=1) for mask in (a, b)]
    distances = np.concatenate(
        [ndimage.distance_transform_edt(~to, SPACING)[start] for start, to in (borders, borders[::-1])]
    )
    scores = score(a, b, SPACING)
    expected = [distances.mean(), distances.max(), np.percentile(distances, 95)]
    assert [scores.assd_mm, scores.mssd_mm, scores.hd95_mm] == pytest.approx(expected)


def test_distances_follow_a_sheared_grid():
    edges_mm = [[1, 0, 3], [0, 1, 0], [0, 0, 4]]
    assert score(box(1, 1, 1), box(4, 1, 0), edges_mm).mssd_mm == pytest.approx(4)


@pytest.mark.parametrize("mask", [EMPTY, CUBE, ~EMPTY], ids=["empty", "cube", "full"])
def test_equal_masks_agree_perfectly(mask):
    assert score(mask, mask, SPACING) == Scores(1, 1, 1, 0, 0, 0, 0, 100)
    assert dice(mask, mask) == 1


@pytest.mark.parametrize(("prediction", "reference", "ravd"), [(EMPTY, CUBE, 100), (CUBE, EMPTY, None)])
def test_one_empty_mask_scores_nothing_and_has_no_distances(prediction, reference, ravd):
    expected = Scores(0, 0, 1 - 64 / 960, ravd, None, None, None, 0)
    assert asdict(score(prediction, reference, SPACING)) == pytest.approx(asdict(expected))


def test_a_mask_that_fills_the_image_has_no_surface():
    assert score(~EMPTY, CUBE, SPACING).assd_mm is None


def test_any_nonzero_value_counts_and_shapes_must_agree():
    assert dice(CUBE * 2, CUBE * 1) == 1
    with pytest.raises(InputError, match="shapes"):
        dice(CUBE, CUBE[..., :1])
