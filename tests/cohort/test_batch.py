import shutil
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest

import liverflow
from benchmarks.unattended import read_rows
from liverflow.errors import InputError, OutputError
from liverflow.jobs import job
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.pipeline import Options, measure_to_folder
from liverflow.writers import load_result
from tests.dicom_builder import write_series


def edit_mask(path):
    image = nibabel.load(path)
    mask = np.asarray(image.dataobj).copy()
    mask[:, : mask.shape[1] // 2] = 0
    nibabel.Nifti1Image(mask, image.affine).to_filename(path)
    return path.read_bytes()


def test_each_input_has_a_row_and_a_bad_one_costs_only_itself(root, out, add_scan, batch):
    add_scan("a/scan.nii.gz", seed=0)
    single = liverflow.segment(add_scan("b/scan.nii.gz", seed=1), method="waterflow")
    (root / "=bad.nii").write_bytes(b"not an image")
    batch()
    bad, first, second = read_rows(out)
    assert (bad["input"], bad["status"], bad["volume_ml"]) == ("'=bad.nii", "failed", "")
    assert bad["cause"] and str(root) not in bad["cause"]
    assert (second["status"], float(second["volume_ml"])) == ("ok", pytest.approx(single.volume_ml, abs=1e-3))
    assert first["volume_ml"] != second["volume_ml"]
    assert load_result(out / second["folder"])["input"] == "b/scan.nii.gz"


def test_an_unforeseen_error_costs_one_scan_and_is_tried_again(add_scan, batch, monkeypatch):
    add_scan("a.nii.gz")
    with monkeypatch.context() as patch:
        patch.setattr(job, "segment_to_folder", lambda *_, **__: 1 / 0)
        assert batch()["a.nii.gz"].cause.startswith("ZeroDivisionError")
    assert batch()["a.nii.gz"].status == "ok"


def test_the_patient_is_named_only_on_request(root, out, phantoms, batch):
    scan = liverflow.read(phantoms[0])
    write_series(root / "study", scan.array, scan.affine, PatientID="SECRET", SeriesNumber=7)
    assert batch(formats=("report",))["study"].series_number == 7
    assert not any(b"SECRET" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    batch(identify=True)
    assert read_rows(out)[0]["patient_id"] == "SECRET"


def test_a_fat_fraction_is_found_in_each_study_and_gets_a_column(root, out, add_scan, batch):
    scan = liverflow.read(add_scan("alone.nii.gz"))
    write_series(root / "study/w", scan.array, scan.affine, SeriesDescription="dixon_W")
    write_series(root / "study/f", scan.array / 4, scan.affine, SeriesDescription="dixon_F", SeriesNumber=2)
    batch()
    assert "signal_fat_fraction_percent" not in read_rows(out)[0]
    batch(fat_fraction=True)
    alone, study = read_rows(out)
    assert float(study["signal_fat_fraction_percent"]) == pytest.approx(20, abs=0.1)
    assert (alone["status"], alone["signal_fat_fraction_percent"]) == ("ok", "")
    assert "No fat fraction" in alone["findings"]

    shutil.copytree(out / study["folder"], root / "an earlier result")
    assert list(batch(fat_fraction=True)) == ["alone.nii.gz", "study"]


def test_a_rerun_does_only_what_is_new_or_changed(root, out, add_scan, batch, runner):
    add_scan("kept.nii.gz")
    add_scan("replaced.nii.gz")
    first = batch()
    assert batch() == first and runner.count == 0

    add_scan("replaced.nii.gz", seed=1)
    add_scan("new.nii.gz", seed=1)
    rows = batch()
    assert runner.count == 2
    assert rows["replaced.nii.gz"].volume_ml == rows["new.nii.gz"].volume_ml != first["kept.nii.gz"].volume_ml

    (root / "new.nii.gz").unlink()
    assert "new.nii.gz" not in batch() and (out / rows["new.nii.gz"].folder).exists()


def test_other_options_or_another_model_redo_a_scan_and_spare_the_users_files(out, add_scan, batch, runner):
    add_scan("a.nii.gz")
    folder = out / batch()["a.nii.gz"].folder
    (folder / "notes.txt").write_text("mine")
    batch(formats=("stl",))
    assert {path.name for path in folder.glob("[ln]*")} == {"liver.stl", "notes.txt"}

    model = ModelFile.load(shipped_model_path("waterflow"))
    replace(model, provenance=replace(model.provenance, version="other")).save(out / "other.npz")
    assert batch(formats=("stl",), model=out / "other.npz")["a.nii.gz"].model_version == "other"


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("liver.nii.gz", Path.unlink),
        ("liver.nii.gz", lambda path: path.write_bytes(b"")),
        ("job.json", Path.unlink),
        ("result.json", lambda path: path.write_bytes(path.read_bytes()[:100])),
    ],
)
def test_an_incomplete_result_is_redone(out, add_scan, batch, runner, name, spoil):
    add_scan("a.nii.gz")
    first = batch()
    spoil(out / first["a.nii.gz"].folder / name)
    assert batch() == first and runner.count == 1


def test_a_kill_between_any_two_renames_never_leaves_a_mixed_result(out, add_scan, batch, monkeypatch):
    add_scan("a.nii.gz")
    folder = out / batch()["a.nii.gz"].folder
    add_scan("a.nii.gz", seed=1)
    rename = Path.rename
    for last in ("liver.nii.gz", "job.json", "result.json"):

        def interrupted(source, target, last=last):
            if target == folder / last:
                raise KeyboardInterrupt
            return rename(source, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "rename", interrupted)
            batch()
        assert not (folder / "result.json").exists()
        assert read_rows(out)[0]["status"] == "pending"
    assert batch()["a.nii.gz"].status == "ok"


def test_a_moved_cohort_and_copied_results_are_not_redone(root, out, tmp_path, add_scan, batch, runner):
    add_scan("a.nii.gz")
    first = batch()
    copied = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert batch(root=root.rename(tmp_path / "moved"), out=copied) == first and runner.count == 0


def test_an_edited_mask_is_never_overwritten_and_counts_once_measured(out, add_scan, batch, runner):
    scan = add_scan("a.nii.gz")
    automatic = batch()["a.nii.gz"]
    mask = out / automatic.folder / "liver.nii.gz"
    edited = edit_mask(mask)
    assert batch(formats=("nifti", "stl"))["a.nii.gz"].mask == "edited"

    measure_to_folder(scan, mask, mask.parent, Options(formats=("nifti",)))
    measured = batch()["a.nii.gz"]
    assert measured.mask == "supplied" and 0 < measured.imaged_volume_ml < automatic.volume_ml

    add_scan("a.nii.gz", seed=1)
    outdated = batch()["a.nii.gz"]
    assert (outdated.status, outdated.volume_ml) == ("failed", None) and "your own work" in outdated.cause
    assert mask.read_bytes() == edited and runner.count == 0


def test_a_mask_edited_during_the_run_is_not_overwritten(out, add_scan, batch, runner):
    add_scan("a.nii.gz")
    mask = out / batch()["a.nii.gz"].folder / "liver.nii.gz"
    edited, run = [], runner.run
    runner.run = lambda tasks, count: edited.append(edit_mask(mask)) or run(tasks, count=count)
    batch(identify=True)
    assert edited == [mask.read_bytes()]


def test_a_mask_cut_short_is_neither_done_nor_overwritten(out, add_scan, batch):
    add_scan("a.nii.gz")
    mask = out / batch()["a.nii.gz"].folder / "liver.nii.gz"
    mask.write_bytes(mask.read_bytes()[:300])
    assert "damaged" in batch()["a.nii.gz"].cause
    assert mask.stat().st_size == 300


def test_refusals_come_before_any_work(root, out, tmp_path, add_scan, batch):
    with pytest.raises(InputError, match="no image files"):
        batch()
    with pytest.raises(InputError, match="not a folder"):
        batch(root=root / "missing")
    with pytest.raises(InputError, match="a folder of their own"):
        batch(out=root)
    with pytest.raises(InputError, match="unknown format"):
        batch(formats=("png",))
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(OutputError, match="your own"):
        batch(out=tmp_path)


def test_another_cohort_cannot_replace_the_results(root, tmp_path, batch):
    (root / "a.nii").touch()
    batch()
    with pytest.raises(OutputError, match="holds the results for"):
        batch(root=shutil.copytree(root, tmp_path / "other"))


def test_a_worker_without_the_files_or_the_model_says_so(tmp_path, phantoms):
    recipe = job.Recipe("waterflow", None, "another version", Options())
    work = job.Job(recipe, lambda: phantoms[0], Path("a"), tmp_path)
    assert "the run began with another version" in job.run_job(work, 1).cause
    assert "shared file system" in job.run_job(replace(work, scratch=tmp_path / "unseen"), 1).cause
