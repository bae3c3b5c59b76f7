import re
import shutil
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.cli import main
from liverflow.errors import InputError, OutputError
from liverflow.evaluation.folders import compare_folders
from liverflow.jobs import job
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.pipeline import Options, measure_to_folder, segmenter
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from testbed.dicom_builder import classic_series, save, set_attributes, write_series
from testbed.unattended import read_rows
from tests.batches import edit_mask, volume_of


def test_each_input_has_a_row_and_a_bad_one_costs_only_itself(root, out, add_scan, batch):
    add_scan("a/scan.nii.gz", seed=0)
    single = liverflow.segment(add_scan("b/scan.nii.gz", seed=1))
    (root / "=bad.nii").write_bytes(b"not an image")
    batch()
    bad, first, second = read_rows(out)
    assert (bad["input"], bad["status"], bad["volume_ml"]) == ("'=bad.nii", "failed", "")
    assert bad["cause"] and str(root) not in bad["cause"]
    assert (second["status"], float(second["volume_ml"])) == ("ok", pytest.approx(single.volume_ml, abs=1e-3))
    assert first["volume_ml"] != second["volume_ml"]
    assert load_result(out / second["folder"])["input"] == "scan.nii.gz"


def test_an_unforeseen_error_costs_one_scan_and_is_tried_again(add_scan, batch, monkeypatch):
    add_scan("a.nii.gz")
    with monkeypatch.context() as patch:
        patch.setattr(job, "drafted", lambda *_, **__: 1 / 0)
        assert batch()["a.nii.gz"].cause.startswith("ZeroDivisionError")
    assert batch()["a.nii.gz"].status == "ok"


def test_the_patient_is_named_only_on_request(root, out, phantoms, batch):
    scan = liverflow.read(phantoms[0])
    write_series(root / "study", scan.array, scan.affine, PatientID="SECRET", SeriesNumber=7)
    assert batch(formats=("report",))["study"].series_number == 7
    assert not any(b"SECRET" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    batch(identify=True)
    assert read_rows(out)[0]["patient_id"] == "SECRET"


def test_a_study_named_after_its_patient_gets_a_folder_that_is_not(root, out, phantoms, batch, runner):
    scan = liverflow.read(phantoms[0])
    write_series(root / "Doe_Jane", scan.array, scan.affine, PatientName="Doe^Jane")
    folder = out / batch(formats=("nifti", "report"))["Doe_Jane"].folder
    edit_mask(folder / "liver.nii.gz")
    for drafts in (1, 0):
        assert folder.name.startswith("study-")
        assert not any(b"Doe_Jane" in path.read_bytes() for path in folder.rglob("*.*"))
        row = batch(formats=("nifti", "report"))["Doe_Jane"]
        assert (row.folder, row.mask, runner.drafts) == (folder.name, "supplied", drafts)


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


def test_a_late_series_or_a_corrected_patient_is_a_change(root, phantoms, batch):
    scan = liverflow.read(phantoms[0])
    water = classic_series(scan.array, scan.affine, SeriesDescription="dixon_W")
    save(water, root / "study/w")
    assert batch(fat_fraction=True)["study/w"].signal_fat_fraction_percent is None
    fat = classic_series(scan.array / 4, scan.affine, SeriesDescription="dixon_F", SeriesNumber=2)
    save(fat, root / "study/w", name="f{}.dcm")
    assert batch(fat_fraction=True)["study/w"].signal_fat_fraction_percent == pytest.approx(20, abs=0.1)

    (folder,) = (root.with_name("out") / row.folder for row in batch(formats=("seg",)).values())
    save([set_attributes(image, {"PatientName": "Doe^Jane"}) for image in water], root / "study/w")
    save(
        [set_attributes(image, {"PatientName": "Doe^Jane"}) for image in fat],
        root / "study/w",
        name="f{}.dcm",
    )
    batch(formats=("seg",))
    assert b"Doe^Jane" in (folder / "liver.seg.dcm").read_bytes()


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

    model = ModelFile.load(shipped_model_path("network"))
    other = ModelFile.create(
        "network", {**model.settings, "a": 1}, model.arrays, training_data="", licence=""
    )
    other.save(out / "other.npz")
    assert (
        batch(formats=("stl",), model=out / "other.npz")["a.nii.gz"].model_version == other.provenance.version
    )
    assert batch(formats=("stl",))["a.nii.gz"].model_version == model.provenance.version


def test_a_new_shipped_model_changes_no_volume_until_asked_to(out, add_scan, batch, runner, monkeypatch):
    add_scan("a.nii.gz")
    first = batch()
    model = ModelFile.load(shipped_model_path("network"))
    new = ModelFile.create("network", {**model.settings, "a": 1}, model.arrays, training_data="", licence="")
    new.save(out / "new.npz")
    monkeypatch.setattr(segmenter, "shipped_model_path", lambda _: out / "new.npz")
    assert batch() == first and runner.drafts == 0
    assert batch(redo=True)["a.nii.gz"].model_version == new.provenance.version


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("liver.nii.gz", Path.unlink),
        ("liver.nii.gz", lambda path: path.write_bytes(b"")),
        ("result.json", Path.unlink),
        ("result.json", lambda path: path.write_bytes(path.read_bytes()[:100])),
    ],
)
def test_an_incomplete_result_is_redone(out, add_scan, batch, runner, name, spoil):
    add_scan("a.nii.gz")
    first = batch()
    spoil(out / first["a.nii.gz"].folder / name)
    assert batch() == first and runner.drafts == 1
    assert not list(out.glob("*/earlier"))


def test_ctrl_c_between_any_two_renames_leaves_the_earlier_result_out_of_the_table(
    out, add_scan, batch, monkeypatch
):
    add_scan("a.nii.gz")
    first = batch()["a.nii.gz"]
    add_scan("a.nii.gz", seed=1)
    folder, rename = out / first.folder, Path.rename
    for last in ("liver.nii.gz", "result.json"):

        def interrupted(source, target, last=last):
            if target == folder / last and source.parent.name == "new":
                raise KeyboardInterrupt
            return rename(source, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "rename", interrupted)
            batch()
        assert load_result(folder)["volume_ml"] == volume_of(folder / "liver.nii.gz") == first.volume_ml
        assert read_rows(out)[0]["status"] == "pending"
    assert batch()["a.nii.gz"].volume_ml != first.volume_ml


def test_a_moved_cohort_and_copied_results_are_not_redone(root, out, tmp_path, add_scan, batch, runner):
    add_scan("a.nii.gz")
    first = batch()
    copied = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert batch(root=root.rename(tmp_path / "moved"), out=copied) == first and runner.count == 0


def test_an_edited_mask_is_measured_and_never_overwritten(out, add_scan, batch, runner):
    add_scan("a.nii.gz")
    automatic = batch()["a.nii.gz"]
    mask = out / automatic.folder / "liver.nii.gz"
    original, edited = mask.read_bytes(), edit_mask(mask)
    row = batch(formats=("nifti", "stl"))["a.nii.gz"]
    assert (row.status, row.mask, row.volume_ml) == ("ok", "supplied", volume_of(mask))
    assert row.volume_ml > automatic.volume_ml and row.model_version == automatic.model_version
    assert (
        mask.with_name("automatic.nii.gz").read_bytes() == original and mask.with_name("liver.stl").exists()
    )
    assert batch(formats=("nifti", "stl"))["a.nii.gz"] == row and runner.count == 0

    add_scan("a.nii.gz", seed=1)
    outdated = batch()["a.nii.gz"]
    assert (outdated.status, outdated.volume_ml) == ("failed", None) and "your own work" in outdated.cause
    assert mask.read_bytes() == edited


def test_an_edited_mask_is_checked(out, add_scan, batch):
    add_scan("a.nii.gz")
    mask = out / batch()["a.nii.gz"].folder / "liver.nii.gz"
    image = nibabel.load(mask)
    nibabel.Nifti1Image(np.ones(image.shape, np.uint8), image.affine).to_filename(mask)
    row = batch()["a.nii.gz"]
    assert row.status != "ok" and row.volume_ml is None and row.imaged_volume_ml == volume_of(mask)


def test_a_mask_that_measure_wrote_elsewhere_is_kept_when_copied_in(out, tmp_path, add_scan, batch):
    scan = add_scan("a.nii.gz")
    mask = out / batch()["a.nii.gz"].folder / "liver.nii.gz"
    edit_mask(mask, tmp_path / "mine.nii.gz")
    measure_to_folder(scan, tmp_path / "mine.nii.gz", tmp_path / "elsewhere", Options(formats=("nifti",)))
    shutil.copy(tmp_path / "elsewhere/liver.nii.gz", mask)
    assert batch(formats=("stl",))["a.nii.gz"].volume_ml == volume_of(tmp_path / "mine.nii.gz")
    assert mask.read_bytes() == (tmp_path / "elsewhere/liver.nii.gz").read_bytes()


def test_another_patient_cannot_be_put_into_a_scans_folder(out, add_scan, batch, capsys):
    scan, _ = add_scan("a.nii.gz"), add_scan("b.nii.gz", seed=1)
    rows = batch()
    a, b = (out / row.folder for row in rows.values())
    assert main(["measure", str(scan), str(a / "liver.nii.gz"), "-o", str(b)]) == 2
    assert main(["segment", str(scan), "-o", str(b)]) == 2
    assert capsys.readouterr().err.count("another scan") == 2 and batch() == rows

    shutil.copytree(a, b, dirs_exist_ok=True)
    assert "has forked" in batch()["b.nii.gz"].cause


@pytest.mark.parametrize("change", ["touch", "copy", "reorder", "move"])
def test_a_correction_stays_with_its_scan(root, out, tmp_path, add_scan, batch, runner, change):
    scan = add_scan("a.nii.gz")
    edit_mask(out / batch()["a.nii.gz"].folder / "liver.nii.gz")
    (corrected,) = batch().values()
    if change == "touch":
        scan.touch()
    elif change == "copy":
        root = shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copy)
    elif change == "reorder":
        nibabel.load(scan).as_reoriented([[1, -1], [0, 1], [2, 1]]).to_filename(tmp_path / "a.nii.gz")
        shutil.copy(tmp_path / "a.nii.gz", scan)
    else:
        (root / "site").mkdir()
        scan.rename(root / "site/b.nii.gz")
    (row,) = batch(root=root).values()
    assert replace(row, input="", folder="") == replace(corrected, input="", folder="")
    assert runner.drafts == (change == "move")  # its history goes on in the folder of its new name


def test_measure_takes_the_folders_stack_and_keeps_what_the_batch_asked_for(
    root, out, tmp_path, phantoms, batch
):
    for echo, phantom in enumerate(map(liverflow.read, phantoms), 1):
        attributes = {"EchoTime": 2.3 * echo, "SeriesInstanceUID": "1.2.3", "SeriesNumber": 701}
        images = classic_series(
            phantom.array, phantom.affine, PatientID="P1", StudyDate="20260102", **attributes
        )
        save(images, root / "study", name=f"{echo}-{{}}.dcm")
    other = ({"701.1", "701.2"} - {liverflow.read(root / "study").source.stack_id}).pop()
    automatic = batch(series=other, identify=True)["study"]
    folder = out / automatic.folder
    edit_mask(folder / "liver.nii.gz", tmp_path / "mine.nii.gz")
    assert (
        main(
            ["measure", str(root / "study"), str(tmp_path / "mine.nii.gz"), "-o", str(folder), "--format", ""]
        )
        == 0
    )
    record, (row,) = load_result(folder), read_rows(out)
    assert record["stack"]["id"] == other
    assert (row["patient_id"], row["study_date"], row["mask"]) == ("P1", "20260102", "supplied")
    assert float(row["volume_ml"]) == volume_of(tmp_path / "mine.nii.gz")
    assert record["automatic"]["volume_ml"] == volume_of(folder / "automatic.nii.gz") == automatic.volume_ml
    assert record["automatic"]["model"]["version"] == row["model_version"] == automatic.model_version


def test_the_folders_above_a_scan_are_named_only_in_the_tables_and_the_index(root, out, add_scan, batch):
    add_scan("Doe_Jane/scan.nii.gz")
    add_scan("Roe_Rick/scan.nii.gz", seed=1)
    root = root.rename(root.with_name("Poe_Edgar"))
    assert list(batch(root=root, formats=("nifti", "report"))) == [
        "Doe_Jane/scan.nii.gz",
        "Roe_Rick/scan.nii.gz",
    ]
    for path in (path for path in out.rglob("*") if path.is_file()):
        content = str(path.relative_to(out)).encode() + path.read_bytes()
        assert b"Poe_Edgar" not in content and (path.parent == out or not re.search(b"Doe.Jane", content))
    row = batch(root=root, identify=True)["Doe_Jane/scan.nii.gz"]
    assert load_result(out / row.folder)["input"] == "Doe_Jane/scan.nii.gz"


def test_evaluate_scores_only_the_tables_scans(root, out, tmp_path, add_scan, batch):
    (tmp_path / "labels/x").mkdir(parents=True)
    add_scan("x/a.nii.gz")
    gone = add_scan("x/b.nii.gz", seed=1)
    for name, row in batch().items():
        shutil.copy(out / row.folder / "liver.nii.gz", tmp_path / "labels" / name)
    gone.unlink()
    batch()
    evaluation = compare_folders(out, tmp_path / "labels")
    assert ([case.name for case in evaluation.cases], evaluation.without_prediction) == (["x/a"], ("x/b",))


def test_a_mask_edited_during_the_run_is_not_overwritten(out, add_scan, batch, runner):
    add_scan("a.nii.gz")
    mask = out / batch()["a.nii.gz"].folder / "liver.nii.gz"
    edited, run = [], runner.run

    def edit_once_a_result_is_drafted(tasks, count):
        for outcome in run(tasks, count=count):
            edited[:] = edited or [edit_mask(mask)]
            yield outcome

    runner.run = edit_once_a_result_is_drafted
    assert batch(identify=True)["a.nii.gz"].volume_ml == volume_of(mask)
    assert edited == [mask.read_bytes()]


def test_a_mask_cut_short_is_neither_done_nor_overwritten(out, add_scan, batch):
    add_scan("a.nii.gz")
    mask = out / batch()["a.nii.gz"].folder / "liver.nii.gz"
    mask.write_bytes(mask.read_bytes()[:300])
    assert "cut short" in batch()["a.nii.gz"].cause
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


def test_another_cohort_cannot_replace_the_results(root, tmp_path, add_scan, batch):
    add_scan("a.nii.gz")
    batch()
    add_scan("a.nii.gz", seed=1)
    with pytest.raises(OutputError, match="holds the results for"):
        batch(root=shutil.copytree(root, tmp_path / "other"))


def test_a_worker_without_the_files_or_the_model_says_so(tmp_path, phantoms):
    job_settings = job.JobSettings("network", None, "another version", Options())
    work = job.Job(job_settings, lambda: phantoms[0], "a", ResultFolder(tmp_path / "a-0123456789ab"))
    assert "shared file system" in job.run_job(work, 1).cause
    (tmp_path / ".liverflow-batch.json").touch()
    work = replace(work, folder=ResultFolder(work.folder.path))
    assert "the run began with another version" in job.run_job(work, 1).cause
