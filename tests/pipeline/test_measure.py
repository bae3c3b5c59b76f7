"""`liverflow measure`, from files to files."""

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow import InputError, Volume
from liverflow.cli import main
from liverflow.writers import load_result
from testbed.dicom_builder import write_series

VOXEL_ML = 0.16


def run(*arguments):
    return main(["measure", "--reviewed-by=x", *map(str, arguments)])


def test_every_output_comes_from_a_supplied_mask(tmp_path, nifti, voxels, affine, liver):
    scan = write_series(tmp_path / "scan", voxels, affine, PatientSize=1.8, PatientWeight=80)
    out = tmp_path / "out"
    assert run(scan, nifti("mask.nii", liver), "-o", out, "--format", "nifti,report,seg,rtstruct,sr,stl") == 0
    record = load_result(out)
    assert (record["status"], record["mask_supplied"], record["model"]) == ("ok", True, None)
    assert record["volume_ml"] == pytest.approx(liver.sum() * VOXEL_ML)
    assert record["measurements"]["standard_volume"]["urata"]["volume_ml"] == pytest.approx(1412.3, abs=0.1)
    assert len(record["files"]) == 6
    assert np.array_equal(liverflow.measure(scan, out / "liver.seg.dcm").mask, liver)


def test_a_mask_corrected_in_the_result_folder_stays_untouched(tmp_path, nifti, voxels, liver):
    scan, out = nifti("scan.nii", voxels), tmp_path / "out"
    assert run(scan, nifti("first.nii", liver), "-o", out) == 0
    corrected = liver.astype(np.int16)
    corrected[36:] = 0
    content = nifti("out/liver.nii.gz", corrected).read_bytes()
    assert run(scan, out / "liver.nii.gz", "-o", out) == 0
    assert (out / "liver.nii.gz").read_bytes() == content
    assert load_result(out)["volume_ml"] == pytest.approx(corrected.sum() * VOXEL_ML)


def test_labels_get_their_volumes_and_shares(tmp_path, capsys, nifti, voxels, liver):
    labels = liver * np.where(np.arange(48) < 26, 3, 700).astype(np.int16)[:, None, None]
    assert run(nifti("scan.nii", voxels), nifti("mask.nii", labels), "-o", tmp_path / "out") == 0
    assert load_result(tmp_path / "out")["measurements"]["labels"] == [
        {
            "label": label,
            "name": None,
            "imaged_volume_ml": pytest.approx((labels == label).sum() * VOXEL_ML),
            "share_percent": pytest.approx(100 * (labels == label).sum() / liver.sum()),
        }
        for label in (3, 700)
    ]
    assert np.array_equal(nibabel.load(tmp_path / "out/liver.nii.gz").dataobj, liver)
    assert "label 700: " in capsys.readouterr().out


def test_kidneys_and_spleen_are_not_added_to_the_liver(data):
    scan, labels = liverflow.read(data / "chaos-t2/images/13.nii.gz"), data / "chaos-t2/labels/13.nii.gz"
    with pytest.raises(InputError, match=r"other organs.*--label"):
        liverflow.measure(scan, labels)
    assert np.array_equal(
        liverflow.measure(scan, labels, labels=[1]).mask, nibabel.load(labels).get_fdata() == 1
    )


def test_a_cut_liver_gives_no_whole_liver_figure(voxels, affine, liver):
    labels = (liver * (1 + (np.arange(48) > 25))[:, None, None])[:, :, :13]
    result = liverflow.measure(
        Volume(voxels[:, :, :13], affine),
        labels,
        height_cm=180,
        weight_kg=80,
        fat_fraction=True,
        reviewed_by="x",
    )
    measured = result.measurements
    assert (result.status, result.volume_ml) == ("partial", None)
    assert measured.standard_volume is measured.surface_area_cm2 is measured.labels[0].share_percent is None


@pytest.mark.parametrize(
    ("mask", "options", "cause"),
    [
        ("mask.nii", ["--height", "1.8", "--weight", "80"], "a height of 1.8 cm is not plausible"),
        ("mask.nii", ["--label", "1,2"], "no voxel has the label 2"),
        (
            "mask.nii",
            ["--water", "scan.nii"],
            "name an in-phase and an opposed-phase image, or water and fat",
        ),
        ("mask.nii", ["--water", "scan.nii", "--fat", "gone.nii"], "gone.nii"),
        ("empty.nii", [], "the mask is empty"),
        ("apart.nii", [], "other organs"),
        ("gone.nii", [], "gone.nii"),
    ],
)
def test_refusals_are_one_line_and_write_nothing(
    tmp_path, monkeypatch, capsys, nifti, voxels, liver, mask, options, cause
):
    monkeypatch.chdir(tmp_path)
    apart = liver.astype(np.uint8)
    apart[40:46, 30:38, 3:9] = 2
    for name, array in {"scan": voxels, "mask": liver, "empty": liver & False, "apart": apart}.items():
        nifti(f"{name}.nii", array)
    assert run("scan.nii", mask, "-o", "out", *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()
