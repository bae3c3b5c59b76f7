"""One contract, run against every way in."""

import os
import subprocess
import sys
from itertools import permutations, product

import nibabel
import numpy as np
import pytest

from liverflow import InputError, Volume
from liverflow.readers import image_stem, is_image_file, list_stacks, read, read_image
from tests.readers.scans import (
    AXIAL,
    STORES,
    assert_same_in_space,
    body,
    numbered,
    refusal,
    tilted,
    write_nifti,
)

FILE_STORES = [name for name in STORES if name not in ("nibabel", "SimpleITK")]
ORIENTATIONS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


@pytest.mark.parametrize("store", STORES)
def test_any_axis_order_flip_tilt_and_spacing_stays_in_place(store, tmp_path):
    random = np.random.default_rng(1)
    for index, (axes, flips) in enumerate(ORIENTATIONS):
        angles = random.uniform(-0.7, 0.7, 3) * (index % 3 > 0)
        affine = tilted(np.diag([*random.uniform(0.5, 8, 3), 1]), angles)
        affine[:3, 3] = random.uniform(-300, 300, 3)
        upright = nibabel.Nifti1Image(numbered((4, 3, 2)), affine)
        stored = upright.as_reoriented(np.column_stack([axes, flips]))
        (folder := tmp_path / str(index)).mkdir()
        volume = read(STORES[store](folder, np.asarray(stored.dataobj), stored.affine))
        assert volume.shape == stored.shape
        assert_same_in_space(volume, numbered((4, 3, 2)), affine)


@pytest.mark.parametrize("store", STORES)
def test_a_listed_stack_describes_the_volume_that_it_loads(store, tmp_path):
    (stack,) = list_stacks(STORES[store](tmp_path, numbered(), AXIAL))
    assert (stack.shape, stack.plane, stack.refusal) == (stack.load().shape, "axial", None)
    assert stack.spacing_mm == pytest.approx((1.5, 2, 5))


@pytest.mark.parametrize("store", STORES)
def test_one_axial_slice_is_read(store, tmp_path):
    assert read(STORES[store](tmp_path, numbered((8, 8, 1)), AXIAL)).is_slice


@pytest.mark.parametrize("store", STORES)
def test_one_coronal_slice_is_refused(store, tmp_path):
    coronal = AXIAL[[0, 2, 1, 3]] * [1, 1, -1, 1]
    assert "not axial" in refusal(STORES[store](tmp_path, numbered((8, 8, 1)), coronal))


@pytest.mark.parametrize("store", STORES)
def test_hounsfield_values_are_ct(store, tmp_path):
    ct = (body(organs=1050, wall=900) - 1000).astype(np.int16)
    assert read(STORES[store](tmp_path, ct, AXIAL)).is_ct


@pytest.mark.parametrize("store", FILE_STORES)
def test_spaces_dots_and_other_scripts_in_the_path(store, tmp_path):
    (folder := tmp_path / "печень v1.2 肝臓").mkdir()
    path = STORES[store](folder, numbered(), AXIAL)
    assert read(str(path)).source.path == path


@pytest.mark.parametrize("store", [name for name in FILE_STORES if name not in ("classic", "nhdr", "mhd")])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.97])
def test_a_file_cut_short_is_refused_by_name(store, kept, tmp_path):
    path = STORES[store](tmp_path, numbered(), AXIAL)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    message = refusal(path)
    assert str(path) in message
    assert ("empty" in message) == (kept == 0)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.dcm", "a.zip", "a"])
def test_wrong_content_and_a_missing_path_are_told_apart(name, tmp_path):
    assert refusal(tmp_path / name) == f"{tmp_path / name}: cannot be read: No such file or directory"
    (tmp_path / name).write_text("Dear colleague,\n" * 100)
    assert refusal(tmp_path / name).startswith(f"{tmp_path / name}: is ")


def test_an_empty_folder_and_a_pipe_are_refused(tmp_path):
    assert "holds no DICOM" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe.nii")
    assert "neither a file nor a folder" in refusal(tmp_path / "pipe.nii")
    assert "holds no DICOM" in refusal(tmp_path)


def test_a_bare_array_is_refused_because_it_has_no_geometry():
    assert "Volume(array, affine)" in refusal(numbered())


def test_a_volume_is_checked_and_passed_on_unchanged():
    volume = Volume(body(), AXIAL)
    assert read(volume) is volume
    assert "singular" in refusal(Volume(body(), np.diag([1, 1, 0, 1])))
    assert "dimensions" in refusal(Volume(body()[0], AXIAL))
    assert "single volume" in refusal(volume, series="2")


@pytest.mark.parametrize("offset", [-1024, -1000, -200])
def test_mri_with_a_negative_offset_is_not_taken_for_ct(offset):
    shading = np.linspace(0.3, 1.2, 40)[:, None, None]
    assert not read(Volume(body(organs=700, wall=1100) * shading + offset, AXIAL)).is_ct


def test_real_mri_with_an_offset_is_not_taken_for_ct(data):
    for path in [
        data / "other/mr-slab.nii.gz",
        data / "other/mr-brain.nii.gz",
        data / "chaos-t2/images/01.nii.gz",
    ]:
        scan = read(path)
        for top in (500, 1300, 2000, 4095):
            shifted = scan.with_array(scan.array * np.float32(top / scan.array.max()) - 1024)
            assert read(shifted) is shifted


def test_read_image_takes_ct_and_single_slices_but_not_several_volumes(tmp_path):
    ct = body(organs=1050, wall=900)[:, :, :1] - 1000
    np.testing.assert_array_equal(read_image(write_nifti(tmp_path / "ct.nii", ct)).array, ct)
    with pytest.raises(InputError, match="holds 2 volumes"):
        read_image(write_nifti(tmp_path / "two.nii", numbered((4, 4, 4, 2))))


def test_image_names():
    names = ["a.b.NII.GZ", "a.b.nii", "a.b.nrrd", "a.b.mha", "a.b.gz", "a.b"]
    assert [is_image_file(name) for name in names] == [True] * 4 + [False] * 2
    assert [image_stem(name) for name in names] == ["a.b"] * 4 + ["a.b.gz", "a.b"]


def test_inspect_loads_neither_the_network_nor_a_writers_library(tmp_path):
    path = write_nifti(tmp_path / "scan.nii.gz", numbered())
    script = "import sys, liverflow.cli; liverflow.cli.main(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, "inspect", path], text=True).split()
    assert "nibabel" in modules
    assert not {"onnxruntime", "scipy.ndimage", "highdicom", "jinja2"}.intersection(modules)
