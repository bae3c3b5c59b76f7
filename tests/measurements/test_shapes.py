"""Measurements against shapes whose figures are known exactly."""

import json
import subprocess
import sys
from dataclasses import asdict

import nibabel
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from scipy.special import elliprg

from liverflow.imaging.volume import Volume
from liverflow.measurements.figures import take_measurements
from liverflow.measurements.standard import BodySize
from liverflow.measurements.surface import surface_mesh

RADII_MM = np.array([90.0, 60.0, 75.0])
CENTRE_MM = np.array([11.3, -20.7, 5.4])
GRIDS = {
    "isotropic": ((2, 2, 2), (0, 0, 0)),
    "thick axial": ((1.25, 1.25, 7.7), (0, 0, 0)),
    "mirrored": ((-1.6, 1.6, 5.5), (0, 0, 0)),
    "coronal": ((1.5, 2, 6), (90, 0, 0)),
    "oblique": ((1.5, 2.5, 4), (15, -25, 40)),
}


def ellipsoid(spacing_mm, degrees):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing_mm
    shape = np.ceil(200 / np.abs(spacing_mm)).astype(int)
    affine[:3, 3] = CENTRE_MM - affine[:3, :3] @ (shape / 2 - 0.3)
    points = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    return (((points - CENTRE_MM) / RADII_MM) ** 2).sum(axis=-1) <= 1, affine


def measured(mask, affine, **options):
    return take_measurements(Volume(mask.astype(np.int16), affine), mask, **{"whole": True, **options})


@pytest.mark.parametrize("grid", GRIDS)
def test_an_ellipsoid_has_its_volume_span_and_area(grid):
    mask, affine = ellipsoid(*GRIDS[grid])
    found = measured(mask, affine)
    area_cm2 = 4 * np.pi * RADII_MM.prod() * elliprg(*RADII_MM**-2) / 100
    assert found.imaged_volume_ml == pytest.approx(4 / 3 * np.pi * RADII_MM.prod() / 1000, rel=0.005)
    assert found.surface_area_cm2 == pytest.approx(area_cm2, rel=0.015)
    assert found.craniocaudal_span_mm == pytest.approx(2 * RADII_MM[2], abs=np.abs(affine[2, :3]).max())


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (1, 1.25, 8)])
def test_a_box_at_the_edge_of_the_image_is_closed(spacing_mm):
    mask = np.ones(np.divide((120, 100, 80), spacing_mm).astype(int), bool)
    found = measured(mask, np.diag([*spacing_mm, 1]))
    assert (found.imaged_volume_ml, found.craniocaudal_span_mm) == pytest.approx((960, 80))
    assert found.surface_area_cm2 == pytest.approx(592, rel=0.1)  # sharp edges count as rounded


@pytest.mark.parametrize("grid", GRIDS)
def test_the_mesh_is_closed_outward_and_in_place(grid):
    mask, affine = ellipsoid(*GRIDS[grid])
    mesh = trimesh.Trimesh(*surface_mesh(mask, affine))
    found = measured(mask, affine)
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume / 1000 == pytest.approx(found.imaged_volume_ml, rel=0.005)
    assert mesh.area / 100 == pytest.approx(found.surface_area_cm2, rel=0.04)
    assert mesh.center_mass == pytest.approx(CENTRE_MM, abs=0.3)


def test_the_mesh_of_fine_voxels_is_no_larger_and_as_true():
    sizes = []
    for pixel_mm in (0.8, 1.6):
        affine = np.diag([pixel_mm, pixel_mm, 3, 1])
        places_mm = np.moveaxis(np.indices(np.divide((90, 90, 60), affine.diagonal()[:3]).astype(int)), 0, 3)
        mask = np.linalg.norm((places_mm * affine.diagonal()[:3] - (45, 45, 30)) / (40, 35, 25), axis=3) <= 1
        mesh = trimesh.Trimesh(*surface_mesh(mask, affine))
        assert mesh.is_watertight and mesh.center_mass == pytest.approx((45, 45, 30), abs=0.2)
        assert mesh.volume == pytest.approx(mask.sum() * np.linalg.det(affine), rel=0.005)
        sizes.append(len(mesh.faces))
    assert sizes[0] < 1.1 * sizes[1]


@pytest.mark.parametrize("seed", range(6))
def test_the_mesh_of_specks_is_closed_and_keeps_their_volume(seed):
    mask = np.random.default_rng(seed).random((seed + 1, seed + 2, 5)) < 0.4
    mesh = trimesh.Trimesh(*surface_mesh(mask, np.diag([1, -1.5, 4, 1])))
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(6 * mask.sum(), rel=0.02)


def test_the_axis_order_changes_no_figure():
    mask, affine = ellipsoid(*GRIDS["oblique"])
    turned = nibabel.Nifti1Image(mask.view(np.uint8), affine).as_reoriented(
        np.array([[2, -1], [0, 1], [1, -1]])
    )
    one, other = measured(mask, affine), measured(np.asarray(turned.dataobj, bool), turned.affine)
    assert (other.surface_area_cm2, other.craniocaudal_span_mm) == pytest.approx(
        (one.surface_area_cm2, one.craniocaudal_span_mm)
    )


def test_the_coarse_mesh_is_smaller_and_in_the_same_place():
    mask, affine = ellipsoid(*GRIDS["thick axial"])
    mesh = trimesh.Trimesh(*surface_mesh(mask, affine, step_mm=4))
    assert len(mesh.faces) < len(surface_mesh(mask, affine)[1]) / 2
    assert mesh.volume > 0
    assert mesh.bounds == pytest.approx(np.array([CENTRE_MM - RADII_MM, CENTRE_MM + RADII_MM]), abs=3)


def test_signal_statistics_come_from_inside_the_mask():
    voxels = np.random.default_rng(0).integers(-30000, 30000, (9, 8, 7)).astype(np.int16)
    mask = voxels % 3 == 0
    inside = voxels[mask].astype(float)
    signal = take_measurements(Volume(voxels, np.eye(4)), mask, whole=True).signal
    expected = [inside.mean(), inside.std(), *np.percentile(inside, [50, 5, 95]), 0]
    assert list(asdict(signal).values()) == pytest.approx(expected)


def test_no_whole_liver_figure_comes_from_a_part():
    found = measured(np.ones((10, 10, 10), bool), np.eye(4), whole=False, body=BodySize(170, 70))
    given = {name for name, value in json.loads(json.dumps(asdict(found))).items() if value}
    assert given == {"imaged_volume_ml", "signal"}


def test_measuring_imports_no_heavy_library():
    code = """
import sys, numpy
from liverflow.measurements.figures import take_measurements
from liverflow.imaging.volume import Volume
mask = numpy.ones((9, 9, 9), bool)
take_measurements(Volume(mask + 0.0, numpy.eye(4)), mask, whole=True)
print(*{"scipy", "skimage"} & set(sys.modules), end="")
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""
