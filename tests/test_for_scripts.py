"""What a pipeline's author relies on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK

import liverflow
from liverflow.cli.program import main
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.system import cores
from liverflow.writers import load_result
from tests.results import result_of
from tests.writers import readback
from tests.writers.shapes import OBLIQUE, lopsided, plain_scan


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """A folder with a scan of a liver and one of noise."""
    folder, (scan, _) = tmp_path_factory.mktemp("scans"), synthetic_abdomen()
    thinned = nibabel.Nifti1Image(scan.array, scan.affine).slicer[::2, ::2]
    thinned.to_filename(folder / "liver.nii")
    noise = np.random.default_rng(0).random((30, 30, 10), np.float32)
    nibabel.Nifti1Image(noise, scan.affine).to_filename(folder / "noise.nii")
    return folder


def run(*words):
    return main(list(map(str, words)))


def test_json_is_all_that_standard_output_holds(tmp_path, scans, capsys, result_schema):
    scan, out = scans / "liver.nii", tmp_path / "out"
    for words in (["segment", scan], ["measure", scan, out / "liver.nii.gz", "--reviewed-by=x"]):
        assert run(*words, "-o", out, "--json", "--format", "nifti") == 0
        printed = capsys.readouterr()
        assert json.loads(printed.out) == load_result(out)
        assert printed.err.startswith("ok: ")
    assert run("batch", scans, "-o", tmp_path / "all", "--json", "--threads", 1, "--format", "nifti") == 3
    printed = json.loads(capsys.readouterr().out)
    assert printed["counts"] == {"ok": 1, "no_liver": 1}
    for row in printed["scans"]:
        result_schema.validate(record := load_result(tmp_path / "all" / row["folder"]))
        assert record["status"] == row["status"]
    assert run("segment", scans / "absent.nii", "-o", out, "--json") == 2
    assert capsys.readouterr().out == ""


def test_a_mask_alone_replaces_only_its_own_unedited_kind(tmp_path, scans, capsys):
    mask = tmp_path / "mask.nii.gz"
    assert run("segment", scans / "liver.nii", "-o", mask) == 0
    printed = capsys.readouterr()
    assert (printed.out, printed.err[:16], list(tmp_path.iterdir())) == ("", "ok: liver volume", [mask])
    image = nibabel.load(mask)
    voxels = np.asarray(image.dataobj).copy()
    assert (voxels.shape, voxels.max()) == (nibabel.load(scans / "liver.nii").shape, 1)

    voxels[0, 0, 0] = 1
    nibabel.Nifti1Image(voxels, None, image.header).to_filename(edited := tmp_path / "edited.nii.gz")
    for users in (edited, scans / "liver.nii"):
        before = users.read_bytes()
        assert (run("segment", scans / "noise.nii", "-o", users), users.read_bytes()) == (2, before)
    assert (run("segment", scans / "noise.nii", "-o", mask), mask.exists()) == (3, False)
    assert "no_liver" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["-o", "mask.nrrd"], ["-o", "mask.nii", "--format", "stl"]])
def test_a_mask_alone_is_nifti(tmp_path, monkeypatch, scans, capsys, words):
    monkeypatch.chdir(tmp_path)
    assert (run("segment", scans / "liver.nii", *words), list(tmp_path.iterdir())) == (2, [])
    assert "name a folder" in capsys.readouterr().err


def test_threads_limit_this_process_and_those_that_it_starts(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores, "_QUOTA_FILES", ())
    with cores.limited_to(3):
        code = "import os; print(os.environ['OPENBLAS_NUM_THREADS'])"
        assert (cores.usable_cores(), int(subprocess.check_output([sys.executable, "-c", code]))) == (3, 3)
    assert cores.usable_cores() == 8


def test_the_probability_is_written_on_the_scans_grid(tmp_path):
    probability = np.where(lopsided(), np.float32(0.75), np.float32(0.125))
    result = result_of(plain_scan(OBLIQUE), lopsided(), find_probability=lambda: probability)
    result.save(tmp_path, formats="probability")
    assert np.array_equal(nibabel.load(tmp_path / "probability.nii.gz").dataobj, probability)
    with pytest.raises(liverflow.InputError, match="only the network"):
        result_of(plain_scan(), lopsided()).save(tmp_path / "none", formats="probability")


def test_images_for_other_libraries_lie_where_the_mask_does(tmp_path):
    result = result_of(plain_scan(OBLIQUE), lopsided())
    result.to_nibabel().to_filename(tmp_path / "a.nii")
    SimpleITK.WriteImage(result.to_sitk(), tmp_path / "b.mha")
    assert np.array_equal(readback.nifti_mask(tmp_path / "a.nii", result.scan), lopsided())
    assert np.array_equal(readback.itk_mask(tmp_path / "b.mha", result.scan), lopsided())
    with pytest.raises(liverflow.InputError, match="no 'spleen': choose from liver"):
        result.to_sitk("spleen")


def test_the_schema_names_every_key_and_forbids_an_untrusted_volume(tmp_path, result_schema):
    result_of(plain_scan(), lopsided()).save(tmp_path, formats=[], identify=True)
    record, schema = load_result(tmp_path), result_schema.schema
    assert set(record) <= {
        *schema["properties"],
    }
    assert not result_schema.is_valid(record | {"status": "doubtful"})
    for stored in Path(__file__).parent.rglob("result.json"):
        result_schema.validate(json.loads(stored.read_text()))
