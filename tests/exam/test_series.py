"""Every series of a built exam, from the command line, a batch and Python."""

import csv
import json
import shutil

import nibabel
import numpy as np
import pytest

import liverflow
from liverflow.cli import main
from liverflow.cohort.batch import run_batch
from liverflow.jobs.settings import JobSettings
from liverflow.pipeline import Options
from tests.batches import InlineRunner, edit_mask
from tests.exam.conftest import PHASES


def segment(study, out, *options):
    code = main(["segment", str(study), "-o", str(out), *options])
    return code, json.loads((out / "result.json").read_text())


def statuses(record):
    return {each["stack"]["id"]: each["status"] for each in record["series"]}


def codes(record):
    return [finding["code"] for finding in record["findings"]]


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj)


def middle_mm(path, label):
    return nibabel.affines.apply_affine(
        nibabel.load(path).affine, np.argwhere(voxels(path) == label).mean(axis=0)
    )


def batch(root, out, runner=None, **options):
    job_settings = JobSettings.checked(
        method=None, model=None, options=Options(formats=("nifti",), **options)
    )
    return run_batch(root, out, job_settings, runner or InlineRunner())


@pytest.fixture(scope="module")
def whole(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    options = ["--series", "ALL", "--structures", "segments", "--format", "nifti,scan,report"]
    return out, segment(study, out, *options)[1]


@pytest.fixture
def doubtful_first(abdomen, add_series, tmp_path):
    """The header of the best series gives two slice steps."""
    add_series(tmp_path / "root/study", 1, "portal", SpacingBetweenSlices=9)
    add_series(tmp_path / "root/study", 2, "pre")
    return tmp_path / "root/study"


def test_each_series_has_its_own_mask_and_the_results_segments(whole, abdomen):
    out, record = whole
    assert (record["stack"]["id"], statuses(record)) == ("3", dict.fromkeys("123", "ok"))
    assert [each["folder"] for each in record["series"]] == ["series/1", "series/2", "."]
    for each, (_, _, shift_mm) in zip(record["series"], PHASES.values(), strict=True):
        folder = out / each["folder"]
        assert each["offset_mm"] == pytest.approx(shift_mm, abs=1.5)
        assert np.array_equal(voxels(folder / "segments.nii.gz") > 0, voxels(folder / "liver.nii.gz") > 0)
        assert (
            np.mean(voxels(folder / "segments.nii.gz") == voxels(out / "segments.nii.gz"), where=abdomen[1])
            > 0.9
        )
        assert np.array_equal(*(nibabel.load(folder / f"{name}.nii.gz").affine for name in ("scan", "liver")))
    assert not (out / "spleen.nii.gz").exists()
    assert not [path for path in out.rglob("*") if path.is_file() and b"arterial Doe" in path.read_bytes()]


def test_enhancement_is_in_the_table_and_the_report(whole):
    rows = list(csv.DictReader((whole[0] / "enhancement.csv").read_text().splitlines()))
    liver = {row["phase"]: row for row in rows if row["structure"] == "liver"}
    assert list(liver) == ["precontrast", "arterial", "portal"]
    percents = [float(row["relative_enhancement_percent"]) for row in liver.values()]
    assert percents == pytest.approx([0, 20, 50], abs=1)
    assert float(liver["portal"]["liver_to_spleen_ratio"]) == pytest.approx(1.5 / 2, rel=0.1)
    assert sum(row["structure"] == "segment_7" for row in rows) == 3
    assert "<polyline" in (whole[0] / "report.html").read_text("utf-8").partition('id="enhancement"')[2]


def test_a_correction_and_a_lesion_reach_every_series_and_a_rejection_ends_all_figures(
    whole, study, tmp_path
):
    out = shutil.copytree(whole[0], tmp_path / "out")
    image, liver = nibabel.load(out / "liver.nii.gz"), voxels(out / "liver.nii.gz").copy()
    i, j, k = np.argwhere(liver).mean(axis=0).astype(int)
    lesion, before = np.zeros_like(liver), voxels(out / "series/1/liver.nii.gz")
    lesion[i + 8 : i + 14, j : j + 6, k : k + 3] = 1
    liver[: i - 20] = 0
    for name, array in (("liver", liver), ("lesions", lesion)):
        nibabel.save(nibabel.Nifti1Image(array, image.affine), out / f"{name}.nii.gz")
    result = liverflow.accept(out, by="A. Reader", scan=study)
    after = voxels(out / "series/1/liver.nii.gz")
    assert before[: i - 21].sum() > 500 and after[: i - 21].sum() < 20
    assert np.array_equal(before[i - 14 :], after[i - 14 :])
    moved_mm = middle_mm(out / "series/1/lesions.nii.gz", 1) - middle_mm(out / "lesions.nii.gz", 1)
    assert moved_mm == pytest.approx(PHASES[1][2], abs=3)
    assert result.enhancement[2].relative_enhancement_percent["lesion_1"] == pytest.approx(50, abs=8)

    rejected = liverflow.reject(out, by="A. Reader", scan=study)
    assert ([each.imaged_volume_ml for each in rejected.series], rejected.enhancement) == ([None] * 3, ())
    assert not (out / "enhancement.csv").exists()


def test_volumes_that_disagree_are_both_doubtful_until_a_person_accepts(add_series, tmp_path):
    add_series(tmp_path / "study", 1, "portal")
    add_series(tmp_path / "study", 2, size=1.1)
    code, record = segment(tmp_path / "study", tmp_path / "out", "--series", "2, 1", "--format", "nifti")
    assert (code, codes(record), statuses(record)) == (
        3,
        ["series_disagree"],
        dict.fromkeys("12", "doubtful"),
    )
    accepted = liverflow.accept(tmp_path / "out", by="A. Reader", scan=tmp_path / "study")
    assert [each.status for each in accepted.series] == ["ok", "doubtful"]


def test_a_series_that_cannot_be_read_or_matched_costs_only_itself(study, abdomen, add_series, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    best = sorted((copy / "3").iterdir())[5]
    best.write_bytes(best.read_bytes()[:-2000])
    add_series(copy, 1, "pre", shift_mm=(0, 0, 150))
    add_series(copy, 9, "localizer")
    result = liverflow.segment(copy, series="all", structures="segments")
    far, own, damaged = result.series
    assert (result.status, own.is_main, damaged.status, damaged.folder) == ("ok", True, "failed", None)
    assert "cut short" in damaged.findings[0].message
    assert (far.status, list(far.regions), far.findings[-1].code) == ("ok", ["liver"], "series_not_aligned")
    assert [each.obstacle for each in result.enhancement] == ["not_aligned", "no_precontrast"]


def test_an_ok_series_takes_the_place_of_a_doubtful_one_unless_that_is_named(doubtful_first, tmp_path):
    for _ in range(2):
        code, record = segment(doubtful_first, tmp_path / "out", "--format", "nifti")
        assert (code, record["stack"]["id"], codes(record), record["series"]) == (
            0,
            "2",
            ["other_series"],
            [],
        )
    assert liverflow.segment(doubtful_first, series=1).status == "doubtful"
    assert [each.is_main for each in liverflow.segment(doubtful_first, series=[1, 2]).series] == [False, True]


def test_a_series_that_a_person_has_judged_is_not_replaced(doubtful_first, tmp_path):
    segment(doubtful_first, tmp_path / "out", "--series", "1", "--format", "nifti")
    liverflow.reject(tmp_path / "out", by="A. Reader", scan=doubtful_first)
    record = segment(doubtful_first, tmp_path / "out", "--series", "all", "--format", "nifti")[1]
    assert (record["stack"]["id"], record["review"]["verdict"], len(record["series"])) == ("1", "rejected", 2)


def test_a_batch_falls_back_keeps_a_rejection_and_notices_a_new_series(doubtful_first, add_series, tmp_path):
    root, out = doubtful_first.parent, tmp_path / "out"
    (row,) = batch(root, out).rows
    assert (row.status, row.series_number) == ("ok", 2)
    liverflow.reject(out / row.folder, by="A. Reader", scan=doubtful_first)
    for count in (2, 3):
        (row,) = batch(root, out, series="all").rows
        record = json.loads((out / row.folder / "result.json").read_text())
        assert (row.verdict, row.series_number, len(record["series"])) == ("rejected", 2, count)
        add_series(doubtful_first, 3, "t2", 1.1, EchoTime=90)


def test_a_rejected_series_has_no_figure_beside_the_one_that_follows_it(add_series, tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    add_series(root / "study", 1, "pre")
    add_series(root / "study", 2, "portal", 1.5)
    (row,) = batch(root, out, series="1").rows
    liverflow.reject(out / row.folder, by="A. Reader")
    (row,) = batch(root, out, series="all").rows
    record = json.loads((out / row.folder / "result.json").read_text())
    assert statuses(record) == {"1": "doubtful", "2": "ok"}
    assert record["series"][0]["volume_ml"] is None


def test_an_accepted_series_stays_the_result_when_its_study_gains_another(add_series, tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    add_series(root / "study", 1, "pre")
    (row,) = batch(root, out).rows
    liverflow.accept(out / row.folder, by="A. Reader")
    add_series(root / "study", 2, "portal", 1.5)
    (row,) = batch(root, out, series="all").rows
    assert (row.series_number, row.verdict) == (1, "accepted")


def test_a_mask_of_another_series_is_measured_there_or_carried(whole, study, abdomen):
    mask = whole[0] / "series/1/liver.nii.gz"
    assert liverflow.measure(study, mask).scan.source.stack_id == "1"
    carried = liverflow.measure(study, mask, series="3")
    assert (carried.status, carried.findings[-1].code) == ("ok", "mask_carried")
    assert 2 * (carried.mask & abdomen[1]).sum() / (carried.mask.sum() + abdomen[1].sum()) > 0.93


def test_the_studies_of_one_patient_become_visits_without_a_date_or_a_name(add_series, tmp_path):
    for name, patient, date, size in (
        ("a", "ID-77123", "20260315", 1.1),
        ("b", "ID-77123", "20251101", 1),
        ("c", "ID-5", "20250101", 1),
    ):
        add_series(
            tmp_path / "root" / name,
            1,
            size=size,
            PatientID=patient,
            StudyDate=date,
            StudyInstanceUID=f"1.2.{date[4:].lstrip('0')}",
        )
    rows = batch(tmp_path / "root", tmp_path / "out").rows
    assert [row.visit for row in rows] == ["day 134", "day 0", None]
    (change,) = csv.DictReader((tmp_path / "out/changes.csv").read_text().splitlines())
    assert (change["days"], float(change["change_percent"])) == ("134", pytest.approx(33, abs=4))
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert b"77123" not in stored and b"20251101" not in stored

    (tmp_path / "root/list.csv").write_text("subject,visit,scan\nA,x,a\nA,y,b\n")
    batch(tmp_path / "root/list.csv", tmp_path / "listed")
    (change,) = csv.DictReader((tmp_path / "listed/changes.csv").read_text().splitlines())
    assert (change["from_visit"], change["days"]) == ("y", "134")


def test_an_edit_of_another_series_mask_is_not_passed_over(study, tmp_path, capsys):
    root, out = shutil.copytree(study, tmp_path / "root/study").parent, tmp_path / "out"
    (row,) = batch(root, out, series="all").rows
    edited = next((out / row.folder / "series").glob("*/liver.nii.gz"))
    content = edit_mask(edited)
    assert main(["segment", str(root / "study"), "-o", str(out / row.folder), "--series", "all"]) == 2
    assert "edited since liverflow wrote it" in capsys.readouterr().err
    assert [each.status for each in batch(root, out, series="all").rows] == ["pending"]
    assert edited.read_bytes() == content
    assert main(["history", str(out / row.folder), "--ignore", str(edited)]) == 0
    assert [each.status for each in batch(root, out, series="all").rows] == ["ok"]
    assert [path.read_bytes() for path in (out / row.folder / "earlier").iterdir()] == [content]


def test_a_mask_is_measured_on_one_series(whole, study):
    with pytest.raises(liverflow.InputError, match="measured on one series"):
        liverflow.measure(study, whole[0] / "liver.nii.gz", series="all")
