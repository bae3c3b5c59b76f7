"""NRRD, MetaImage and SimpleITK's images, beyond the contract that all formats share."""

import nrrd
import numpy as np
import pytest
import SimpleITK

from liverflow.readers import list_stacks, read
from tests.readers.scans import (
    AXIAL,
    as_simpleitk,
    assert_same_in_space,
    numbered,
    refusal,
    tilted,
    write_itk,
)


def write_nrrd(path, array, affine=AXIAL, **fields):
    header = {"space": "RAS", "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write(str(path), array, header | fields)
    return path


def edited(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    return path


@pytest.mark.parametrize(
    ("fields", "scale"),
    [
        ({"space": "right-anterior-superior", "encoding": "bzip2"}, [1, 1, 1]),
        ({"space": "left-anterior-superior"}, [-1, 1, 1]),
        ({"space": "LPS", "space units": ["m", "m", "m"]}, [-1e-3, -1e-3, 1e-3]),
    ],
)
def test_nrrd_spaces_and_units(fields, scale, tmp_path):
    path = write_nrrd(
        tmp_path / "a.nrrd", numbered().astype(">i2"), np.diag([*scale, 1]) @ tilted(), **fields
    )
    assert_same_in_space(read(path), numbered(), tilted())


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_type_of_voxel(suffix, dtype, tmp_path):
    path = write_itk(tmp_path / f"a{suffix}", (numbered() % 100).astype(dtype))
    np.testing.assert_array_equal(read(path).array, numbered() % 100)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", None])
@pytest.mark.parametrize("join", [SimpleITK.Compose, SimpleITK.JoinSeries])
def test_channels_and_a_fourth_axis_are_stacks(suffix, join, tmp_path):
    scan = join([as_simpleitk(numbered(start=start), tilted()) for start in (0, 1000)])
    if suffix:
        SimpleITK.WriteImage(scan, str(scan := tmp_path / f"a{suffix}"))
    assert len(list_stacks(scan)) == 2
    assert_same_in_space(read(scan, series="2"), numbered(start=1000), tilted())


def test_unknown_orientation_is_refused(tmp_path):
    nrrd.write(str(tmp_path / "bare.nrrd"), numbered())
    scanner = write_nrrd(tmp_path / "scanner.nrrd", numbered(), space="scanner-xyz")
    meta = edited(write_itk(tmp_path / "a.mha", numbered()), b"TransformMatrix", b"Comment")
    for path in (tmp_path / "bare.nrrd", scanner, meta):
        assert "left and right are unknown" in refusal(path)


def test_huge_claims_are_refused(tmp_path):
    for suffix in (".nrrd", ".mha"):
        path = edited(write_itk(tmp_path / f"a{suffix}", numbered()), b"12 10 6", b"9000 9000 9000")
        assert "over the limit" in refusal(path)


def test_a_detached_header_reads_only_from_its_own_folder(tmp_path):
    write_itk(tmp_path / "outside.mhd", numbered())
    (tmp_path / "inner").mkdir()
    header = edited(write_itk(tmp_path / "inner/a.mhd", numbered()), b"a.raw", b"../outside.raw")
    assert "not one file beside it" in refusal(header)


def test_an_unsupported_encoding_is_named(tmp_path):
    assert "'ascii'" in refusal(write_nrrd(tmp_path / "a.nrrd", numbered(), encoding="ascii"))


def test_a_simpleitk_image_of_ct_is_refused_by_its_modality():
    image = as_simpleitk(numbered())
    image.SetMetaData("0008|0060", "PT")
    assert "modality is PT" in refusal(image)
