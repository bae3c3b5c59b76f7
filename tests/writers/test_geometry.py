"""A shape stays where it is in the patient, from any input format to any output format."""

from dataclasses import replace
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK
import trimesh
from scipy.spatial.transform import Rotation

from liverflow.imaging.volume import Volume
from liverflow.readers import read
from testbed.dicom_builder import write_enhanced, write_series
from tests.results import save
from tests.writers import readback
from tests.writers.shapes import AXIAL, OBLIQUE, awkward, lopsided, placed, plain_scan, segmented, voxels

ORIENTATIONS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


def write_nifti(path, array, affine):
    nibabel.save(nibabel.Nifti1Image(array, affine), path)


def write_with_itk(path, array, affine):
    lps = readback.TO_LPS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image = SimpleITK.GetImageFromArray(array.T)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    SimpleITK.WriteImage(image, str(path))


INPUTS = {
    "scan.nii.gz": write_nifti,
    "scan.nrrd": write_with_itk,
    "scan.mha": write_with_itk,
    "classic": write_series,
    "enhanced.dcm": write_enhanced,
}


def closed_mesh(path, volume):
    mesh = trimesh.load(path)
    assert mesh.is_watertight
    assert mesh.is_winding_consistent
    assert mesh.volume / 1000 == pytest.approx(volume.array.sum() * volume.voxel_ml, rel=0.02)
    return mesh


def assert_closed_around(path, volume):
    mesh = closed_mesh(path, volume)
    centre = nibabel.affines.apply_affine(
        readback.TO_LPS @ volume.affine, np.argwhere(volume.array).mean(axis=0)
    )
    # The mesh is smoothed over half the longest side of a voxel.
    assert np.linalg.norm(mesh.center_mass - centre) < volume.spacing_mm.max() / 4


@pytest.mark.parametrize("name", INPUTS)
def test_any_axis_order_flip_tilt_and_spacing(tmp_path, name):
    random = np.random.default_rng(list(INPUTS).index(name))
    for number, (order, signs) in enumerate(ORIENTATIONS):
        tilt = Rotation.from_rotvec(random.uniform(-0.6, 0.6, 3) * random.integers(2)).as_matrix()
        axes = tilt @ np.eye(3)[:, order] * signs * random.uniform([0.6, 0.6, 1], [2.5, 2.5, 8])
        truth = Volume(
            lopsided(random.integers([10, 10, 6], [16, 16, 8])), placed(axes, random.uniform(-200, 200, 3))
        )
        out = tmp_path / str(number)
        out.mkdir()
        INPUTS[name](out / name, voxels(truth.array), truth.affine)

        scan = read(out / name)
        dicom = ["seg", "rtstruct"] if scan.source.dicom_frames else []
        save(segmented(scan, scan.array > 150), out, formats=["nifti", "stl", *dicom])

        assert np.array_equal(readback.nifti_mask(out / "liver.nii.gz", truth), truth.array)
        assert np.array_equal(readback.itk_mask(out / "liver.nii.gz", truth), truth.array)
        assert_closed_around(out / "liver.stl", truth)
        if dicom:
            assert np.array_equal(readback.seg_mask(out / "liver.seg.dcm", truth), truth.array)
            filled = np.argwhere(readback.rtstruct_mask(out / "liver.rtstruct.dcm", scan))
            points = nibabel.affines.apply_affine(readback.TO_LPS @ scan.affine, filled)
            assert np.array_equal(readback.mask_of(points, truth), truth.array)


@pytest.mark.parametrize("shear", [0, 0.001, 0.3])
def test_the_mask_has_the_exact_shape_and_affine_of_a_nifti(tmp_path, shear):
    affine = OBLIQUE @ placed([[1, 0, shear], [0, 1, 0], [0, 0, 1]], (0, 0, 0))
    write_nifti(tmp_path / "scan.nii", voxels(awkward()), affine)
    save(segmented(read(tmp_path / "scan.nii"), awkward()), tmp_path, formats=["nifti"])
    mask = nibabel.load(tmp_path / "liver.nii.gz")
    assert np.array_equal(mask.affine, nibabel.load(tmp_path / "scan.nii").affine)
    assert mask.get_data_dtype() == np.uint8
    assert np.array_equal(mask.dataobj, awkward())


@pytest.mark.parametrize("mask", [np.ones((23, 19, 9), bool), awkward()], ids=["all", "awkward"])
@pytest.mark.parametrize("affine", [AXIAL, OBLIQUE @ np.diag([-1, 1, 1, 1])], ids=["plain", "mirrored"])
def test_a_mesh_that_touches_the_edge_is_closed_and_faces_outward(tmp_path, mask, affine):
    save(segmented(plain_scan(affine), mask), tmp_path, formats=["stl"])
    volume = Volume(mask, affine)
    indices = readback.indices_of(closed_mesh(tmp_path / "liver.stl", volume).vertices, volume)
    extent = [np.argwhere(mask).min(axis=0) - 0.5, np.argwhere(mask).max(axis=0) + 0.5]
    np.testing.assert_allclose([indices.min(axis=0), indices.max(axis=0)], extent, atol=0.5)


def test_the_mesh_of_a_real_liver(tmp_path, data):
    scan = read(data / "chaos-t2" / "images" / "01.nii.gz")
    mask = np.asarray(nibabel.load(data / "chaos-t2" / "labels" / "01.nii.gz").dataobj) == 1
    save(segmented(scan, mask), tmp_path, formats=["stl"])
    assert_closed_around(tmp_path / "liver.stl", scan.with_array(mask))


def test_a_map_keeps_its_values(tmp_path):
    values = np.where(lopsided(), np.float32(-12.5), np.nan)
    result = replace(segmented(plain_scan()), fat_fraction_map=Volume(values, OBLIQUE))
    save(result, tmp_path, formats=[])
    image = nibabel.load(tmp_path / "fat_fraction.nii.gz")
    np.testing.assert_array_equal(image.dataobj, values)
    np.testing.assert_allclose(image.affine, OBLIQUE, atol=1e-5)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("qform_code", "sform_code", "unit"), [(1, 0, "mm"), (0, 2, "meter"), (1, 4, "unknown")]
)
def test_the_mask_keeps_the_forms_and_units_of_a_nifti(
    tmp_path, kind, byte_order, qform_code, sform_code, unit
):
    scale = np.diag([0.001, 0.001, 0.001, 1]) if unit == "meter" else np.eye(4)
    image = kind(voxels(lopsided()), None, kind.header_class(endianness=byte_order))
    image.set_qform(scale @ AXIAL, qform_code)
    image.set_sform(scale @ OBLIQUE, sform_code)
    image.header.set_xyzt_units(unit)
    image.header["descrip"] = "Doe^Jane"
    nibabel.save(image, tmp_path / "scan.nii")
    save(segmented(read(tmp_path / "scan.nii")), tmp_path, formats=["nifti"])
    scan, mask = nibabel.load(tmp_path / "scan.nii"), nibabel.load(tmp_path / "liver.nii.gz")
    assert np.array_equal(mask.affine, scan.affine)
    assert np.array_equal(mask.get_qform(), scan.get_qform())
    assert np.array_equal(mask.dataobj, lopsided())
    for name in ("qform_code", "sform_code", "xyzt_units"):
        assert mask.header[name] == scan.header[name]
    assert mask.header["descrip"] == b""


def test_a_volume_moved_after_reading_is_written_where_it_now_is(tmp_path):
    write_nifti(tmp_path / "scan.nii", voxels(lopsided()), AXIAL)
    save(segmented(replace(read(tmp_path / "scan.nii"), affine=OBLIQUE)), tmp_path, formats=["nifti"])
    np.testing.assert_allclose(nibabel.load(tmp_path / "liver.nii.gz").affine, OBLIQUE, atol=1e-5)


def test_the_qform_agrees_with_the_sform_in_every_orientation(tmp_path):
    for number, ((order, signs), grid) in enumerate(product(ORIENTATIONS, (AXIAL, OBLIQUE))):
        affine, out = placed(grid[:3, order] * signs), tmp_path / str(number)
        save(segmented(plain_scan(affine)), out, formats=["nifti"])
        qform, code = nibabel.load(out / "liver.nii.gz").get_qform(coded=True)
        assert code == 1
        np.testing.assert_allclose(qform, affine, atol=2e-3)
