import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skimage.feature import graycomatrix, graycoprops

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.methods.waterflow.alignment import matching_affine, moments
from liverflow.methods.waterflow.atlas import BIN_WIDTH, BINS, LIVER_GREY, MAP_POINTS_MM, POINT_NUMBERS
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.candidates import candidate_segments, flooded, number_regions
from liverflow.methods.waterflow.features import FEATURES, segment_features
from liverflow.methods.waterflow.linking import select_liver
from liverflow.methods.waterflow.model import Model
from liverflow.methods.waterflow.rainfall import stopping_of_rainfall
from liverflow.methods.waterflow.resampling import to_scan_grid, to_working_grid
from liverflow.methods.waterflow.settings import PAPER, SHIPPED
from liverflow.methods.waterflow.shading import even_shading, level_at, refit_shading
from liverflow.methods.waterflow.transfer import transfer
from liverflow.methods.waterflow.vessels import remove_vessels
from liverflow.modelfile import ModelFile, shipped_model_path


@pytest.fixture(scope="module")
def atlas():
    return Model.from_file(ModelFile.load(shipped_model_path("waterflow"))).contrasts[0].atlas


def circle(radius, centre=(20, 20)):
    x, y = np.indices((41, 41))
    return (np.hypot(x - centre[0], y - centre[1]) <= radius)[..., None]


@pytest.mark.parametrize("rule", ["median", "min", "max"])
def test_vessel_rules_combine_three_slices(rule):
    image = np.random.default_rng(0).random((4, 4, 3))
    assert np.array_equal(remove_vessels(image, rule)[..., 1], getattr(np, rule)(image, axis=2))


def test_the_cap_removes_a_bright_vessel_and_keeps_a_dark_gap():
    image = np.array([[[5.0, 9, 5], [5, 1, 5]]])
    assert remove_vessels(image, "cap")[0, :, 1].tolist() == [5, 1]


@pytest.mark.parametrize("rule", ["global", "local"])
def test_the_transfer_function_darkens_only_the_livers_grey_level(atlas, rule):
    grey = Volume(np.array([[[5, LIVER_GREY, 220]]], np.float32), np.eye(4))
    air, liver, fluid = transfer(grey, atlas, np.eye(4), rule).ravel()
    assert liver < 80
    assert min(air, fluid) > 200


def test_the_papers_rain_follows_the_map_and_the_grey_level(atlas):
    likeliest = BIN_WIDTH * (atlas.liver_greys.argmax() + 0.5)
    grey, liver_map = np.array([likeliest, likeliest, likeliest, 250]), np.array([1, 0.4, 0, 1])
    assert stopping_of_rainfall(grey, liver_map, atlas, PAPER).tolist() == [75, 30, 0, 0]


def test_one_threshold_for_the_scan_leaves_a_damp_slice_dry():
    water = np.concatenate([200 * circle(12), 3 * circle(12)], axis=2)
    liver_map = np.ones(water.shape)
    assert flooded(water, liver_map, SHIPPED).any(axis=(0, 1)).tolist() == [True, False]
    assert flooded(water, liver_map, PAPER).any(axis=(0, 1)).tolist() == [True, True]


def test_the_opening_cuts_a_channel_between_two_lakes():
    wet = circle(6, (10, 20)) | circle(6, (30, 20))
    wet[10:30, 20] = True
    assert [candidate_segments(wet, settings).max() for settings in (SHIPPED, PAPER)] == [2, 1]


def test_features_agree_with_scikit_image_and_ignore_pixels_outside_the_segment():
    random = np.random.default_rng(0)
    grey, water = random.uniform(40, 90, (2, 20, 20, 1))
    segments = np.ones(grey.shape, int)
    segments[2:14, 5:11] = 2
    patch = (grey[2:14, 5:11, 0] / BIN_WIDTH).astype(int)
    matrix = graycomatrix(patch, [1], [0, np.pi / 2], BINS, symmetric=True, normed=True)
    matrix = matrix.mean(axis=3, keepdims=True)
    distance = np.abs(np.subtract.outer(np.arange(BINS), np.arange(BINS)))
    assert dict(zip(FEATURES, segment_features(segments, grey, water, 2.0)[1], strict=True)) == pytest.approx(
        {
            "contrast": graycoprops(matrix, "contrast").item(),
            "energy": graycoprops(matrix, "ASM").item(),
            "homogeneity": (matrix[..., 0, 0] / (1 + distance)).sum(),
            "correlation": graycoprops(matrix, "correlation").item(),
            "entropy": graycoprops(matrix, "entropy").item() / np.log(2),
            "mean_grey": grey[segments == 2].mean(),
            "mean_water": water[segments == 2].mean(),
            "area_mm2": 12 * 6 * 4,
        }
    )


@pytest.mark.parametrize("count", [0, 1])
def test_features_of_no_segment_or_one_pixel_are_finite(count):
    segments = np.zeros((3, 3, 1), int)
    segments[1, 1] = count
    features = segment_features(segments, segments * 80.0, segments, 2.5)
    assert features.shape == (count, 8)
    assert np.isfinite(features).all()


def test_linking_adds_the_dome_and_drops_an_island():
    body, island, dome = circle(10, (12, 12)), circle(4, (33, 33)), circle(4, (12, 12))
    segments = number_regions(np.concatenate([body | island, dome], axis=2))
    probability = np.zeros(3)
    probability[segments[(12, 33, 12), (12, 33, 12), (0, 0, 1)] - 1] = 0.99, 0.8, 0.2
    assert np.array_equal(select_liver(segments, probability, SHIPPED), np.concatenate([body, dome], axis=2))
    assert np.array_equal(select_liver(segments, probability, PAPER)[..., :1], body | island)


def test_the_boundary_fills_holes_and_notches_and_keeps_a_liver_at_the_edge():
    whole = circle(16, (10, 20))
    liver = whole & ~circle(5, (10, 20))
    liver[20:, 20] = False
    outline = smooth_boundary(liver, SHIPPED) > 0.5
    assert outline[0, 20] and outline[10, 20] and outline[22, 20]
    assert (outline ^ whole).sum() < 0.03 * whole.sum()


def test_shading_is_recovered_despite_bright_vessels():
    liver = (np.linalg.norm(MAP_POINTS_MM, axis=1) < 80).astype(float)
    truth = 300 * np.exp(MAP_POINTS_MM @ (0.002, -0.001, 0.001))
    samples = truth * np.where(np.random.default_rng(0).random(len(truth)) < 0.15, 2.5, 1)
    shading, points = even_shading(330), POINT_NUMBERS.ravel()
    for _ in range(4):
        shading = refit_shading(samples, liver, shading, points)
    assert np.abs(level_at(shading, points) / truth - 1)[liver > 0].max() < 0.02


def test_matching_moments_recovers_a_stretch():
    points = np.random.default_rng(0).normal(size=(500, 3)) * (40, 30, 50)
    affine = np.array([[1.2, 0.1, 0, 7], [0.1, 0.9, 0, -3], [0, 0, 1.1, 20], [0, 0, 0, 1]])
    before, after = (moments(np.ones(500), p) for p in (points, points @ affine[:3, :3].T + affine[:3, 3]))
    assert matching_affine(before, after) == pytest.approx(affine, abs=0.005)


@pytest.mark.parametrize("degrees", [0, 6, 30])
@pytest.mark.parametrize("spacing_mm", [(1.1, 1.1, 1.5), (3.2, 2.0, 5.0)])
def test_a_ball_survives_the_way_to_the_working_grid_and_back(spacing_mm, degrees):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("x", degrees, degrees=True).as_matrix() * spacing_mm
    shape = np.round(110 / np.array(spacing_mm)).astype(int)
    radius_mm = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing_mm - (50, 55, 60), axis=-1)
    scan = Volume(200 - radius_mm, affine)
    mask, ball = to_scan_grid(to_working_grid(scan, 2.5), 160, scan), radius_mm < 40
    assert (mask ^ ball).sum() < 0.03 * ball.sum()


def test_a_field_larger_than_any_body_is_refused():
    with pytest.raises(InputError, match="check the voxel spacing"):
        to_working_grid(Volume(np.ones((9, 9, 9)), np.diag([1000, 1000, 1000, 1])), 2.5)
