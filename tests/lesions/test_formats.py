"""Each lesion is apart in every format, under the same UID, as independent readers find."""

import json
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
import trimesh

from liverflow.writers.formats import render_files
from tests.lesions.made import ball, completed, lesion
from tests.writers.shapes import OBLIQUE, dicom_scan

SHAPE = (40, 30, 9)
MASKS = {2: ball((10, 10, 4), 3, SHAPE), 5: ball((20, 20, 4), 2, SHAPE), 300: ball((30, 12, 4), 2.5, SHAPE)}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesions")
    scan = dicom_scan(folder, OBLIQUE, shape=SHAPE)
    lesions = [lesion(n, mask, "candidate" if n == 5 else "confirmed", scan) for n, mask in MASKS.items()]
    dismissed = lesion(3, ball((30, 22, 4), 2, SHAPE), "dismissed", scan)
    result = completed(*lesions, dismissed, scan=scan, liver=np.pad(np.ones((38, 28, 7), bool), 1))
    for name, content in render_files(result, "nifti,seg,sr,rtstruct,stl").items():
        (folder / name).write_bytes(content)
    return result, folder


def test_the_mask_holds_each_number_and_each_has_a_surface(written):
    result, folder = written
    numbers = np.asarray(nibabel.load(next(folder.glob("lesion*.nii.gz"))).dataobj)
    assert np.array_equal(numbers, sum(number * mask for number, mask in MASKS.items()))
    assert sorted(path.stem for path in folder.glob("*.stl")) == [
        "lesion_2",
        "lesion_300",
        "lesion_5",
        "liver",
    ]
    assert trimesh.load(folder / "lesion_2.stl").volume / 1000 == pytest.approx(
        result.lesions[0].volume_ml, rel=0.1
    )
    assert b"candidate" in (folder / "lesion_5.stl").read_bytes()[:80]


def test_seg_and_rtstruct_name_each_lesion_by_its_uid(written, program):
    result, folder = written
    expected = [(each.caption, each.tracking_uid) for each in result.lesions]
    assert [caption for caption, _ in expected] == ["Lesion 2", "Lesion 5 (candidate)", "Lesion 300"]
    segments = pydicom.dcmread(folder / "liver.seg.dcm").SegmentSequence[1:]
    assert [(each.SegmentLabel, each.TrackingUID) for each in segments] == expected
    rois = pydicom.dcmread(folder / "liver.rtstruct.dcm").StructureSetROISequence[1:]
    assert [(r.ROIName, r.TrackingUID) for r in rois] == expected
    for path in folder.glob("liver.*.dcm"):
        assert (
            "Error" not in subprocess.run([program("dciodvfy"), path], capture_output=True, text=True).stderr
        )


def test_the_sr_measures_only_confirmed_lesions(written, program, tmp_path):
    result, folder = written
    command = ["--inputDICOM", folder / "liver.sr.dcm", "--outputMetadata", tmp_path / "sr"]
    subprocess.run([program("tid1500reader"), *command], check=True, capture_output=True)
    groups = json.loads((tmp_path / "sr").read_text())["Measurements"][1:]
    assert [each["TrackingUniqueIdentifier"] for each in groups] == [
        each.tracking_uid for each in result.lesions
    ]
    first = result.lesions[0]
    values = [float(each["value"]) for each in groups[0]["measurementItems"]]
    assert values == pytest.approx([first.volume_ml, first.lesion.longest_diameter_mm])
    assert not groups[1].get("measurementItems")
