"""A slice is called what the user's own viewer calls it."""

import json

import numpy as np
import pydicom
import pytest

import liverflow
from liverflow.imaging.slice_names import slice_name_at, slice_names
from liverflow.segmentation.findings import Finding
from liverflow.writers.wording import summary
from testbed.dicom_builder import classic_series, write_enhanced
from tests.results import result_of

ARRAY = np.random.default_rng(0).integers(0, 900, (12, 10, 5)).astype(np.uint16)
AFFINE = np.diag([-2.0, -2, 6, 1])


def read_numbered(folder, numbers, affine=AFFINE):
    for place, (dataset, number) in enumerate(zip(classic_series(ARRAY, affine), numbers, strict=True)):
        dataset.InstanceNumber = number
        dataset.save_as(folder / f"{place}.dcm", enforce_file_format=True)
    return liverflow.read(folder)


@pytest.mark.parametrize("numbers", [(1, 2, 3, 4, 5), (5, 4, 3, 2, 1), (2, 4, 6, 8, 10), (0, 3, 1, 4, 2)])
@pytest.mark.parametrize(
    "affine", [AFFINE, np.diag([-2.0, -2, -2, 1])[:, [0, 2, 1, 3]]], ids=["axial", "coronal"]
)
def test_dicom_slices_go_by_instance_number(tmp_path, numbers, affine):
    scan = read_numbered(tmp_path, numbers, affine)
    for place, number in enumerate(numbers):
        assert slice_name_at(scan, (affine @ [3, 4, place + 0.3, 1])[:3]) == f"image {number}"


@pytest.mark.parametrize("numbers", [[1] * 5, [None] * 5])
def test_numbers_that_tell_nothing_are_not_used(tmp_path, numbers):
    assert str(slice_names(read_numbered(tmp_path, numbers))[3]) == "slice 4"


def test_one_file_of_many_frames_goes_by_frame(tmp_path):
    write_enhanced(tmp_path / "scan.dcm", np.stack([ARRAY, ARRAY // 2], axis=-1), AFFINE)
    names = slice_names(liverflow.read(tmp_path / "scan.dcm"))
    assert {name.word for name in names} == {"frame"} and np.diff(
        [name.number for name in names]
    ).tolist() == [2] * 4


def test_other_files_count_from_1_across_their_thickest_voxels():
    scan = liverflow.Volume(ARRAY, np.diag([6.0, 2, 2, 1]))
    assert [slice_name_at(scan, (x, 0, 0)) for x in (-50, 13, 900)] == ["slice 1", "slice 3", "slice 12"]


def test_a_real_series_whose_numbers_run_downwards(data):
    scan = liverflow.read(data / "dicom/siemens-vibe")
    header = pydicom.dcmread(sorted((data / "dicom/siemens-vibe").iterdir())[27], stop_before_pixels=True)
    place_mm = np.multiply(header.ImagePositionPatient, [-1, -1, 1])
    assert slice_name_at(scan, place_mm) == f"image {header.InstanceNumber}"
    assert str(slice_names(scan)[60]) == "image 28"


def test_every_output_names_the_image_of_a_finding(tmp_path):
    scan = read_numbered(tmp_path, (15, 14, 13, 12, 11))
    finding = Finding("touches_edge", "Look.", scan.position_mm((3, 4, 1)))
    result = result_of(scan, ARRAY > 300, findings=(finding,))
    result.save(tmp_path / "out", formats="report,sr,overlay")
    assert json.loads((tmp_path / "out/result.json").read_text())["findings"][0]["slice_name"] == "image 14"
    assert ("  Look. See image 14.", None) in summary(result)
    for name in ("report.html", "liver.sr.dcm"):
        assert b"See image 14" in (tmp_path / "out" / name).read_bytes()
    overlay = map(pydicom.dcmread, sorted((tmp_path / "out/overlay").iterdir()))
    assert [image.InstanceNumber for image in overlay] == [10, 15, 14, 13, 12, 11]


def test_a_gap_is_named_by_the_images_beside_it(tmp_path):
    read_numbered(tmp_path, (15, 14, 13, 12, 11))
    (tmp_path / "3.dcm").unlink()
    with pytest.raises(liverflow.InputError, match="between image 13 and image 11"):
        liverflow.read(tmp_path)
