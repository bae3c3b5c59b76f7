import numpy as np
import pytest

from liverflow.readers import list_stacks
from liverflow.readers.sorting import file_role, map_name, stacks_role
from testbed.dicom_builder import write_series
from tests.readers.scans import AXIAL, body, write_nifti


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("sub-01_ses-2_R2starmap", "r2star"),
        ("sub-01_T2starmap", "t2star"),
        ("p7 PDFF", "pdff"),
        ("vibe_q-dixon_FF", "pdff"),
        ("sub-01_R1map", "r1"),
        ("sub-ff_T1w", None),
        ("sub-01_T2starw", None),
        ("pdff_study_water", None),
        ("diff_01", None),
    ],
)
def test_a_map_is_known_by_its_name(stem, name, tmp_path):
    path = write_nifti(tmp_path / f"{stem}.nii", body())
    assert (map_name(path), file_role(path)) == (name, "map" if name else "scan")


def test_a_mask_is_known_by_its_voxels(tmp_path):
    labels = (body() > 100) * np.uint8(2)
    assert file_role(write_nifti(tmp_path / "07.nii.gz", np.repeat(labels, 9, axis=2))) == "mask"
    assert file_role(write_nifti(tmp_path / "07_seg.nii", labels.astype("f4"))) == "mask"
    assert file_role(write_nifti(tmp_path / "liver_07.nii.gz", (body() / 2).astype("u1"))) == "scan"
    (tmp_path / "bad_mask.nii").write_text("no image")
    assert file_role(tmp_path / "bad_mask.nii") == "scan"


def test_image_type_marks_a_map_in_a_sidecar_or_in_dicom(tmp_path):
    (tmp_path / "12.json").write_text('{"ImageType": ["DERIVED", "PRIMARY", "DIXON", "FAT_FRACTION"]}')
    assert file_role(write_nifti(tmp_path / "12.nii", body())) == "map"
    write_series(tmp_path / "study/a", body(), AXIAL, ImageType=["DERIVED", "PRIMARY", "T1 MAP"])
    assert stacks_role(list_stacks(tmp_path / "study")) == "map"
    write_series(tmp_path / "study/b", body(), AXIAL)
    assert stacks_role(list_stacks(tmp_path / "study")) == "scan"
