"""The signs of what a mask leaves out, on answers that are made up from the phantom's liver."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from liverflow.checks.status import judge
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from liverflow.methods.network.inputs import NEIGHBOURS
from liverflow.methods.network.left_out import solid_doubts, strongest_mm
from liverflow.methods.network.passes import Pass
from liverflow.methods.network.slicing import Lattice, Slicer
from liverflow.segmentation.prediction import Prediction


class Scene:
    def __init__(self):
        self.scan, self.mask = synthetic_abdomen()
        self.slicer = Slicer(self.scan)
        self.lattice = Lattice.around(np.zeros(3), self.slicer.extent_mm, np.array([4.0, 2, 2]))
        self.affine = self.slicer.affine_of(self.lattice)
        positions_mm = [self.lattice.positions_mm(axis) for axis in range(3)]
        self.liver = self.slicer.voxels.read(self.slicer.view(self.mask).astype("f4"), positions_mm) > 0.5
        self.ras_mm = (
            np.moveaxis(np.indices(self.liver.shape), 0, -1) @ self.affine[:3, :3].T + self.affine[:3, 3]
        )

    def ball(self, centre_mm, radius_mm):
        return np.linalg.norm(self.ras_mm - centre_mm, axis=-1) < radius_mm

    def fine(self, liver, greys=None, **neighbours):
        answer = {
            name: np.where(neighbours.get(name, 0 * self.liver), 6.0, -6)[:, 2::4, 2::4]
            for name in NEIGHBOURS
        }
        logits = np.where(liver, 6.0, -6) if liver.dtype == bool else liver
        fine = Pass(self.lattice, None, {"liver": logits, **answer})
        vars(fine)["greys"] = np.where(self.liver if greys is None else greys, 100.0, 20)
        return fine

    def signs(self, *arguments, **neighbours):
        return solid_doubts(self.fine(*arguments, **neighbours), self.affine)


@pytest.fixture(scope="module")
def scene():
    return Scene()


def volume_ml(sign):
    return sign.array.sum() * sign.voxel_ml


def test_the_lattice_lies_where_the_scan_does(scene):
    centre_mm = scene.scan.affine[:3] @ [*np.argwhere(scene.mask).mean(axis=0), 1]
    assert scene.ras_mm[scene.liver].mean(axis=0) == pytest.approx(centre_mm, abs=1)


def test_a_mass_against_the_liver_is_found_unless_a_neighbour_explains_it(scene):
    centre_mm = scene.ras_mm[scene.liver].mean(axis=0) - [0, 0, 60]
    ball = scene.ball(centre_mm, 32) & ~scene.liver
    plain, mass, kidney = (
        volume_ml(scene.signs(scene.liver, **found)["tissue_left_out"])
        for found in ({}, {"mass": ball}, {"mass": ball, "kidney": ball})
    )
    assert mass - plain > 0.6 * ball.sum() * scene.lattice.voxel_ml
    assert kidney == pytest.approx(plain, abs=2)
    assert (
        np.linalg.norm(strongest_mm(scene.signs(scene.liver, mass=ball)["tissue_left_out"]) - centre_mm) < 32
    )


def test_a_lobe_is_missing_only_if_tissue_like_liver_lies_there(scene):
    right_mm = scene.ras_mm[..., 0]
    kept = scene.liver & (right_mm > np.quantile(right_mm[scene.liver], 0.3))
    missed, resected = (scene.signs(kept, greys)["part_missing"] for greys in (scene.liver, kept))
    assert volume_ml(missed) > 80
    assert volume_ml(resected) < 5
    assert strongest_mm(missed)[0] < right_mm[kept].min()


@pytest.mark.parametrize(
    ("sign", "unsure", "sure"), [("tissue_taken_in", 2.5, 6), ("part_missing", -4.5, -6)]
)
def test_a_dark_lobe_is_doubted_unless_the_network_is_very_sure(scene, sign, unsure, sure):
    right_mm = scene.ras_mm[..., 0]
    lobe = scene.liver & (right_mm < np.quantile(right_mm[scene.liver], 0.3))
    doubted_ml, trusted_ml = (
        volume_ml(
            scene.signs(np.where(lobe, logit, np.where(scene.liver, 6.0, -6)), scene.liver & ~lobe)[sign]
        )
        for logit in (unsure, sure)
    )
    assert doubted_ml > 80
    assert trusted_ml < 10


def test_an_unsure_part_counts_and_a_soft_edge_does_not(scene):
    ball = scene.ball(scene.ras_mm[scene.liver].mean(axis=0), 30) & scene.liver
    edge = scene.liver & ~np.roll(scene.liver, 2, axis=2)
    solid, thin = (
        volume_ml(scene.signs(np.where(part, 0.5, np.where(scene.liver, 6, -6)))["tissue_taken_in"])
        for part in (ball, edge)
    )
    assert solid > 25 > 10 > thin


def test_a_liver_in_two_pieces_keeps_both_but_no_speck(scene):
    right_mm = scene.ras_mm[..., 0]
    pieces = scene.liver & (np.abs(right_mm - np.quantile(right_mm[scene.liver], 0.2)) > 8)
    speck = scene.ball(scene.ras_mm[4, 20, 20], 8)
    assert np.array_equal(scene.fine(pieces | speck).organ, pieces)


def test_a_finding_has_its_place(scene):
    prediction = Prediction(scene.mask, {"tissue_left_out": 0.2}, places={"tissue_left_out": (1.0, 2.0, 3.0)})
    assessment = judge(scene.scan, prediction, {"tissue_left_out": 0.1})
    assert (assessment.status, assessment.findings[0].position_mm) == ("doubtful", (1, 2, 3))


@pytest.mark.parametrize(("drop_mm", "is_doubted"), [(0, False), (75, True)])
def test_a_large_mass_is_doubted_where_it_lies_outside_the_rest(scene, drop_mm, is_doubted):
    ball = scene.ball(scene.ras_mm[scene.liver].mean(axis=0) - [0, 0, drop_mm], 35)
    doubted_ml = volume_ml(scene.signs(scene.liver | ball, mass=ball)["mass_outside"])
    assert doubted_ml == pytest.approx(is_doubted * ball.sum() * scene.lattice.voxel_ml, rel=0.2)


def test_a_mask_that_is_nothing_but_a_mass_is_doubted(scene):
    ball = scene.ball(scene.ras_mm[scene.liver].mean(axis=0), 50)
    assert volume_ml(scene.signs(ball, mass=ball)["mass_outside"]) > 400


def test_a_finding_points_at_the_largest_part_and_not_at_a_strong_one_in_the_last_slice():
    sign = np.zeros((12, 40, 40), np.float32)
    sign[-1, 5:15, 5:15] = 1
    sign[3:8, 20:35, 20:35] = 0.6
    place_mm = strongest_mm(Volume(sign, np.diag([13, 4, 4, 1])))
    assert place_mm == pytest.approx((5 * 13, 27 * 4, 27 * 4), abs=14)


@pytest.mark.parametrize(
    ("is_mass", "at_surface", "logit", "is_doubted"),
    [
        (True, True, 2.0, True),
        (True, True, 3.0, False),
        (False, True, 3.5, True),
        (False, True, 5.0, False),
        (False, False, 3.5, False),
    ],
)
def test_a_large_part_at_the_surface_needs_a_very_sure_network(
    scene, monkeypatch, is_mass, at_surface, logit, is_doubted
):
    monkeypatch.setattr("liverflow.methods.network.left_out._LEAST_EMBRACED_SHARE", 0)  # the hull's own test
    right_mm = scene.ras_mm[..., 0]
    side = scene.liver & (right_mm > np.quantile(right_mm[scene.liver], 0.85))
    deepest = np.unravel_index(distance_transform_edt(scene.liver, (4, 2, 2)).argmax(), scene.liver.shape)
    part = side if at_surface else scene.ball(scene.ras_mm[deepest], 32)
    logits = np.where(part, logit, np.where(scene.liver, 6.0, -6))
    signs = scene.signs(logits, scene.liver & ~part, mass=part & is_mass)
    sign = signs["mass_outside" if is_mass else "tissue_taken_in"]
    is_over_half = volume_ml(sign) > part.sum() * scene.lattice.voxel_ml / 2
    assert is_over_half == is_doubted
