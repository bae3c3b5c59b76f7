import gzip
import tracemalloc

import nibabel
import numpy as np
import pytest

from liverflow.readers import list_stacks, read, read_image
from tests.readers.scans import AXIAL, CORONAL, body, numbered, refusal, tilted, write_nifti

SHEARED = AXIAL + np.array([[0, 0.001, 0, 0], [0, 0, 1.2, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
METRES = np.diag([1e-3, 1e-3, 1e-3, 1]) @ tilted()
FORMS = {
    "sform only": {"sform": tilted()},
    "qform only": {"qform": tilted()},
    "qform of a half turn": {"qform": np.diag([-1.5, 2, -5, 1])},
    "mirrored qform": {"qform": tilted(AXIAL * [-1, 1, 1, 1])},
    "forms that differ": {"sform": AXIAL, "qform": CORONAL},
    "sheared": {"sform": SHEARED},
    "metres": {"sform": METRES, "qform": METRES, "units": "meter"},
    "NIfTI-2": {"sform": tilted(), "kind": nibabel.Nifti2Image},
    "big-endian": {"qform": tilted(), "order": ">"},
}


def with_forms(path, sform=None, qform=None, units="mm", kind=nibabel.Nifti1Image, order="<"):
    image = kind(numbered(), None, kind.header_class(endianness=order), dtype=np.int16)
    image.header.set_sform(sform)
    image.header.set_qform(qform)
    image.header.set_xyzt_units(units)
    nibabel.save(image, path)
    return path


def patched(path, **fields):
    content = path.read_bytes()
    header = nibabel.Nifti1Header(content[:348])
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock + content[348:])
    return path


@pytest.mark.parametrize("forms", FORMS)
@pytest.mark.parametrize("in_memory", [False, True])
def test_the_affine_is_nibabels_in_millimetres(forms, in_memory, tmp_path):
    image = nibabel.load(path := with_forms(tmp_path / "scan.nii", **FORMS[forms]))
    volume = read(image if in_memory else path)
    scale = 1000 if forms == "metres" else 1
    np.testing.assert_allclose(volume.affine[:3], image.affine[:3] * scale, atol=1e-9)
    np.testing.assert_array_equal(volume.array, numbered())
    assert volume.voxel_ml == pytest.approx(0.015, rel=1e-4)
    assert (
        volume.source.nifti_header
        == (image.header.binaryblock if in_memory else path.read_bytes())[: len(image.header.binaryblock)]
    )


def test_no_form_or_a_singular_one_is_refused(tmp_path):
    bare = with_forms(tmp_path / "bare.nii")
    flat = patched(write_nifti(tmp_path / "flat.nii", numbered()), srow_z=[0, 0, 0, 0])
    parallel = patched(
        write_nifti(tmp_path / "parallel.nii", numbered()), srow_x=[1, 1, 0, 0], srow_y=[1, 1, 0, 0]
    )
    broken = patched(write_nifti(tmp_path / "nan.nii", numbered()), srow_x=[np.nan, 0, 0, 0])
    analyze = nibabel.AnalyzeImage(numbered(), AXIAL)
    for scan in (
        bare,
        nibabel.load(bare),
        nibabel.Nifti1Image(numbered(), None),
        analyze,
        flat,
        parallel,
        broken,
    ):
        assert "left and right are unknown" in refusal(scan)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8"])
def test_every_type_of_voxel(dtype, tmp_path):
    array = (numbered() % 100).astype(dtype)
    nibabel.save(nibabel.Nifti1Image(array, AXIAL, dtype=dtype), tmp_path / "scan.nii")
    np.testing.assert_array_equal(read(tmp_path / "scan.nii").array, numbered() % 100)


@pytest.mark.parametrize(("slope", "intercept"), [(1e4, 0), (1e-4, 0), (2.5, -7), (0, 5), (np.nan, np.nan)])
def test_scale_and_intercept_are_applied_as_nibabel_does(slope, intercept, tmp_path):
    path = patched(write_nifti(tmp_path / "scan.nii", numbered()), scl_slope=slope, scl_inter=intercept)
    np.testing.assert_allclose(read(path).array, nibabel.load(path).get_fdata(), rtol=1e-6)


def test_nan_and_infinity_become_background_and_the_rest_is_untouched(tmp_path):
    array = body().astype(float) + 1000
    array[20, 16, :4] = np.nan, np.inf, -np.inf, 1e300
    array[21, 16, 0] = 1e7
    voxels = read(write_nifti(tmp_path / "scan.nii", array)).array
    np.testing.assert_allclose(voxels[20, 16, :4], 1000, atol=1)
    np.testing.assert_allclose(voxels[21:], array[21:], rtol=1e-6)
    assert "NaN" in refusal(write_nifti(tmp_path / "blank.nii", array * np.nan))


def test_upper_case_suffix_extensions_and_several_gzip_members(tmp_path):
    image = nibabel.Nifti1Image(numbered(), AXIAL)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 999))
    content = image.to_bytes()
    (tmp_path / "SCAN.NII.GZ").write_bytes(gzip.compress(content[:1500]) + gzip.compress(content[1500:]))
    np.testing.assert_array_equal(read(tmp_path / "SCAN.NII.GZ").array, numbered())


def test_a_changed_byte_in_a_gzip_file_fails_its_checksum(tmp_path):
    content = bytearray(gzip.compress(nibabel.Nifti1Image(body(), AXIAL).to_bytes(), compresslevel=0))
    content[-100] ^= 1
    (tmp_path / "scan.nii.gz").write_bytes(content)
    assert "CRC" in refusal(tmp_path / "scan.nii.gz")


def test_colour_is_refused(tmp_path):
    colour = np.zeros((4, 4, 4), [("R", "u1"), ("G", "u1"), ("B", "u1")])
    assert "not grey" in refusal(write_nifti(tmp_path / "scan.nii", colour))
    assert "not grey" in refusal(nibabel.Nifti1Image(colour, AXIAL))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize(("size", "cause"), [(1100, "over the limit"), (1000, "cut short")])
def test_a_huge_claim_is_refused_before_memory_is_taken(suffix, size, cause, tmp_path):
    content = patched(
        write_nifti(tmp_path / "a.nii", numbered()), dim=[3, 1024, 1024, size, 1, 1, 1, 1]
    ).read_bytes()
    (path := tmp_path / f"scan{suffix}").write_bytes(content if suffix == ".nii" else gzip.compress(content))
    tracemalloc.start()
    message = refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cause in message
    assert peak < 10e6


def test_4d_with_one_volume_is_3d(tmp_path):
    volume = read(write_nifti(tmp_path / "scan.nii", numbered()[..., None, None]))
    np.testing.assert_array_equal(volume.array, numbered())
    assert volume.source.stack_id is None
    unused = patched(tmp_path / "scan.nii", dim=[4, *numbered().shape, 0, 0, 0, 0])
    np.testing.assert_array_equal(read(unused).array, numbered())


def test_4d_takes_the_volume_with_most_signal_in_the_organs_and_series_overrides(tmp_path):
    random = np.random.default_rng(0)
    fat, water, late_echo = body(organs=30, wall=2000), body(organs=400, wall=40), body(organs=200, wall=40)
    noise = random.uniform(0, 4096, water.shape)
    phase = np.where(water > 30, 3000, noise)
    masked_phase = np.where(water > 30, np.linspace(0, 4095, 40)[:, None, None], 2048)
    volumes = np.stack([noise, fat, phase, masked_phase, late_echo, water, 0 * water + 900], axis=3)
    path = write_nifti(tmp_path / "scan.nii.gz", volumes.astype(np.float32))
    assert [stack.source.stack_id for stack in list_stacks(path)][:3] == ["6", "5", "2"]
    np.testing.assert_array_equal(read(path).array, water)
    assert read(path).source.description == "volume 6 of 7"
    np.testing.assert_array_equal(read(nibabel.load(path), series="2").array, fat)
    assert "has no series '8'" in refusal(path, series="8")


def test_real_files_agree_with_nibabel(data):
    for path in sorted((data / "other").glob("*.nii.gz")):
        volume, image = read_image(path), nibabel.load(path)
        np.testing.assert_array_equal(volume.affine, image.affine)
        assert np.allclose(volume.array, image.dataobj)


def test_the_content_decides_whether_a_file_is_compressed(tmp_path):
    content = nibabel.Nifti1Image(numbered(), AXIAL).to_bytes()
    for name, stored in (("plain.nii.gz", content), ("packed.nii", gzip.compress(content))):
        (tmp_path / name).write_bytes(stored)
        np.testing.assert_array_equal(read(tmp_path / name).array, numbered())


@pytest.mark.parametrize("surplus", [bytes(100), b"junk after the end"])
def test_surplus_bytes_after_the_voxels_are_ignored(surplus, tmp_path):
    content = nibabel.Nifti1Image(numbered(), AXIAL).to_bytes()
    for stored in (content + surplus, gzip.compress(content + surplus), gzip.compress(content) + surplus):
        (tmp_path / "scan.nii.gz").write_bytes(stored)
        np.testing.assert_array_equal(read(tmp_path / "scan.nii.gz").array, numbered())


def test_a_rounded_quaternion_and_signs_in_pixdim_are_forgiven(tmp_path):
    path = with_forms(tmp_path / "scan.nii", qform=np.eye(4))
    patched(path, quatern_b=0.70712, quatern_c=0.70712, pixdim=[0, -1.5, 2, 5, 1, 1, 1, 1])
    np.testing.assert_allclose(read(path).affine[:3, :3], [[0, 2, 0], [1.5, 0, 0], [0, 0, -5]], atol=1e-3)
